import { groupBy } from '../../model/group-by.ts';
import type { OnRefusal } from '../../model/job.ts';
import { requireMembership, type Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import { JOBS_A_SLICE, waitFor, type Sliced } from '../slices.ts';
import { taskCount } from '../specs.ts';
import type { IdRange } from '../store/prune-store.ts';
import type { ArrivalRecord, Environment, JobRecord, NewSubmission } from '../store/records.ts';
import { admitUnder, settleTerms, type Settlement } from './batch-terms.ts';

/** The new submissions of one request. The request opens it, stores them, and then admits them. */
export interface Arrival {
  /** Sets aside so many consecutive ids, and returns the first. */
  open(submissions: number, onRefusal: OnRefusal): number;
  /** Gives the stored jobs to the engine. */
  admit(): Sliced;
}

/**
 * Takes in the jobs of a request, all or none, in as many steps as that needs: first into the store,
 * and then into the engine. If a crash or a failed write interrupts the first, what was stored is
 * deleted. If it interrupts the second, the rest is admitted later.
 */
export class Arrivals {
  /** The arrivals that this process is working on. */
  private readonly owned = new Set<number>();
  private mayBeInterrupted = true;

  constructor(private readonly parts: Omit<BrokerParts, 'arrivals' | 'locks'>) {}

  /** Runs a request's steps. Resolves with the first id, or with nothing if they stored nothing. */
  async receive(steps: (arrival: Arrival) => Sliced): Promise<number | undefined> {
    const { store, scheduler, dispatcher, onFault } = this.parts;
    let record: ArrivalRecord | undefined;
    let storedId: number | undefined;
    const arrival: Arrival = {
      open: (submissions, onRefusal) => {
        record = store.arrivals.open(submissions, onRefusal);
        this.owned.add(record.id);
        return record.firstId;
      },
      admit: () => {
        store.arrivals.setStored(record!);
        scheduler.afterCommit(() => (storedId = record!.firstId));
        return this.admit(record!);
      },
    };
    try {
      await dispatcher.change(steps(arrival));
    } catch (error) {
      // Once they are all stored they will run, so whoever sent them must not hear of a failure.
      if (storedId === undefined) throw error;
      onFault(error);
    } finally {
      if (record) this.disown(record);
    }
    return storedId;
  }

  /** Within a step: stores a request's variables. The broker's own may hold secrets, so a member gets only its PATH. */
  storeEnvironment(stated: Environment | undefined, caller: Caller): number {
    const { store, environment } = this.parts;
    requireMembership(caller, store);
    const variables = Object.entries(stated ?? environment).filter(([name]) =>
      stated || caller.member === null ? name !== 'GRIDLARK_TOKEN' : name === 'PATH',
    );
    return store.addEnvironment(Object.fromEntries(variables));
  }

  /** Within steps: stores its jobs as queued. It yields only between the slices of a large array. */
  *store(id: number, submission: NewSubmission, environmentId: number): Sliced {
    const { store, scheduler } = this.parts;
    store.addSubmission(id, submission, environmentId);
    for (let index = 0; index < taskCount(submission); index++) {
      if (index > 0 && index % JOBS_A_SLICE === 0) yield JOBS_A_SLICE;
      store.addJob(id, submission, index, scheduler.stepMs);
    }
  }

  /** Waits until a submission is in the engine, or has been deleted. By default, until all are. */
  *settled(submissionId?: number): Sliced {
    const { arrivals } = this.parts.store;
    while (submissionId === undefined ? arrivals.all().length > 0 : arrivals.of(submissionId))
      yield* waitFor(() => this.parts.dispatcher.nextCommit());
  }

  /** Within a step: deletes submissions that are too many for one transaction, in the steps that follow. */
  prune(range: IdRange): void {
    this.parts.store.pruning.beginRemoval(range);
    this.mayBeInterrupted = true;
  }

  /** Call it after each commit. Finishes what was interrupted. */
  resume(): void {
    if (!this.mayBeInterrupted) return;
    this.mayBeInterrupted = false;
    const { dispatcher, slicer, onFault } = this.parts;
    for (const arrival of this.parts.store.arrivals.all().filter(({ id }) => !this.owned.has(id))) {
      this.owned.add(arrival.id);
      slicer
        .pause()
        .then(() =>
          dispatcher.change(
            arrival.phase === 'admitting' ? this.admit(arrival) : this.discard(arrival),
          ),
        )
        .catch(onFault)
        .finally(() => this.disown(arrival));
    }
  }

  private disown({ id }: ArrivalRecord): void {
    this.owned.delete(id);
    this.mayBeInterrupted = true;
  }

  private *admit(arrival: ArrivalRecord): Sliced {
    const { store } = this.parts;
    const { onRefusal, lastId: upTo } = arrival;
    let settled: { submissionId: number; terms: Settlement } | undefined;
    for (let after = arrival.after, more = true; more;) {
      const page = store.jobs({ after, upTo, state: 'queued', limit: JOBS_A_SLICE + 1 });
      more = page.length > JOBS_A_SLICE;
      const slice = more ? wholeSubmissions(page) : page;
      const groups =
        onRefusal === 'best-effort' ? [slice] : groupBy(slice, (job) => job.submissionId).values();
      for (const jobs of slice.length > 0 ? groups : []) {
        const { submissionId } = jobs[0]!;
        if (settled?.submissionId !== submissionId) {
          const tasks = () => store.countJobs({ id: String(submissionId), after });
          const terms = yield* settleTerms(jobs[0]!, tasks, onRefusal, this.parts);
          settled = { submissionId, terms };
        }
        admitUnder(settled.terms, jobs, this.parts);
        after = jobs.at(-1)!.id;
        store.arrivals.setAdmitted(arrival, after);
        if (more || jobs.at(-1) !== slice.at(-1)) yield jobs.length;
      }
    }
    store.arrivals.close(arrival);
  }

  private *discard(arrival: ArrivalRecord): Sliced {
    while (this.parts.store.discardSome(arrival)) yield JOBS_A_SLICE;
  }
}

/** A slice of a page that has one job too many. An array is promised as one, so it is split only if it must be. */
function wholeSubmissions(page: readonly JobRecord[]): JobRecord[] {
  const cut = page.findIndex(({ submissionId }) => submissionId === page.at(-1)!.submissionId);
  return page.slice(0, cut || JOBS_A_SLICE);
}

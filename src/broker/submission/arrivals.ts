import type { BatchRequest } from '../../api/schemas.ts';
import { groupBy } from '../../model/group-by.ts';
import { requireMembership, type Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import { JOBS_A_SLICE, waitFor, type Sliced } from '../slices.ts';
import {
  taskCount,
  type ArrivalRecord,
  type Environment,
  type NewSubmission,
} from '../store/records.ts';
import type { IdRange } from '../store/prune-store.ts';
import type { Store } from '../store/store.ts';
import { admitUnder, negotiateTerms, type TermsOutcome } from './batch-terms.ts';

/** Small enough for a slice to end on time while a large heap is being collected. */
const SUBMISSIONS_A_GROUP = 100;

/** One request's new submissions. Within its steps, the request calls these in order. */
export interface Arrival {
  /** Stores the request's variables, and sets aside an id for each submission. */
  open(
    submissions: number,
    request: Pick<BatchRequest, 'environment' | 'localEnvironment' | 'onRefusal'>,
  ): Opened;
  /** Stores a submission's jobs as queued. It yields only between the slices of a large array. */
  add(id: number, submission: NewSubmission): Sliced;
  /** Marks them as all stored, and gives them to the engine. */
  finish(): Sliced;
}

interface Opened {
  readonly firstId: number;
  readonly environmentId: number;
}

/**
 * Takes in the jobs of a request, all or none, in as many steps as that needs: first into the store,
 * and then into the engine. If a crash or a failed write interrupts the first, what was stored is
 * deleted. If it interrupts the second, the rest is admitted later. A prune deletes a large array or
 * batch in the same way as an interrupted arrival.
 */
export class Arrivals {
  /** The arrivals that this process is working on. */
  private readonly owned = new Set<number>();
  private mayBeInterrupted = true;

  constructor(private readonly parts: Omit<BrokerParts, 'arrivals' | 'locks'>) {}

  /** Runs a request's steps. Resolves with the first id, or with nothing if they stored nothing. */
  async receive(caller: Caller, steps: (arrival: Arrival) => Sliced): Promise<number | undefined> {
    let storedId: number | undefined;
    try {
      await this.parts.dispatcher.change(this.run(caller, steps, (id) => (storedId = id)));
    } catch (error) {
      // Once they are all stored they will run, so whoever sent them must not hear of a failure.
      if (storedId === undefined) throw error;
      this.parts.onFault(error);
    }
    return storedId;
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
            arrival.phase === 'admitting' ? this.admitInSlices(arrival) : this.discard(arrival),
          ),
        )
        .catch(onFault)
        .finally(() => this.disown(arrival));
    }
  }

  private *run(
    caller: Caller,
    steps: (arrival: Arrival) => Sliced,
    onStored: (firstId: number) => void,
  ): Sliced {
    const { store, scheduler } = this.parts;
    let record: ArrivalRecord | undefined;
    let environmentId: number;
    try {
      yield* steps({
        open: (submissions, { environment, localEnvironment, onRefusal = 'best-effort' }) => {
          environmentId = this.storeEnvironment(environment ?? localEnvironment, caller);
          record = store.arrivals.open(submissions, onRefusal);
          this.owned.add(record.id);
          return { firstId: record.firstId, environmentId };
        },
        add: (id, submission) => this.storeJobs(id, submission, environmentId),
        finish: () => {
          store.arrivals.setStored(record!);
          scheduler.afterCommit(() => onStored(record!.firstId));
          return this.admitInSlices(record!);
        },
      });
    } finally {
      // This must come before any other step, which may be given the id again if this one is rolled back.
      if (record) this.disown(record);
    }
  }

  /** Stores a request's variables. The broker's own may hold secrets, so a member gets only its PATH. */
  private storeEnvironment(stated: Environment | undefined, caller: Caller): number {
    const { store, environment } = this.parts;
    requireMembership(caller, store);
    const variables = Object.entries(stated ?? environment).filter(([name]) =>
      stated || caller.member === null ? name !== 'GRIDLARK_TOKEN' : name === 'PATH',
    );
    return store.addEnvironment(Object.fromEntries(variables));
  }

  private *storeJobs(id: number, submission: NewSubmission, environmentId: number): Sliced {
    const { store, scheduler } = this.parts;
    store.addSubmission(id, submission, environmentId);
    for (let index = 0; index < taskCount(submission); index++) {
      if (index > 0 && index % JOBS_A_SLICE === 0) yield JOBS_A_SLICE;
      store.addJob(id, submission, index, scheduler.stepMs);
    }
  }

  private disown({ id }: ArrivalRecord): void {
    this.owned.delete(id);
    this.mayBeInterrupted = true;
  }

  private *admitInSlices(arrival: ArrivalRecord): Sliced {
    const { parts } = this;
    const { store } = parts;
    let agreed: { submissionId: number; outcome: TermsOutcome } | undefined;
    for (const { jobs, after, isLast } of unadmittedGroups(arrival, store)) {
      const first = jobs[0]!;
      const { submissionId } = first;
      // The tasks of a large array come in several groups, and share one negotiation.
      if (agreed?.submissionId !== submissionId) {
        const countTasks = () => store.countJobs({ id: String(submissionId), after });
        agreed = {
          submissionId,
          outcome: yield* negotiateTerms(first, countTasks, arrival.onRefusal, parts),
        };
      }
      admitUnder(agreed.outcome, jobs, parts);
      store.arrivals.setAdmitted(arrival, jobs.at(-1)!.id);
      if (!isLast) yield jobs.length;
    }
    store.arrivals.close(arrival);
  }

  private *discard(arrival: ArrivalRecord): Sliced {
    while (this.parts.store.discardSome(arrival)) yield JOBS_A_SLICE;
  }
}

/**
 * The jobs that have yet to be admitted, in groups, each with the id of the job before it. Submissions come one
 * at a time if their terms are negotiated. Otherwise the first slice is one group, so that the policy sees the
 * whole of a small batch before it starts any of it.
 */
function* unadmittedGroups(
  { lastAdmitted: after, lastId: upTo, onRefusal }: ArrivalRecord,
  store: Store,
) {
  for (let more = true, isFirst = true; more; isFirst = false) {
    const page = store.jobs({ after, upTo, state: 'queued', limit: JOBS_A_SLICE + 1 });
    if (page.length === 0) return;
    more = page.length > JOBS_A_SLICE;
    // An array is promised as one, so it is split only if it is larger than a slice.
    const cut = page.findIndex(({ submissionId }) => submissionId === page.at(-1)!.submissionId);
    const slice = more ? page.slice(0, cut || JOBS_A_SLICE) : page;
    const negotiates = onRefusal !== 'best-effort' || slice.some(({ needs }) => needs.firm);
    const size = negotiates ? 1 : isFirst ? Infinity : SUBMISSIONS_A_GROUP;
    for (const jobs of groupBy(slice, (job) => Math.floor(job.submissionId / size)).values()) {
      yield { jobs, after, isLast: !more && jobs.at(-1) === slice.at(-1) };
      after = jobs.at(-1)!.id;
    }
  }
}

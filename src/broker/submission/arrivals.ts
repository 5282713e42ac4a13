import type { OnRefusal } from '../../model/job.ts';
import { groupBy } from '../../model/group-by.ts';
import { admitUnder, verdictOn, type Verdict } from './batch-admission.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { Quoter } from './quotes.ts';
import { JOBS_A_SLICE, waitFor, type Sliced } from '../slices.ts';
import type { IdRange } from '../store/prune-store.ts';
import type { ArrivalRecord, JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** The new submissions of one request. */
export interface NewSubmissions {
  readonly count: number;
  readonly onRefusal: OnRefusal;
  /** Writes them, with consecutive ids. */
  store(firstId: number): Sliced;
}

interface Options {
  readonly store: Store;
  readonly onFault: (error: unknown) => void;
}

/**
 * Takes in the jobs of a request, all or none, in as many steps as that needs: first into the store,
 * and then into the engine. If a crash or a failed write interrupts the first, what was stored is
 * deleted. If it interrupts the second, the rest is admitted later.
 */
export class Arrivals {
  private readonly store: Store;
  /** The arrivals that this process is working on. */
  private readonly owned = new Set<number>();
  private mayBeInterrupted = true;

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly quoter: Quoter,
    private readonly options: Options,
  ) {
    this.store = options.store;
  }

  /**
   * Resolves with the first id, or with nothing if `prepare` gives nothing.
   * @param prepare runs within steps, and its last is the one in which the storing begins.
   */
  async receive(prepare: Sliced<NewSubmissions | undefined>): Promise<number | undefined> {
    let firstId: number | undefined;
    try {
      await this.dispatcher.change(this.takeIn(prepare, (id) => (firstId = id)));
    } catch (error) {
      // Once they are all stored they will run, so whoever sent them must not hear of a failure.
      if (firstId === undefined) throw error;
      this.options.onFault(error);
    }
    return firstId;
  }

  /** Waits until a submission is in the engine, or has been deleted. By default, until all are. */
  *settled(submissionId?: number): Sliced {
    const { arrivals } = this.store;
    while (submissionId === undefined ? arrivals.all().length > 0 : arrivals.of(submissionId))
      yield* waitFor(() => this.dispatcher.nextCommit());
  }

  /** Within a step: deletes submissions that are too many for one transaction, in the steps that follow. */
  prune(range: IdRange): void {
    this.store.pruning.beginRemoval(range);
    this.mayBeInterrupted = true;
  }

  /** Call it after each commit. Finishes what was interrupted. */
  resume(): void {
    if (!this.mayBeInterrupted) return;
    this.mayBeInterrupted = false;
    const { dispatcher, options } = this;
    for (const arrival of this.store.arrivals.all().filter(({ id }) => !this.owned.has(id))) {
      this.owned.add(arrival.id);
      dispatcher.slicer
        .pause()
        .then(() =>
          dispatcher.change(
            arrival.phase === 'admitting' ? this.admit(arrival) : this.discard(arrival),
          ),
        )
        .catch(options.onFault)
        .finally(() => this.disown(arrival));
    }
  }

  private *takeIn(
    prepare: Sliced<NewSubmissions | undefined>,
    onStored: (firstId: number) => void,
  ): Sliced {
    const submissions = yield* prepare;
    if (!submissions) return;
    const arrival = this.store.arrivals.open(submissions.count, submissions.onRefusal);
    this.owned.add(arrival.id);
    try {
      yield* submissions.store(arrival.firstId);
      this.store.arrivals.setStored(arrival);
      this.dispatcher.afterCommit(() => onStored(arrival.firstId));
      yield* this.admit(arrival);
    } finally {
      this.disown(arrival);
    }
  }

  private disown({ id }: ArrivalRecord): void {
    this.owned.delete(id);
    this.mayBeInterrupted = true;
  }

  private *admit(arrival: ArrivalRecord): Sliced {
    const { dispatcher, store, quoter } = this;
    const { onRefusal, lastId: upTo } = arrival;
    let judged: { submissionId: number; verdict: Verdict } | undefined;
    for (let after = arrival.after, more = true; more;) {
      const page = store.jobs({ after, upTo, state: 'queued', limit: JOBS_A_SLICE + 1 });
      more = page.length > JOBS_A_SLICE;
      const slice = more ? wholeSubmissions(page) : page;
      const groups =
        onRefusal === 'best-effort' ? [slice] : groupBy(slice, (job) => job.submissionId).values();
      for (const jobs of slice.length > 0 ? groups : []) {
        const { submissionId } = jobs[0]!;
        if (judged?.submissionId !== submissionId) {
          const tasks = () => store.countJobs({ id: String(submissionId), after });
          const verdict = yield* verdictOn(jobs[0]!, tasks, onRefusal, dispatcher, quoter);
          judged = { submissionId, verdict };
        }
        admitUnder(judged.verdict, jobs, dispatcher, store);
        after = jobs.at(-1)!.id;
        store.arrivals.setAdmitted(arrival, after);
        if (more || jobs.at(-1) !== slice.at(-1)) yield jobs.length;
      }
    }
    store.arrivals.close(arrival);
  }

  private *discard(arrival: ArrivalRecord): Sliced {
    while (this.store.discardSome(arrival)) yield JOBS_A_SLICE;
  }
}

/** A slice of a page that has one job too many. An array is promised as one, so it is split only if it must be. */
function wholeSubmissions(page: readonly JobRecord[]): JobRecord[] {
  const cut = page.findIndex(({ submissionId }) => submissionId === page.at(-1)!.submissionId);
  return page.slice(0, cut || JOBS_A_SLICE);
}

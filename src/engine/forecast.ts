import { wholeMs } from '../model/units.ts';
import type { Job, Pool, Run, View } from './policy.ts';
import { isSafe, type Prospect } from './prospect.ts';
import { Timeline } from './timeline.ts';

/** Beyond this many jobs, gaps are no longer searched for, so a forecast of a deep queue stays linear. */
const BACKFILL_DEPTH = 200;

/** A job's run time on a pool of speed 1. */
export type Predictor = (job: Job) => number;

/**
 * When jobs should start and finish, if each takes its predicted time and no others arrive. Jobs are
 * added in the order in which they will be served, and each takes the place where it ends first. For a
 * thrifty policy, a job with a deadline takes a cheaper place if that is safe.
 */
export class Forecast {
  private readonly timelines = new Map<Pool, Timeline>();
  private readonly latestStartMs = new Map<Pool, number>();
  private readonly prospects = new Map<Job, Prospect | undefined>();
  private readonly finishById = new Map<string, number>();
  /** For each array that runs so many at a time, when its tasks finish, in the order that they were added. */
  private readonly turns = new Map<string, number[]>();

  /** @param drafts the jobs of a quote, which others among them may depend on. */
  constructor(
    private readonly view: View,
    private readonly predictMs: Predictor,
    private readonly drafts: readonly Job[] = [],
  ) {}

  /** Adds every waiting job that stands ahead of `until`, or all of them: those with reservations first. */
  addWaiting(until?: (job: Job) => boolean): this {
    for (const { job, pool } of this.view.reservations)
      if (job.phase !== 'held') this.add(job, this.noDearerThan(pool, job));
    for (const pool of this.view.pools) for (const job of pool.assigned) this.add(job, [pool]);
    const { queue } = this.view;
    for (let job = queue.next(); job && !until?.(job); job = queue.next(job)) this.add(job);
    return this;
  }

  /** Adds the job, after whatever it waits for. There is no prospect for one whose pools are all down. */
  add(job: Job, pools = job.pools): Prospect | undefined {
    // A stack of our own, because a chain of dependencies can be very long.
    for (const pending = [job]; pending.length > 0;) {
      const next = pending.at(-1)!;
      const unknown = this.prospects.has(next)
        ? []
        : this.dependenciesOf(next).filter((other) => !this.prospects.has(other));
      if (unknown.length > 0) {
        for (const other of unknown.reverse()) pending.push(other);
        continue;
      }
      pending.pop();
      if (!this.prospects.has(next))
        this.prospects.set(
          next,
          next.run ? this.ofRun(next.run) : this.place(next, next === job ? pools : next.pools),
        );
    }
    return this.prospects.get(job);
  }

  private place(job: Job, pools: readonly Pool[]): Prospect | undefined {
    const fromMs = Math.max(
      this.view.nowMs,
      this.turnMs(job),
      ...job.after.map((id) => this.finishOf(id)),
    );
    if (fromMs === Infinity) return undefined;
    const thrifty = this.view.thrifty && job.deadlineMs < Infinity && pools.length > 1;
    let best: Prospect | undefined;
    let cheapest: Prospect | undefined;
    for (const pool of pools) {
      const prospect = this.prospectIn(pool, job, fromMs);
      if (!prospect) continue;
      if (!best || prospect.finishMs < best.finishMs) best = prospect;
      if (thrifty && isCheaper(prospect, cheapest) && isSafe(job, prospect)) cheapest = prospect;
    }
    if (!best) return undefined;
    if (cheapest && cheapest.pool.price < best.pool.price) best = cheapest;
    const handedMs = best.startMs - best.waitMs;
    this.timelineOf(best.pool).take(job, handedMs, best.finishMs);
    if (job.after.length === 0) this.latestStartMs.set(best.pool, handedMs);
    if (job.array) this.turns.get(job.array.id)?.push(best.finishMs);
    return best;
  }

  private prospectIn(pool: Pool, job: Job, fromMs: number): Prospect | undefined {
    const deep = this.prospects.size > BACKFILL_DEPTH;
    const searchFromMs = deep ? Math.max(fromMs, this.latestStartMs.get(pool) ?? fromMs) : fromMs;
    const durationMs = this.durationMs(job, pool);
    const timeline = this.timelineOf(pool);
    const handedMs = timeline.earliestStart(job, durationMs, searchFromMs);
    if (handedMs === Infinity) return undefined;
    const freeCpus = timeline.cpusAt(handedMs);
    const waitMs = pool.foreignWaitMs(job, freeCpus);
    const startMs = handedMs + waitMs;
    return { pool, startMs, finishMs: startMs + durationMs, waitMs, freeCpus };
  }

  private noDearerThan({ price }: Pool, job: Job): readonly Pool[] {
    const thrifty = this.view.thrifty && job.deadlineMs < Infinity && job.pools.length > 1;
    return thrifty ? job.pools.filter((pool) => pool.price <= price) : job.pools;
  }

  /** A job that has outlived its prediction is given as long again as it has run, within its limit. */
  private ofRun(run: Run): Prospect {
    const { job, pool, firmEndMs } = run;
    const { nowMs } = this.view;
    const startMs = run.pending ? pool.beginMs(run) : run.startMs;
    const predictedEndMs =
      startMs + (run.pending ? this.runMs(job, pool) : this.durationMs(job, pool));
    const endMs =
      predictedEndMs > nowMs ? predictedEndMs : Math.min(firmEndMs, 2 * nowMs - startMs);
    return { pool, startMs, finishMs: Math.max(nowMs + 1, endMs), waitMs: 0, freeCpus: 0 };
  }

  private durationMs(job: Job, pool: Pool): number {
    return pool.overheadMs + pool.transferMs(job) + this.runMs(job, pool);
  }

  private runMs(job: Job, pool: Pool): number {
    return wholeMs(this.predictMs(job) / pool.speed);
  }

  private turnMs({ array }: Job): number {
    if (array?.maxRunning === undefined) return -Infinity;
    if (!this.turns.has(array.id)) {
      const running = [...this.view.jobsNamed(array.id)].flatMap(({ run }) =>
        run ? this.ofRun(run).finishMs : [],
      );
      this.turns.set(
        array.id,
        running.sort((a, b) => a - b),
      );
    }
    return this.turns.get(array.id)!.at(-array.maxRunning) ?? -Infinity;
  }

  private dependenciesOf(job: Job): Job[] {
    return job.after.flatMap((id) =>
      this.finishById.has(id) ? [] : jobsNamed(id, this.view, this.drafts),
    );
  }

  private finishOf(id: string): number {
    if (!this.finishById.has(id)) {
      const finishes = jobsNamed(id, this.view, this.drafts).map(
        (job) => this.prospects.get(job)?.finishMs ?? Infinity,
      );
      this.finishById.set(
        id,
        finishes.reduce((a, b) => Math.max(a, b), -Infinity),
      );
    }
    return this.finishById.get(id)!;
  }

  private timelineOf(pool: Pool): Timeline {
    let timeline = this.timelines.get(pool);
    if (!timeline) {
      timeline = Timeline.constant(pool.free);
      const ends = [...pool.running].map((run) => ({
        job: run.job,
        atMs: this.ofRun(run).finishMs,
      }));
      // In order, each end only adds a step at the tail.
      for (const { job, atMs } of ends.sort((a, b) => a.atMs - b.atMs))
        timeline.release(job, atMs, Infinity);
      this.timelines.set(pool, timeline);
    }
    return timeline;
  }
}

function isCheaper({ pool, finishMs }: Prospect, than: Prospect | undefined): boolean {
  return !than || (pool.price - than.pool.price || finishMs - than.finishMs) < 0;
}

/** The jobs that an entry of `Job.after` stands for, among those that have arrived and those of a quote. */
export function jobsNamed(id: string, view: View, drafts: readonly Job[]): Job[] {
  return [...view.jobsNamed(id), ...drafts.filter((job) => job.id === id || job.array?.id === id)];
}

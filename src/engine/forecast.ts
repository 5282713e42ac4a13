import { thawed } from '../model/frozen-list.ts';
import { totalOf } from '../model/total.ts';
import { wholeMs } from '../model/units.ts';
import { Backlog, type PoolsOf, type Sampling } from './backlog.ts';
import { frontOf, partOf, reservedLine, type Line } from './line.ts';
import type { Job, Pool, Run, View } from './policy.ts';
import { isSafe, type Prospect } from './prospect.ts';
import { Timeline } from './timeline.ts';

/** Beyond this many jobs, gaps are no longer searched for. */
const BACKFILL_DEPTH = 200;
/**
 * The effort that may go on placing waiting jobs one by one, counted in pools weighed. It is enough
 * for 2,000 jobs in one pool, or 180 in a hundred. The rest become a `Backlog`.
 */
const MOST_EFFORT = 20_000;
const EFFORT_PER_JOB = 9;
const OF_QUEUE: Sampling = { looks: 8192, predictions: 1024 };
/** Reservations are in order of start, so the few that a scarce pool has are near the front anyway. */
const OF_RESERVED: Sampling = { looks: 1024, predictions: 1024 };

/** A job's run time on a pool of speed 1. */
export type Predictor = (job: Job) => number;

/**
 * When jobs should start and finish, if each takes its predicted time and no others arrive. Jobs are
 * added in the order in which they will be served, and each takes the place where it ends first. For a
 * thrifty policy, a job with a deadline takes a cheaper place if that is safe.
 */
export class Forecast {
  private readonly timelines = new Map<Pool, Timeline>();
  /** By pool index, the latest start so far. */
  private readonly frontMs: Float64Array;
  private readonly backlogs: Backlog[] = [];
  private effort = 0;
  private readonly prospects = new Map<Job, Prospect | undefined>();
  private readonly finishById = new Map<string, number>();
  /** For each array that runs so many at a time, when its tasks finish, in the order that they were added. */
  private readonly turns = new Map<string, number[]>();

  /** @param drafts the jobs of a quote, which others among them may depend on. */
  constructor(
    private readonly view: View,
    private readonly predictMs: Predictor,
    private readonly drafts: readonly Job[] = [],
  ) {
    this.frontMs = new Float64Array(view.pools.length).fill(view.nowMs);
  }

  /** A forecast that goes on from this one, and leaves it as it is. */
  copyFor(drafts: readonly Job[]): Forecast {
    const copy = new Forecast(this.view, this.predictMs, drafts);
    copy.effort = this.effort;
    copy.frontMs.set(this.frontMs);
    copy.backlogs.push(...this.backlogs);
    for (const [pool, timeline] of this.timelines) copy.timelines.set(pool, timeline.copy());
    for (const [job, prospect] of this.prospects) copy.prospects.set(job, prospect);
    for (const [id, finishMs] of this.finishById) copy.finishById.set(id, finishMs);
    for (const [id, turns] of this.turns) copy.turns.set(id, [...turns]);
    return copy;
  }

  /** Adds the jobs that have reservations, each in the pool where it has it. */
  addAsReserved(): this {
    const alone = this.view.pools.map((pool) => [pool]);
    const poolsOf = ({ reservation }: Job) => reservation && alone[reservation.pool.index];
    return this.addInOrder(
      reservedLine(this.view.reservations.snapshot()),
      poolsOf,
      (job) => job.pools,
      OF_RESERVED,
    );
  }

  /** Adds the ready jobs that have reservations, each wherever it could start early. */
  addReservedEarly(): this {
    const isReady = (job: Job) => job.phase !== 'held';
    return this.addInOrder(
      reservedLine(this.view.reservations.snapshot()),
      (job) => (isReady(job) ? this.noDearerThan(job.reservation!.pool, job) : undefined),
      (job) => (isReady(job) ? job.pools : undefined),
      OF_RESERVED,
    );
  }

  /** Adds the jobs that are bound to pools, and have no reservation. */
  addAssigned(): this {
    const total = totalOf(this.view.pools, ({ assigned }) => assigned.size);
    for (const pool of this.view.pools) {
      if (pool.assigned.size === 0) continue;
      const alone = [pool];
      const poolsOf = (job: Job) => (job.reservation ? undefined : alone);
      const looks = (OF_QUEUE.predictions * pool.assigned.size) / total;
      this.addInOrder(pool.assigned.snapshot(), poolsOf, poolsOf, { looks, predictions: looks });
    }
    return this;
  }

  /**
   * Adds the queue's jobs that have no reservation.
   * @param isBehind passes a tail of the queue, which is left out.
   */
  addQueued(isBehind?: (job: Job) => boolean): this {
    const jobs = this.view.queue.snapshot();
    const ahead = isBehind ? frontOf(jobs, isBehind) : jobs;
    return this.addInOrder(ahead, (job) => (job.reservation ? undefined : job.pools));
  }

  /** @param pouredInto is for the jobs that become a backlog. Those with the same pools must share a list. */
  addInOrder(jobs: Line, poolsOf: PoolsOf, pouredInto = poolsOf, sampling = OF_QUEUE): this {
    let position = 0;
    for (; position < jobs.length && this.effort < MOST_EFFORT; position++) {
      const job = jobs.at(position)!;
      const pools = poolsOf(job);
      if (pools) this.add(job, pools);
    }
    if (position === jobs.length) return this;
    const { view, frontMs, predictMs, timelineOf } = this;
    const basin = { nowMs: view.nowMs, frontMs, predictMs, timelineOf };
    this.backlogs.push(new Backlog(partOf(jobs, position), pouredInto, sampling, basin));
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
          next.run
            ? this.ofRun(next.run)
            : (this.inBacklog(next) ?? this.place(next, next === job ? pools : next.pools)),
        );
    }
    return this.prospects.get(job);
  }

  has(job: Job): boolean {
    return this.prospects.has(job) || this.backlogs.some((backlog) => backlog.turnOf(job));
  }

  /** Its room was taken when it was poured, so this takes none. */
  private inBacklog(job: Job): Prospect | undefined {
    for (const backlog of this.backlogs) {
      const turnMs = backlog.turnOf(job);
      if (!turnMs) continue;
      const [predictedMs, fromMs] = [this.predictMs(job), this.readyMs(job)];
      let best: Prospect | undefined;
      for (const pool of backlog.poolsOf(job)!) {
        const prospect = this.prospectIn(pool, job, predictedMs, Math.max(fromMs, turnMs(pool)));
        if (prospect && (!best || prospect.finishMs < best.finishMs)) best = prospect;
      }
      return best;
    }
    return undefined;
  }

  private place(job: Job, pools: readonly Pool[]): Prospect | undefined {
    this.effort += EFFORT_PER_JOB + pools.length;
    const fromMs = this.readyMs(job);
    if (fromMs === Infinity) return undefined;
    const thrifty = this.view.thrifty && job.deadlineMs < Infinity && pools.length > 1;
    const deep = this.prospects.size > BACKFILL_DEPTH || this.backlogs.length > 0;
    const predictedMs = this.predictMs(job);
    let best: Prospect | undefined;
    let cheapest: Prospect | undefined;
    for (const pool of thawed(pools)) {
      const searchFromMs = deep ? Math.max(fromMs, this.frontMs[pool.index]!) : fromMs;
      // Most pools can be ruled out without a search of their timelines.
      const atBest = { pool, finishMs: searchFromMs + holdMs(job, pool, predictedMs) };
      if (best && atBest.finishMs >= best.finishMs && !(thrifty && isCheaper(atBest, cheapest)))
        continue;
      const prospect = this.prospectIn(pool, job, predictedMs, searchFromMs);
      if (!prospect) continue;
      if (!best || prospect.finishMs < best.finishMs) best = prospect;
      if (thrifty && isCheaper(prospect, cheapest) && isSafe(job, prospect)) cheapest = prospect;
    }
    if (!best) return undefined;
    if (cheapest && cheapest.pool.price < best.pool.price) best = cheapest;
    const handedMs = best.startMs - best.waitMs;
    this.timelineOf(best.pool).take(job, handedMs, best.finishMs);
    if (job.after.length === 0) this.frontMs[best.pool.index] = handedMs;
    if (job.array) this.turns.get(job.array.id)?.push(best.finishMs);
    return best;
  }

  private prospectIn(
    pool: Pool,
    job: Job,
    predictedMs: number,
    fromMs: number,
  ): Prospect | undefined {
    const durationMs = holdMs(job, pool, predictedMs);
    const timeline = this.timelineOf(pool);
    const handedMs = timeline.earliestStart(job, durationMs, fromMs);
    if (handedMs === Infinity) return undefined;
    const freeCpus = timeline.cpusAt(handedMs);
    const waitMs = pool.foreignWaitMs(job, freeCpus);
    const startMs = handedMs + waitMs;
    return { pool, startMs, finishMs: startMs + durationMs, waitMs, freeCpus };
  }

  private noDearerThan({ price }: Pool, job: Job): readonly Pool[] {
    const thrifty = this.view.thrifty && job.deadlineMs < Infinity && job.pools.length > 1;
    return thrifty ? thawed(job.pools).filter((pool) => pool.price <= price) : job.pools;
  }

  /** A job that has outlived its prediction is given as long again as it has run, within its limit. */
  private ofRun(run: Run): Prospect {
    const { job, pool, firmEndMs } = run;
    const { nowMs } = this.view;
    const startMs = run.pending ? pool.beginMs(run) : run.startMs;
    const predictedMs = this.predictMs(job);
    const predictedEndMs =
      startMs + (run.pending ? wholeMs(predictedMs / pool.speed) : holdMs(job, pool, predictedMs));
    const endMs =
      predictedEndMs > nowMs ? predictedEndMs : Math.min(firmEndMs, 2 * nowMs - startMs);
    return { pool, startMs, finishMs: Math.max(nowMs + 1, endMs), waitMs: 0, freeCpus: 0 };
  }

  private readyMs(job: Job): number {
    return Math.max(this.view.nowMs, this.turnMs(job), ...job.after.map((id) => this.finishOf(id)));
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

  private readonly timelineOf = (pool: Pool): Timeline => {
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
  };
}

function holdMs(job: Job, pool: Pool, predictedMs: number): number {
  return pool.overheadMs + pool.transferMs(job) + wholeMs(predictedMs / pool.speed);
}

function isCheaper(
  { pool, finishMs }: Pick<Prospect, 'pool' | 'finishMs'>,
  than: Prospect | undefined,
): boolean {
  return !than || (pool.price - than.pool.price || finishMs - than.finishMs) < 0;
}

/** The jobs that an entry of `Job.after` stands for, among those that have arrived and those of a quote. */
export function jobsNamed(id: string, view: View, drafts: readonly Job[]): Job[] {
  return [...view.jobsNamed(id), ...drafts.filter((job) => job.id === id || job.array?.id === id)];
}

import type { Grid } from '../model/grid.ts';
import type { DeadlinePromise, JobSpec } from '../model/job.ts';
import type { Json } from '../model/json.ts';
import { fitsWithin, type Resources } from '../model/resources.ts';
import type { Decision } from './decision.ts';
import { assignedTerms, type Entry, type Hold } from './entry.ts';
import { explain, type Explanation } from './explain.ts';
import { whyHopeless, whyNoPool, whyTooLong } from './feasibility.ts';
import { whyIneligible } from './filters.ts';
import { expectDrafts, Outlook, type Expectation } from './outlook.ts';
import type { Ending, Job, Outcome, Policy, Pool, Quote, Refusal } from './policy.ts';
import { asPoolState, costOf } from './pool.ts';
import { CheckedRound } from './round.ts';
import { checkSanity } from './sanity.ts';
import { State, type Overheads } from './state.ts';

/** What had been decided about a job before a restart. */
export interface Recovered {
  readonly promise?: DeadlinePromise;
  readonly reservation?: { readonly pool: Pool | undefined; readonly startMs: number };
  readonly run?: { readonly pool: Pool; readonly startMs: number; readonly price: number };
}

const byPriority = (a: Job, b: Job) => b.priority - a.priority;

/**
 * The scheduler, as a deterministic state machine: events in, decisions out. The caller reports
 * everything that happened at an instant, then calls `decide`. Time that runs backwards stands still.
 */
export class Engine {
  private readonly state: State;
  private readonly round: CheckedRound;

  constructor(
    grid: Grid,
    private readonly policy: Policy,
    overheads: Overheads = { launchMs: 0, graceMs: 0 },
  ) {
    this.state = new State(grid, policy.order ?? byPriority, overheads);
    this.round = new CheckedRound(this.state);
  }

  get pools(): readonly Pool[] {
    return this.state.pools;
  }

  /** How many jobs have arrived and not ended. @internal */
  get size(): number {
    return this.state.jobs.size;
  }

  /** @internal */
  get makesPromises(): boolean {
    return this.policy.quote !== undefined;
  }

  /** When to call `decide` again if nothing else happens; `Infinity` if there is no need. */
  get nextWakeMs(): number {
    const { ledger, nowMs } = this.state;
    // One that is due already is waiting for room, and the end that makes room is an event.
    const hold = ledger.holds.find(({ startMs }) => startMs > nowMs);
    return Math.min(this.round.wakeMs, hold?.startMs ?? Infinity);
  }

  /** Takes a job in, unless it fits no pool. The tasks of an array must arrive at one instant. */
  onArrival(spec: JobSpec, nowMs: number): Refusal | undefined {
    this.advance(nowMs);
    const job = this.state.draft(spec);
    if (job.pools.length === 0) return whyNoPool(job, this.state.pools);
    this.admit(job);
    this.round.arrivals.push(job);
    return undefined;
  }

  /** Takes back a job from before a restart. Running jobs must come before the others. @internal */
  onRecovered(
    spec: JobSpec,
    { promise, reservation, run }: Recovered,
    nowMs: number,
  ): Refusal | undefined {
    this.advance(nowMs);
    const { state } = this;
    const job = state.draft(spec);
    job.promise = promise;
    if (run) {
      state.register(job);
      this.policy.onArrival?.(job, this.round);
      state.dependencies.addRunning(job);
      state.occupy(job, asPoolState(run.pool), { price: run.price }, run.startMs);
      return undefined;
    }
    if (job.pools.length === 0) return whyNoPool(job, state.pools);
    this.admit(job);
    if (reservation) {
      const { startMs } = reservation;
      const pool = job.pools.find((candidate) => candidate === reservation.pool);
      const hold = pool && { job, pool, startMs, endMs: startMs + state.firmMs(job, pool) };
      if (!hold || state.ledger.restore(hold, state.nowMs)) this.reportLost([job]);
    }
    return undefined;
  }

  /**
   * A run has ended, or a waiting job was cancelled. Where the site measured the run time, pass it:
   * news of an end can be late.
   */
  onEnd(id: string, outcome: Outcome, nowMs: number, measuredMs?: number): Ending {
    this.advance(nowMs);
    const { state } = this;
    const job = this.entry(id);
    const { run } = job;
    const ranMs = run ? (measuredMs ?? Math.max(0, state.nowMs - run.startMs - run.transferMs)) : 0;
    // The time a job takes to die is not charged, so that a budget holds.
    const cost = run ? Math.min(job.budget, costOf(run.price, job.cpus, ranMs)) : 0;
    job.budget -= cost;
    if (run) state.vacate(run);

    if (outcome !== 'requeued') {
      this.retire(job, outcome === 'completed');
    } else if (run) {
      state.enqueue(job);
      this.reportLost(state.ledger.dropDependants([job], state.nowMs));
    }
    const ending = { job, outcome, run, ranMs, cost };
    this.policy.onEnd?.(ending, this.round);
    return ending;
  }

  /** Machines went down or came back. Jobs that died with them are reported by `onEnd`. */
  onCapacity(pool: Pool, capacity: Resources, nowMs: number): void {
    this.advance(nowMs);
    const { state } = this;
    const resized = asPoolState(pool);
    resized.resize(capacity);
    for (const job of resized.assigned) if (!fitsWithin(job, capacity)) state.enqueue(job);
    this.reportLost(state.ledger.onResize(resized, state.nowMs));
    this.policy.onCapacity?.(pool, this.round);
  }

  onAnswer(requestId: number, result: Json, nowMs: number): void {
    this.advance(nowMs);
    this.policy.onAnswer?.(requestId, result, this.round);
  }

  /** Runs one round, and returns everything decided since the last one. */
  decide(nowMs: number): readonly Decision[] {
    this.advance(nowMs);
    const { state, round } = this;
    state.dependencies.spreadDeadlines(state.setDue);
    for (const pool of state.pools) pool.extendOutlived(state.nowMs);
    round.wakeMs = Infinity;
    this.policy.decide(round);
    this.startReserved();
    this.startAssigned();

    if (round.arrivals.length > 0) round.arrivals = [];
    return this.takeDecisions();
  }

  /** What events alone have decided, with no round. @internal */
  takeDecisions(): readonly Decision[] {
    const { decisions } = this.state;
    this.state.decisions = [];
    return decisions;
  }

  /** Why the job fits no pool, if it fits none. @internal */
  whyNoPool(spec: JobSpec): Refusal | undefined {
    const job = this.state.draft(spec);
    return job.pools.length === 0 ? whyNoPool(job, this.state.pools) : undefined;
  }

  /** The answer to submitting these jobs together. Changes nothing. */
  quote(specs: readonly JobSpec[], nowMs: number): Quote {
    return this.at(nowMs, () => {
      const jobs = specs.map((spec, offset) => this.state.draft(spec, offset));
      for (const job of jobs) {
        const refusal =
          job.pools.length === 0
            ? whyNoPool(job, this.state.pools)
            : whyHopeless(job, this.state.nowMs);
        if (refusal) return { refusal };
      }
      const { policy } = this;
      const refusal = whyTooLong(jobs, this.state.nowMs);
      // A policy that predicts may know that the jobs take far less than their limits.
      if (refusal && !policy.predictMs) return { refusal };
      const quote = policy.quote?.(jobs, this.round) ?? {};
      return refusal && !quote.promise && !quote.refusal ? { ...quote, refusal } : quote;
    });
  }

  /** What should become of these jobs if they arrived now, by the engine's own forecast. @internal */
  forecast(specs: readonly JobSpec[], nowMs: number): Expectation | undefined {
    const jobs = specs.map((spec, offset) => this.state.draft(spec, offset));
    const order = this.policy.order ?? byPriority;
    const passes = (queued: Job) => order(jobs[0]!, queued) < 0;
    return this.at(nowMs, () => expectDrafts(jobs, this.round, this.predictMs, passes));
  }

  /** A new forecast for the jobs that have arrived. It costs nothing until it is read. @internal */
  outlook(): Outlook {
    return new Outlook(this.round, this.state.jobs, this.predictMs, this.at.bind(this));
  }

  /** A job that has arrived and not ended. @internal */
  job(id: string): Job | undefined {
    return this.state.jobs.get(id);
  }

  /** Why a job that has not ended is where it is. Changes nothing. */
  explain(id: string, nowMs: number): Explanation {
    return this.at(nowMs, () => explain(this.entry(id), this.state, this.round, this.policy));
  }

  /** What the filters say of each pool, in the order of `pools`. The job need not have arrived. @internal */
  filter(spec: JobSpec): readonly (Refusal | undefined)[] {
    const job = this.state.draft(spec);
    return this.state.pools.map((pool) => whyIneligible(job, pool));
  }

  /** Throws if the state contradicts itself. It is slow, and meant for tests. @internal */
  checkSanity(): void {
    checkSanity(this.state);
  }

  private readonly predictMs = (job: Job): number => this.policy.predictMs?.(job) ?? job.estimateMs;

  private advance(nowMs: number): void {
    if (nowMs > this.state.nowMs) this.state.nowMs = nowMs;
  }

  /** Reads the state as of a later time, without moving the clock there. */
  private at<T>(nowMs: number, read: () => T): T {
    const before = this.state.nowMs;
    this.advance(nowMs);
    try {
      return read();
    } finally {
      this.state.nowMs = before;
    }
  }

  private entry(id: string): Entry {
    const job = this.state.jobs.get(id);
    if (!job) throw new Error(`job ${id} is not in the engine`);
    return job;
  }

  private admit(job: Entry): void {
    const { state } = this;
    state.register(job);
    this.policy.onArrival?.(job, this.round);
    if (state.dependencies.add(job)) state.enqueue(job);
  }

  /** Removes a job, frees those that waited for it, and drops those that now never can run. */
  private retire(ended: Entry, completed: boolean): void {
    const { state } = this;
    const leaving = [ended];
    for (const job of leaving) {
      state.forget(job);
      const { ready, doomed } = state.dependencies.remove(job, completed);
      for (const freed of ready) state.enqueue(freed);
      for (const dependant of doomed) {
        leaving.push(dependant);
        state.decisions.push({ type: 'drop', job: dependant, dependency: job.id });
      }
      if (job === ended) continue;
      this.policy.onEnd?.(
        { job, outcome: 'cancelled', run: undefined, ranMs: 0, cost: 0 },
        this.round,
      );
    }
  }

  private reportLost(jobs: readonly Entry[]): void {
    for (const job of jobs)
      this.state.decisions.push({ type: 'reserve', job, reservation: undefined });
  }

  private startReserved(): void {
    const { state } = this;
    if ((state.ledger.holds.first?.startMs ?? Infinity) > state.nowMs) return;
    const due: Hold[] = [];
    state.ledger.holds.find((hold) => hold.startMs > state.nowMs || !due.push(hold));
    for (const { job, pool, startMs, endMs } of due) {
      if (job.phase === 'held' || !pool.hasRoomFor(job)) continue;
      // A start within the launch allowance still ends inside its slot.
      const onTime = state.nowMs - startMs <= state.overheads.launchMs;
      const terms = assignedTerms(job, pool) ?? { reason: 'its reservation came due' };
      state.start(job, pool, terms, onTime ? endMs : undefined);
    }
  }

  private startAssigned(): void {
    for (const pool of this.state.pools) {
      for (let job = pool.assigned.first; job && pool.hasRoomFor(job); job = pool.assigned.first) {
        if (this.round.start(job, pool)) break;
      }
    }
  }
}

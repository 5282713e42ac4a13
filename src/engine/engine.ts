import type { Grid } from '../model/grid.ts';
import type { DeadlinePromise, JobSpec } from '../model/job.ts';
import type { Json } from '../model/json.ts';
import type { Overheads } from '../model/overheads.ts';
import type { Resources } from '../model/resources.ts';
import type { Decision } from './decision.ts';
import type { ActiveRun, Entry } from './state/entry.ts';
import { explain, type Explanation } from './refusals/explain.ts';
import { whyNoPool } from './refusals/feasibility.ts';
import { whyIneligible } from './refusals/filters.ts';
import { Followers } from './state/followers.ts';
import type { Expectation } from './forecast/expectation.ts';
import { MOST_COPIED } from './forecast/front.ts';
import { QueueForecast } from './forecast/queue-forecast.ts';
import type { Availability, Ending, Job, Outcome, Policy, Pool, Quote, Refusal } from './policy.ts';
import { asPoolState, costOf, type PoolState } from './state/pool.ts';
import { Postponements } from './reservations/postponements.ts';
import { quote, runBeyondLimitMs, withForecast } from './quotes/quote.ts';
import { promisedButLate } from './quotes/withheld.ts';
import { copyState } from './state/copy.ts';
import { CheckedRound } from './state/round.ts';
import { startBackfilled } from './state/foreign-backfill.ts';
import { repackNewRuns, startHeldByNodes } from './state/repacking.ts';
import type { Unrunnable } from './state/dependencies.ts';
import { Drops } from './state/drops.ts';
import { startAssigned, startReserved } from './state/starts.ts';
import { orderOf, State } from './state/state.ts';
import { Withdrawals } from './state/withdrawals.ts';
import type { WaitModel } from './waits/wait-model.ts';
import { poolWaits, type PoolWait } from './quotes/pool-waits.ts';

/** What had been decided about a job before a restart. */
export interface Recovered {
  readonly promise?: DeadlinePromise;
  readonly reservation?: { readonly pool: Pool | undefined; readonly startMs: number };
  readonly run?: {
    readonly pool: Pool;
    /** When it began; or, if it is still pending in a foreign queue, when it was handed over. */
    readonly startMs: number;
    readonly price: number;
    readonly pending?: boolean;
  };
  /** In a series, the running job that it is to follow. */
  readonly leaderId?: string;
  /** Its place in the order of arrival, if it had one in this engine. */
  readonly sequence?: number;
}

/** @internal */
export interface Copy {
  readonly engine: Engine;
  readonly policy: Policy;
}

export type { Availability };

const NOTHING = { cpus: 0, memoryBytes: 0, gpus: 0 };
/** How often the policy is called again in one instant, after its starts were moved to make room. */
const MOST_REPACKS = 4;

/**
 * The scheduler, as a deterministic state machine: events in, decisions out. The caller reports
 * everything that happened at an instant, then calls `decide`. Time that runs backwards stands still.
 */
export class Engine {
  /** @internal */
  readonly followers: Followers;
  private readonly state: State;
  private readonly round: CheckedRound;
  private readonly withdrawals: Withdrawals;
  private readonly postponements: Postponements;
  private readonly drops: Drops;
  private readonly isCopy: boolean;

  /** Whether there has been an event since the last round. */
  private isUndecided = false;
  private answers = 0;

  constructor(grid: Grid, policy: Policy, overheads?: Overheads);
  /** @internal */
  constructor(copied: State, policy: Policy);
  constructor(
    source: Grid | State,
    private readonly policy: Policy,
    overheads: Overheads = { launchMs: 0, graceMs: 0 },
  ) {
    this.state = source instanceof State ? source : new State(source, orderOf(policy), overheads);
    this.isCopy = source instanceof State;
    this.round = new CheckedRound(this.state, policy.prefersCheaper ?? false);
    this.withdrawals = new Withdrawals(this.state, this.round);
    this.postponements = new Postponements(this.state);
    this.drops = new Drops(this.state, (job) => this.reportCancelled(job));
    this.followers = new Followers(this.state, policy.allowsSeries ?? false);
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

  /** Whether any job with a failed dependency is still to be dropped. @internal */
  get isDropping(): boolean {
    return this.drops.isPending;
  }

  /** When to call `decide` again if nothing else happens; `Infinity` if there is no need. */
  get nextWakeMs(): number {
    const { ledger, nowMs, promisesFirst, unreported, dependencies } = this.state;
    if (promisesFirst || unreported.length > 0 || dependencies.isPropagating || this.isDropping)
      return nowMs + 1;
    // A reservation that is already due needs no timer: it waits for a job to end, which causes a round.
    const next = ledger.reservations.find(({ startMs }) => startMs > nowMs);
    return Math.min(this.round.wakeMs, this.withdrawals.wakeMs, next?.startMs ?? Infinity);
  }

  /** Adds a job, unless it fits no pool. All tasks of an array must arrive before a job that depends on the array. */
  onArrival(spec: JobSpec, nowMs: number): Refusal | undefined {
    this.advance(nowMs);
    const job = this.state.draft(spec);
    if (job.pools.length === 0) return whyNoPool(job, this.state.pools);
    this.admit(job);
    this.round.arrivals.push(job);
    return undefined;
  }

  /** Restores a job after a restart. Running jobs must be restored before the others. @internal */
  onRecovered(
    spec: JobSpec,
    { promise, reservation, run, leaderId, sequence }: Recovered,
    nowMs: number,
  ): Refusal | undefined {
    this.advance(nowMs);
    const { state } = this;
    const job = state.draft(spec, 0, sequence);
    job.promise = promise;
    if (run) {
      state.register(job);
      this.policy.onArrival?.(job, this.round);
      state.dependencies.addActive(job);
      if (leaderId === undefined) {
        const active = state.occupy(job, asPoolState(run.pool), { price: run.price }, run.startMs);
        if (active.pending && !run.pending) state.begin(active, run.startMs);
        return undefined;
      }
      this.followers.lineUp(job.id, leaderId);
    } else {
      if (job.pools.length === 0) return whyNoPool(job, state.pools);
      this.admit(job);
    }
    if (reservation) {
      const { startMs } = reservation;
      const pool = job.pools.find((candidate) => candidate === reservation.pool);
      const restored = pool && {
        job,
        pool,
        startMs,
        endMs: startMs + state.firmMs(job, pool),
        held: job,
      };
      if (!restored || !state.ledger.restore(restored, state.nowMs)) state.report(job);
    }
    state.noteIfUnbacked(job);
    return undefined;
  }

  /**
   * Replaces the specs of waiting jobs. A job whose new spec fits no pool is left unchanged, and its refusal
   * is returned under its id. @internal
   */
  onChanged(
    changes: readonly { spec: JobSpec; kept: Recovered }[],
    nowMs: number,
  ): Map<string, Refusal> {
    this.advance(nowMs);
    const { state } = this;
    const refusals = new Map<string, Refusal>();
    const unreserved: Entry[] = [];
    for (const { spec, kept } of changes) {
      const refusal = this.whyNoPool(spec);
      if (refusal) {
        refusals.set(spec.id, refusal);
        continue;
      }
      const job = this.entry(spec.id);
      const { reservation } = job;
      state.retire(job);
      state.dependencies.detach(job);
      this.reportCancelled(job);
      this.onRecovered(spec, { ...kept, sequence: job.sequence }, nowMs);
      if (reservation && !this.entry(spec.id).reservation) unreserved.push(job);
    }
    state.reportLost(state.ledger.dropDependants(unreserved, state.nowMs));
    for (const { spec } of changes)
      for (const next of state.dependencies.passTurns(this.entry(spec.id))) state.ready(next);
    return refusals;
  }

  /** Gives a job that is at a site another deadline, and the promise that goes with it. @internal */
  onDeadline(id: string, deadlineMs: number, promise: DeadlinePromise | undefined): void {
    Object.assign(this.entry(id), { deadlineMs, dueMs: deadlineMs, promise });
  }

  /** Tasks of an array have arrived again, so its failures no longer count. @internal */
  onRetried(arrayId: string): void {
    this.state.dependencies.onRetried(arrayId);
  }

  /** Drops a waiting job because of an end that it did not see: that of a dependency which it was given later. @internal */
  onUnrunnable(id: string, dependency: string, result: Unrunnable['result']): void {
    this.drops.add({ job: this.entry(id), dependency, result });
  }

  /** Shows the policy a waiting job among the next round's arrivals. Call it after `onChanged`. @internal */
  onResubmitted(id: string): void {
    this.round.arrivals.push(this.entry(id));
  }

  /** A run's command has ended, so its CPUs are free. The job ends later, with `onEnd`. @internal */
  onRelease(id: string, nowMs: number): void {
    this.advance(nowMs);
    const job = this.entry(id);
    if (!job.run || job.run.released) return;
    this.state.release(job.run);
    this.state.reportLost(this.state.ledger.dropDependants([job], this.state.nowMs));
  }

  /** The model of a foreign queue, one that Slurm or a partner manages, has had news. It is only read. @internal */
  onQueue(pool: Pool, model: WaitModel, nowMs: number): void {
    this.advance(nowMs);
    asPoolState(pool).foreign?.onReport(model);
  }

  /** A pending run has begun. For any other job, this does nothing. @internal */
  onBegin(id: string, startedMs: number, nowMs: number): void {
    this.advance(nowMs);
    const { run } = this.entry(id);
    if (!run?.pending) return;
    if (run.expectedWaitMs === 0)
      run.pool.foreign?.launch.add(startedMs - run.startMs - run.transferMs);
    // The site's clock may differ from ours.
    this.state.begin(run, Math.min(this.state.nowMs, Math.max(run.startMs, startedMs)));
    this.withdrawals.onBegin(run);
  }

  /**
   * Records when a run's command began. If it could now overrun its firm end, moves that end and returns
   * true. @internal
   */
  onLateStart(id: string, startedMs: number, nowMs: number): boolean {
    this.advance(nowMs);
    const { state } = this;
    const { run } = this.entry(id);
    if (!run || run.pending || run.released) return false;
    if (startedMs + run.allowedMs + state.graceMs(run.job) <= run.firmEndMs) return false;
    state.begin(run, Math.min(state.nowMs, startedMs));
    state.ledger.noteConflict(run.pool, run.firmEndMs);
    return true;
  }

  /** Keeps a job away from a pool where it failed, as long as another of its pools is up. @internal */
  avoid(id: string, pool: Pool): void {
    const job = this.entry(id);
    job.avoided = [...job.avoided, asPoolState(pool)];
    this.state.updatePools(job);
  }

  /**
   * A run has ended, or a waiting job was cancelled. Pass `measuredMs` if the site measured the run time,
   * because the report of an end can arrive late. A job that is requeued with no budget left ends as
   * `timeout`. Pass `givenCpus` if a batch system says how many the run could use.
   */
  onEnd(
    id: string,
    reported: Outcome,
    nowMs: number,
    measuredMs?: number,
    givenCpus?: number,
  ): Ending {
    this.advance(nowMs);
    const { state } = this;
    const job = this.entry(id);
    const { run } = job;
    const ranMs = run ? (measuredMs ?? Math.max(0, state.nowMs - run.pool.beginMs(run))) : 0;
    // The cost is capped at the budget, so the time that it takes to stop a job is not charged.
    const cost = run
      ? Math.min(job.budget, costOf(run.price, run.pool.chargedCpus(job, givenCpus), ranMs))
      : 0;
    job.budget -= cost;
    if (run && measuredMs !== undefined && reported === 'completed')
      state.noteTurnaround(run, ranMs);
    if (run) state.vacate(run);
    if (reported === 'requeued' && cost > 0 && job.budget < Infinity) state.reprice(job);
    const outcome =
      reported === 'requeued' && cost > 0 && job.pools.length === 0 ? 'timeout' : reported;

    if (outcome !== 'requeued') {
      this.drops.onEnd(job, outcome === 'completed');
    } else if (run) {
      state.enqueue(job);
      if (ranMs > 0 || !this.reinstate(run))
        state.reportLost(state.ledger.dropDependants([job], state.nowMs));
      state.noteIfUnbacked(job);
    }
    const ending = { job, outcome, run, ranMs, cost };
    this.policy.onEnd?.(ending, this.round);
    return ending;
  }

  /** Machines went down or came back. Jobs that died with them are reported by `onEnd`. */
  onCapacity(pool: Pool, capacity: Resources, nowMs: number): void {
    this.advance(nowMs);
    this.resize(asPoolState(pool), capacity, true);
  }

  /** Sets what a pool may be given. It returns at once if that has not changed. @internal */
  onAvailability(pool: Pool, availability: Availability, nowMs: number): void {
    const changed = asPoolState(pool);
    const before = changed.availability;
    if (availability === before) return;
    this.advance(nowMs);
    changed.availability = availability;
    if (before === 'paused') changed.resumedMs = this.state.nowMs;
    if (availability === 'paused') changed.pausedMs = this.state.nowMs;
    const capacity = availability === 'open' || availability === 'on-trial' ? pool.size : NOTHING;
    this.resize(changed, capacity, before === 'closed' || availability === 'closed');
  }

  onAnswer(requestId: number, result: Json, nowMs: number): void {
    this.advance(nowMs);
    this.answers++;
    this.policy.onAnswer?.(requestId, result, this.round);
  }

  /** Runs one round, and returns everything decided since the last one. */
  decide(nowMs: number): readonly Decision[] {
    this.advance(nowMs);
    const { state, round } = this;
    state.dependencies.propagateDeadlines(state.setDue);
    for (const pool of state.pools) pool.extendOutlived(state.nowMs);
    round.wakeMs = Infinity;
    this.postponements.advance();
    this.withdrawals.finishMoves();
    this.runPolicy();
    for (let left = MOST_REPACKS; left > 0 && repackNewRuns(state); left--) this.runPolicy();
    startBackfilled(state);
    // A forecast goes by our own placing, and does not hope for a better one.
    if (!this.isCopy) startHeldByNodes(state, round);
    this.withdrawals.withdrawStuck();
    this.isUndecided = false;
    return this.takeDecisions();
  }

  /**
   * A round's decisions, less the likely promises that the forecast contradicts, which are taken back. It runs the
   * policy ahead, which a replay cannot afford. In a deeper queue the forecast is itself an estimate. @internal
   */
  withoutLatePromises(decisions: readonly Decision[]): readonly Decision[] {
    if (!this.policy.onWithheld || this.size > MOST_COPIED) return decisions;
    const late = new Set(promisedButLate(decisions, this.queueForecast(), this.state.nowMs));
    for (const job of late) {
      this.policy.onWithheld(job);
      const entry = this.entry(job.id);
      entry.promise = entry.chance = undefined;
    }
    return decisions.filter((each) => each.type !== 'promise' || !late.has(each.job));
  }

  /** Runs a round with these jobs left out of the queue, so that others can start first. @internal */
  decideWithout(ids: Iterable<string>, nowMs: number): readonly Decision[] {
    const { state } = this;
    const jobs = [...ids]
      .flatMap((id) => state.jobs.get(id) ?? [])
      .filter(({ phase }) => phase === 'queued' || phase === 'assigned');
    for (const job of jobs) state.hold(job);
    const decisions = this.decide(nowMs);
    for (const job of jobs) state.ready(job);
    return decisions;
  }

  /** The decisions that events have caused since the last call, without running a round. @internal */
  takeDecisions(): readonly Decision[] {
    this.drops.dropSome();
    return this.state.takeDecisions();
  }

  /** Why the job fits no pool, if it fits none. @internal */
  whyNoPool(spec: JobSpec): Refusal | undefined {
    return whyNoPool(this.state.draft(spec), this.state.pools);
  }

  /** As `whyNoPool`, for a job in the engine. It may fit none if its pool left the grid while it ran. @internal */
  whyStranded(id: string): Refusal | undefined {
    return whyNoPool(this.entry(id), this.state.pools);
  }

  /** What would be promised, refused and forecast if these jobs were submitted together. Changes nothing. */
  quote(specs: readonly JobSpec[], nowMs: number): Quote {
    const verdict = this.verdict(specs, nowMs);
    const { promise, refusal, forecast } = verdict.forecast
      ? withForecast(verdict, this, specs, nowMs)
      : verdict;
    return {
      ...(promise && { promise }),
      ...(refusal && { refusal }),
      ...(forecast && { forecast }),
    };
  }

  /** As `quote`, with the odds and the basis. It is quicker, since its only forecast is the policy's own estimate. @internal */
  verdict(specs: readonly JobSpec[], nowMs: number): Quote {
    const jobs = this.drafts(specs);
    return this.at(nowMs, () => quote(jobs, this.state, this.round, this.policy));
  }

  /** How long like runs took, if that is longer than the job's limit. The job need not have arrived. @internal */
  runBeyondLimitMs(spec: JobSpec): number | undefined {
    if (spec.limitMs === undefined) return undefined;
    const unlimited = this.state.draft({ ...spec, limitMs: undefined, budget: undefined });
    return runBeyondLimitMs(unlimited, spec.limitMs, this.policy);
  }

  /** How long the job would wait in each foreign queue that it may use. It need not have arrived. @internal */
  waitsFor(spec: JobSpec, nowMs: number): PoolWait[] {
    return this.at(nowMs, () => poolWaits(spec, this.state, this.round, this.policy));
  }

  /** As `QueueForecast.ofDrafts`. @internal */
  forecast(specs: readonly JobSpec[], nowMs: number, own?: Expectation): Expectation | undefined {
    return this.queueForecast().ofDrafts(specs, nowMs, own);
  }

  /** A new forecast. It is computed as it is read. @internal */
  queueForecast(): QueueForecast {
    const { state, round: view, policy } = this;
    return new QueueForecast({
      state,
      view,
      policy,
      at: this.at.bind(this),
      copy: this.copy.bind(this),
      drafts: this.drafts.bind(this),
    });
  }

  /**
   * An engine in the same state, with a policy of its own. Undefined if the policy cannot be copied.
   * @param jobs those to copy, in order of arrival. They must include every running job. @internal
   */
  copy(jobs: Iterable<Entry> = this.state.jobs.values()): Copy | undefined {
    const copied = this.policy.copyForForecast && copyState(this.state, jobs, this.policy);
    if (!copied) return undefined;
    const { state, policy, copies } = copied;
    const engine = new Engine(state, policy);
    engine.round.arrivals = this.round.arrivals.flatMap((job) => copies.get(job) ?? []);
    // A copy asks again for any answer that the original is waiting for.
    const isDue = this.isUndecided || this.answers < this.round.requests;
    engine.round.wakeMs = isDue ? state.nowMs : this.nextWakeMs;
    return { engine, policy };
  }

  /** A job that has arrived and not ended. @internal */
  job(id: string): Job | undefined {
    return this.state.jobs.get(id);
  }

  /** Whether the job, or any task of the array, has arrived and not ended. @internal */
  has(id: string): boolean {
    return this.state.dependencies.isUnfinished(id);
  }

  /** The job, or the tasks of the array, that have arrived and not ended. @internal */
  jobsNamed(id: string): Iterable<Job> {
    return this.state.dependencies.jobsNamed(id);
  }

  /** All that wait for these jobs, directly or not, in order of arrival. @internal */
  dependantsOf(ids: Iterable<string>): Job[] {
    const { jobs, dependencies } = this.state;
    return dependencies.allWaitingFor([...ids].flatMap((id) => jobs.get(id) ?? []));
  }

  /** As `Quote.openEnd`. The job need not have arrived. @internal */
  whyOpenEnded(job: JobSpec | string): string | undefined {
    const { state } = this;
    return state.dependencies.openEnds.why(
      typeof job === 'string' ? this.entry(job) : state.draft(job),
    );
  }

  /** Why an unfinished job is waiting, or why it runs in its pool. Changes nothing. */
  explain(id: string, nowMs: number): Explanation {
    return this.at(nowMs, () => explain(this.entry(id), this.state, this.round, this.policy));
  }

  /** For each of `pools`, why the job may not use it, if it may not. The job need not have arrived. @internal */
  filter(spec: JobSpec): readonly (Refusal | undefined)[] {
    const job = this.state.draft(spec);
    return this.state.pools.map((pool) => whyIneligible(job, pool));
  }

  private runPolicy(): void {
    const { state, round } = this;
    this.policy.decide(round);
    startReserved(state);
    startAssigned(state, round);
    if (round.arrivals.length > 0) round.arrivals = [];
    if (state.readied.length > 0) state.readied = [];
    if (state.unbacked.length > 0) state.unbacked = [];
  }

  private drafts(specs: readonly JobSpec[]): Entry[] {
    return specs.map((spec, offset) => this.state.draft(spec, offset));
  }

  private advance(nowMs: number): void {
    this.isUndecided = true;
    if (nowMs > this.state.nowMs) this.state.nowMs = nowMs;
  }

  /** Reads the state as of a later time, without moving the clock there. */
  private at<T>(nowMs: number, read: () => T): T {
    const before = this.state.nowMs;
    this.state.nowMs = Math.max(before, nowMs);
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

  private resize(pool: PoolState, capacity: Resources, affectsReservations: boolean): void {
    const { state } = this;
    pool.resize(capacity);
    for (const job of pool.assigned) if (!pool.mayQueue(job)) state.enqueue(job);
    if (affectsReservations) state.reportLost(state.ledger.onResize(pool, state.nowMs));
    for (const job of state.jobs.values()) state.updatePools(job);
    this.policy.onCapacity?.(pool, this.round);
  }

  /** Gives a firm promise its reservation back after a failed launch, if the job can still meet its deadline. */
  private reinstate(run: ActiveRun): boolean {
    const { job, pool, held, startMs, firmEndMs, allowedMs, stopping } = run;
    const { ledger, decisions, nowMs } = this.state;
    if (job.promise?.kind !== 'firm' || stopping || pool.foreign) return false;
    if (nowMs >= firmEndMs || nowMs + allowedMs > job.deadlineMs) return false;
    const reservation = { job, pool, startMs, endMs: firmEndMs, held };
    if (ledger.replace([reservation], nowMs)) return false;
    decisions.push({ type: 'reserve', job, reservation });
    return true;
  }

  private reportCancelled(job: Entry): void {
    const ending = { job, outcome: 'cancelled', run: undefined, ranMs: 0, cost: 0 } as const;
    this.policy.onEnd?.(ending, this.round);
  }
}

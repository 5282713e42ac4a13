import type { Decision } from '../engine/decision.ts';
import { Engine } from '../engine/engine.ts';
import type { Policy } from '../engine/policy.ts';
import type { Overheads } from '../engine/state.ts';
import { GridlarkError } from '../model/errors.ts';
import type { Grid } from '../model/grid.ts';
import type { Json } from '../model/json.ts';
import { HOUR_MS, SECOND_MS } from '../model/units.ts';
import { Access } from './access.ts';
import { admit, endUnrun, readmitRunning, withRetiredPools } from './admission.ts';
import { Attempts } from './attempts.ts';
import { Fleet, type FleetOptions } from './fleet.ts';
import { Inbox } from './inbox.ts';
import { nameOf } from './launch.ts';
import { CANCELLED, dependencyFailed } from './outcome.ts';
import type { JobRecord } from './store/records.ts';
import type { Store } from './store/store.ts';
import { Sweeper } from './sweeper.ts';

/** How long to leave a fault, such as a full disk, before trying again. */
const RETRY_MS = 2 * SECOND_MS;
const SAVE_POLICY_EVERY_MS = 10 * SECOND_MS;

export interface PolicySource {
  readonly name: string;
  create(): Policy;
  /** Does a policy's slow work, away from the broker's thread. */
  work(input: Json): Promise<Json>;
}

export interface DispatcherOptions extends FleetOptions {
  readonly policy: PolicySource;
  readonly overheads: Overheads;
  readonly logDirectory: string;
  /** Where the file system that holds the broker's probe file is mounted. */
  readonly probeRoot: string;
  /** Hears of faults that no request was waiting on. The dispatcher tries again by itself. */
  readonly onFault: (error: unknown) => void;
}

/** The engine, and all else that is rebuilt from the store after a crash or a failed write. */
interface Memory {
  readonly engine: Engine;
  readonly policy: Policy;
  readonly attempts: Attempts;
  /** What the engine was built for. */
  readonly grid: Grid;
}

/**
 * The loop that joins the engine to the sites. Each step is: take the news, let the engine decide,
 * commit all of it in one transaction, and only then act. The store is the truth; when a step fails,
 * memory is thrown away and rebuilt exactly as after a restart.
 */
export class Dispatcher {
  /** Whether the last attempt to write failed. */
  failing = false;
  readonly fleet: Fleet;
  readonly access: Access;
  readonly sweeper: Sweeper;
  private readonly store: Store;
  private readonly inbox = new Inbox(() => this.wakeAfter(0));
  private loaded: Memory | undefined;
  /** Jobs that no round has seen yet. */
  private readonly arrivals = new Set<string>();
  private afterCommit: (() => void)[] = [];
  private cancelWake: (() => void) | undefined;
  private nextSaveMs = 0;
  private phase: 'paused' | 'scheduling' | 'closed' = 'paused';

  constructor(
    private readonly options: DispatcherOptions,
    private readonly onCommit: () => void,
  ) {
    this.store = options.store;
    this.fleet = new Fleet(options, this.inbox.listener, () => {
      if (this.loaded) this.wakeAfter(0);
    });
    this.sweeper = new Sweeper(options);
    this.access = new Access(this.fleet, this.store, options.probeRoot);
  }

  /** For questions. Changes go through `step`. */
  get engine(): Engine {
    return this.memory.engine;
  }

  /** For questions too. */
  get policy(): Policy {
    return this.memory.policy;
  }

  /** Until this is called, changes and ends are recorded, but only `settleArrivals` starts anything. */
  start(): void {
    this.phase = 'scheduling';
    this.step(() => undefined);
  }

  /** Resolves once the store says what became of the jobs that an earlier broker left running. */
  async catchUp(): Promise<void> {
    this.step(() => undefined);
    await this.fleet.caughtUp();
    this.step(() => undefined);
  }

  /** Makes a change, runs a round, and commits both or neither. */
  step<T>(change: (nowMs: number) => T): T {
    this.load();
    const nowMs = this.options.clock.now();
    const result = this.commit(() => {
      const changed = change(nowMs);
      const { attempts, engine } = this.memory;
      attempts.takeNews(nowMs);
      attempts.review(this.fleet.update(engine, nowMs), nowMs);
      if (this.phase === 'paused') this.recordEvents(nowMs);
      else this.runRound(nowMs);
      if (nowMs >= this.nextSaveMs) this.savePolicy(nowMs);
      return changed;
    });
    this.sleep(nowMs);
    return result;
  }

  /** Rebuilding memory may end jobs, so call this before reading records in order to change them. */
  load(): void {
    if (!this.loaded) this.commit(() => (this.loaded = this.recover()));
    else if (this.loaded.grid !== this.fleet.grid)
      this.commit(() => this.reload(this.options.clock.now()));
  }

  /** Within a step: takes up changes that were made to the records of waiting jobs. */
  reload(nowMs: number): void {
    this.savePolicy(nowMs);
    this.loaded = this.recover();
  }

  /** Within a step: hands newly queued jobs to the engine. */
  admit(jobs: readonly JobRecord[], nowMs: number): void {
    admit(jobs, 'arrived', { engine: this.engine, store: this.store, access: this.access, nowMs });
    for (const { id } of jobs) this.arrivals.add(id);
  }

  /** Within a step: has the policy answer the jobs admitted so far, so that a quote takes account of them. */
  settleArrivals(nowMs: number): void {
    if (this.arrivals.size > 0 && this.engine.makesPromises) this.runRound(nowMs);
  }

  /** Within a step: records what has followed from events alone, such as the loss of dependants. */
  recordEvents(nowMs: number): void {
    for (const decision of this.engine.takeDecisions()) this.record(decision, nowMs);
  }

  /** Within a step: cancels unfinished jobs, given in the order of submission. */
  cancel(jobs: readonly JobRecord[], nowMs: number): void {
    // Dependants go first, or the engine would drop them before their turn.
    for (const { id, state } of jobs.toReversed()) {
      if (state === 'running') {
        this.memory.attempts.stop(id, 'cancelled');
      } else {
        this.engine.onEnd(id, 'cancelled', nowMs);
        endUnrun(id, 'cancelled', CANCELLED, this.store, nowMs);
      }
    }
  }

  close(): void {
    this.phase = 'closed';
    this.cancelWake?.();
    this.fleet.close();
    if (this.loaded) this.savePolicy(this.options.clock.now());
  }

  private get memory(): Memory {
    this.load();
    if (!this.loaded) throw new Error('the jobs that were running could not be picked up again');
    return this.loaded;
  }

  private runRound(nowMs: number): void {
    for (const decision of this.engine.decide(nowMs)) this.record(decision, nowMs);
    this.arrivals.clear();
  }

  private commit<T>(change: () => T): T {
    let result: T;
    try {
      result = this.store.transaction(change);
      this.failing = false;
    } catch (error) {
      this.failing = !(error instanceof GridlarkError);
      this.startOver();
      throw error;
    }
    try {
      for (const act of this.afterCommit.splice(0)) act();
    } catch (error) {
      // The change itself is safe on disk, so whoever asked for it must not hear that it failed.
      this.startOver();
      this.options.onFault(error);
    }
    this.onCommit();
    return result;
  }

  private startOver(): void {
    this.loaded = undefined;
    this.afterCommit = [];
    this.wakeAfter(RETRY_MS);
  }

  private recover(): Memory {
    const { store, options, fleet, access, inbox } = this;
    const nowMs = options.clock.now();
    const policy = options.policy.create();
    const saved = store.policyState(options.policy.name);
    if (saved !== undefined) policy.restore?.(saved);

    const running = store
      .jobs({ state: 'running' })
      .map((job) => ({ job, attempt: store.attempts.latest(job)! }));
    const out = running.map(({ attempt }) => attempt);
    const { grid } = fleet;
    const engine = new Engine(withRetiredPools(grid, out), policy, options.overheads);
    const context = { engine, store, access, nowMs };
    readmitRunning(running, context);
    admit(store.eachJob({ state: 'queued' }), 'recovered', context);
    fleet.introduce(engine, nowMs);
    const attempts = new Attempts({
      ...context,
      fleet,
      inbox,
      sweeper: this.sweeper,
      policyName: options.policy.name,
      logDirectory: options.logDirectory,
      afterCommit: (action) => this.afterCommit.push(action),
    });
    attempts.recover(out);
    return { engine, policy, attempts, grid };
  }

  private record(decision: Decision, nowMs: number): void {
    const { store } = this;
    switch (decision.type) {
      case 'start':
        return this.memory.attempts.launch(decision.run);
      case 'withdraw':
        return this.memory.attempts.withdraw(decision.run.job.id);
      case 'stop':
        return this.memory.attempts.stop(decision.run.job.id, 'requeued');
      case 'drop':
        return endUnrun(
          decision.job.id,
          'cancelled',
          dependencyFailed(decision.dependency),
          store,
          nowMs,
        );
      case 'promise': {
        const { id } = decision.job;
        const promise = { atSubmission: this.arrivals.has(id), ...decision.promise };
        return store.updateJob(id, { promise });
      }
      case 'reserve': {
        const { job, reservation: held } = decision;
        return store.updateJob(job.id, {
          reservation: held ? { startMs: held.startMs, ...nameOf(held.pool) } : null,
        });
      }
      case 'work':
        this.afterCommit.push(() => void this.work(decision.requestId, decision.input));
    }
  }

  private async work(requestId: number, input: Json): Promise<void> {
    const asker = this.loaded;
    const stillWanted = () => this.phase !== 'closed' && this.loaded === asker;
    try {
      const result = await this.options.policy.work(input);
      if (stillWanted()) this.step((nowMs) => this.engine.onAnswer(requestId, result, nowMs));
    } catch (error) {
      if (this.phase === 'closed') return;
      // The policy would wait for its answer for ever, so it is started afresh.
      if (stillWanted()) this.startOver();
      this.options.onFault(error);
    }
  }

  private savePolicy(nowMs: number): void {
    const state = this.loaded?.policy.save?.();
    if (state !== undefined) this.store.savePolicyState(this.options.policy.name, state);
    this.nextSaveMs = nowMs + SAVE_POLICY_EVERY_MS;
  }

  private sleep(nowMs: number): void {
    if (!this.loaded) return;
    const wakeMs = this.phase === 'paused' ? Infinity : this.engine.nextWakeMs;
    this.wakeAfter(this.inbox.byTag.size > 0 ? 0 : wakeMs - nowMs);
  }

  private wakeAfter(delayMs: number): void {
    this.cancelWake?.();
    if (this.phase === 'closed' || delayMs === Infinity) return;
    // Timers stand still while a machine sleeps and overflow after 24 days, so long ones are split.
    this.cancelWake = this.options.clock.after(Math.min(delayMs, HOUR_MS), () => {
      try {
        this.step(() => undefined);
      } catch (error) {
        this.options.onFault(error);
      }
    });
  }
}

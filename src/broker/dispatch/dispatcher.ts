import { EventEmitter, once } from 'node:events';
import type { Decision } from '../../engine/decision.ts';
import { Engine } from '../../engine/engine.ts';
import type { Policy } from '../../engine/policy.ts';
import type { Overheads } from '../../engine/state/state.ts';
import { GridlarkError, messageOf } from '../../model/errors.ts';
import type { Grid } from '../../model/grid.ts';
import type { FinalState } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { HOUR_MS, SECOND_MS } from '../../model/units.ts';
import { Access } from '../access/access.ts';
import {
  admit,
  dependencyStatus,
  endUnrun,
  readmitQueued,
  restoreEngine,
  type DependencyStatus,
} from './admission.ts';
import { Attempts } from '../attempts/attempts.ts';
import { Drops } from './drops.ts';
import { Fleet, type FleetOptions, type SiteCondition } from '../fleet/fleet.ts';
import { Inbox } from './inbox.ts';
import { nameOf } from '../attempts/launch.ts';
import { CANCELLED } from '../attempts/outcome.ts';
import { JOBS_A_SLICE, Slicer, type Counted, type Sliced } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { Sweeper } from '../attempts/sweeper.ts';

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
  readonly drops: Drops;
  /** What the engine was built for. */
  readonly grid: Grid;
}

export interface EngineCopy {
  readonly grid: Grid;
  readonly seeingProbe: readonly string[];
  readonly conditions: ReadonlyMap<string, SiteCondition>;
  readonly policyState: Json | undefined;
  readonly overheads: Overheads;
  readonly nowMs: number;
}

/**
 * The loop that joins the engine to the sites. Each step is: take the news, let the engine decide,
 * commit all of it in one transaction, and only then act. The store is the truth; when a step fails,
 * memory is thrown away and rebuilt exactly as after a restart.
 */
export class Dispatcher {
  /** Whether the last step failed. */
  failing = false;
  /** Whether the policy ever does. It is known once memory has been loaded. */
  makesPromises = false;
  /** The time of the present step, or of the last. */
  stepMs = 0;
  readonly slicer: Slicer;
  readonly fleet: Fleet;
  readonly access: Access;
  readonly sweeper: Sweeper;
  private readonly store: Store;
  private readonly inbox = new Inbox(() => this.wakeAfter(0));
  private loaded: Memory | undefined;
  /** Jobs that no round has seen yet. */
  private readonly unanswered = new Set<string>();
  private readonly events = new EventEmitter().setMaxListeners(0);
  private actions: (() => void)[] = [];
  private cancelWake: (() => void) | undefined;
  private nextSaveMs = 0;
  private phase: 'paused' | 'scheduling' | 'closed' = 'paused';

  constructor(private readonly options: DispatcherOptions) {
    this.slicer = new Slicer(options.clock);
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
    const nowMs = (this.stepMs = this.options.clock.now());
    const result = this.commit(() => {
      const changed = change(nowMs);
      const { attempts, engine, drops } = this.memory;
      attempts.takeNews(nowMs);
      attempts.review(this.fleet.update(engine, nowMs), nowMs);
      this.takeUpChanges();
      if (this.phase === 'paused') this.recordEvents();
      else this.runRound();
      drops.writeSome(nowMs);
      if (nowMs >= this.nextSaveMs) this.savePolicy(nowMs);
      return changed;
    });
    this.failing = false;
    this.sleep(nowMs);
    return result;
  }

  /** Makes a change of any size, with a step for each slice of it. */
  change<T>(work: Sliced<T>): Promise<T> {
    return this.slicer.run(work, (slice) => this.step(slice));
  }

  /** Resolves after the next commit, or once the signal aborts. */
  async nextCommit(signal?: AbortSignal): Promise<void> {
    await once(this.events, 'commit', { signal }).catch(() => undefined);
  }

  /** Calls the listener after every commit, until the function that it returns is called. */
  onCommit(listener: () => void): () => void {
    this.events.on('commit', listener);
    return () => this.events.off('commit', listener);
  }

  /** Within a step: has the action done once the step is on disk. */
  afterCommit(action: () => void): void {
    this.actions.push(action);
  }

  /** Rebuilding memory may end jobs, so call this before reading records in order to change them. */
  load(): void {
    if (this.loaded?.grid === this.fleet.grid) return;
    this.commit(() => {
      if (this.loaded) this.savePolicy(this.options.clock.now());
      this.loaded = this.recover();
    });
  }

  /** All that another thread needs, besides the store, to build the same engine. */
  copy(): EngineCopy {
    const { fleet, options } = this;
    return {
      grid: fleet.grid,
      seeingProbe: fleet.seeingProbe,
      conditions: fleet.conditions(),
      policyState: this.policy.save?.(),
      overheads: options.overheads,
      nowMs: options.clock.now(),
    };
  }

  dependencyStatus(after: readonly string[]): DependencyStatus {
    return dependencyStatus(after, { store: this.store, isDropped: this.memory.drops.has });
  }

  /** Within a step: hands newly queued jobs to the engine. */
  admit(jobs: readonly JobRecord[]): void {
    this.recordEvents();
    admit(jobs, 'arrived', this.admissionContext());
    for (const { id } of jobs) this.unanswered.add(id);
  }

  /** Within a step: takes up changes to the records of unfinished jobs. A running one's wait until it is queued again. */
  update(jobs: readonly JobRecord[]): void {
    const { engine, attempts } = this.memory;
    this.recordEvents();
    for (const { id, state } of jobs) if (state === 'running') attempts.outdated.add(id);
    const queued = jobs.filter(({ id, state }) => state === 'queued' && engine.job(id));
    readmitQueued(queued, this.admissionContext());
  }

  /** Within a step: has the policy answer the jobs admitted so far, so that a quote takes account of them. */
  settleArrivals(): void {
    if (this.unanswered.size > 0 && this.makesPromises) this.runRound();
    else this.recordEvents();
  }

  /** Within steps: goes on until the store shows the loss of every job whose dependency did not complete. */
  *writeDrops(): Counted {
    this.recordEvents();
    this.memory.drops.writeSome(this.stepMs);
    while (this.isDropping) yield JOBS_A_SLICE;
  }

  /** Within a step: cancels an unfinished job. */
  cancel({ id, state }: JobRecord): void {
    const { engine, attempts } = this.memory;
    if (state === 'running') return attempts.stop(id, 'cancelled');
    if (engine.job(id)) engine.onEnd(id, 'cancelled', this.stepMs);
    endUnrun(id, 'cancelled', CANCELLED, this.store, this.stepMs);
  }

  close(): void {
    this.phase = 'closed';
    this.cancelWake?.();
    this.slicer.close();
    this.fleet.close();
    try {
      this.savePolicy(this.options.clock.now());
    } catch (error) {
      // Only the last few seconds of experience are lost, which must not keep the broker from stopping.
      this.options.onWarning(`what the policy has just learnt is not saved: ${messageOf(error)}`);
    }
  }

  private get memory(): Memory {
    this.load();
    if (!this.loaded) throw new Error('the jobs that were running could not be picked up again');
    return this.loaded;
  }

  private get isDropping(): boolean {
    const { engine, drops } = this.memory;
    return engine.isDropping || drops.pending;
  }

  private admissionContext() {
    const { store, access, stepMs: nowMs } = this;
    const { engine, drops } = this.memory;
    return { engine, store, access, nowMs, end: this.ender(nowMs), isDropped: drops.has };
  }

  private ender(nowMs: number) {
    return (id: string, state: FinalState, reason: string) =>
      endUnrun(id, state, reason, this.store, nowMs);
  }

  /** For the jobs that have come back to the queue with records that the engine has not seen. */
  private takeUpChanges(): void {
    const ids = this.memory.attempts.takeChanged();
    if (ids.length > 0) this.update(ids.map((id) => this.store.job(id)!));
  }

  /** Records what has followed from events alone, such as the loss of dependants. */
  private recordEvents(): void {
    for (const decision of this.engine.takeDecisions()) this.record(decision);
  }

  private runRound(): void {
    const { engine, stepMs } = this;
    const suspects = this.fleet.faults.takeSuspects();
    if (suspects.length > 0)
      for (const decision of engine.decideWithout(suspects, stepMs)) this.record(decision);
    for (const decision of engine.decide(stepMs)) this.record(decision);
    this.unanswered.clear();
  }

  private commit<T>(change: () => T): T {
    let result: T;
    try {
      result = this.store.transaction(change);
    } catch (error) {
      this.failing = !(error instanceof GridlarkError);
      this.startOver();
      throw error;
    }
    try {
      for (const act of this.actions.splice(0)) act();
    } catch (error) {
      // The change itself is safe on disk, so whoever asked for it must not hear that it failed.
      this.startOver();
      this.options.onFault(error);
    }
    this.events.emit('commit');
    return result;
  }

  private startOver(): void {
    this.loaded = undefined;
    this.actions = [];
    this.wakeAfter(RETRY_MS);
  }

  private recover(): Memory {
    const { store, options, fleet, access, inbox } = this;
    const nowMs = options.clock.now();
    const policy = options.policy.create();
    const saved = store.policyState(options.policy.name);
    if (saved !== undefined) policy.restore?.(saved);

    const { grid } = fleet;
    const { engine, out } = restoreEngine(
      grid,
      (whole) => new Engine(whole, policy, options.overheads),
      { store, access, nowMs, end: this.ender(nowMs) },
    );
    this.makesPromises = engine.makesPromises;
    fleet.introduce(engine, nowMs);
    const attempts = new Attempts({
      engine,
      store,
      access,
      fleet,
      inbox,
      sweeper: this.sweeper,
      policyName: options.policy.name,
      logDirectory: options.logDirectory,
      onWarning: options.onWarning,
      afterCommit: (action) => this.afterCommit(action),
    });
    attempts.recover(out);
    return { engine, policy, attempts, drops: new Drops(store), grid };
  }

  private record(decision: Decision): void {
    const { store } = this;
    switch (decision.type) {
      case 'start':
        return this.memory.attempts.launch(decision.run);
      case 'withdraw':
        return this.memory.attempts.withdraw(decision.run.job.id);
      case 'stop':
        return this.memory.attempts.stop(decision.run.job.id, 'requeued');
      case 'drop':
        return this.memory.drops.add(decision.job.id, decision.dependency);
      case 'promise': {
        const { id } = decision.job;
        const promise = { atSubmission: this.unanswered.has(id), ...decision.promise };
        return store.updateJob(id, { promise });
      }
      case 'reserve': {
        const { job, reservation: held } = decision;
        return store.updateJob(job.id, {
          reservation: held ? { startMs: held.startMs, ...nameOf(held.pool) } : null,
        });
      }
      case 'work':
        this.afterCommit(() => void this.work(decision.requestId, decision.input));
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
    const busy = this.inbox.byTag.size > 0 || this.fleet.hasNews || this.isDropping;
    this.wakeAfter(busy ? 0 : wakeMs - nowMs);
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

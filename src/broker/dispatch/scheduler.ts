import type { Decision } from '../../engine/decision.ts';
import type { Engine } from '../../engine/engine.ts';
import type { Job, Policy } from '../../engine/policy.ts';
import type { Needs } from '../../job-options/stored.ts';
import type { Grid } from '../../model/grid.ts';
import type { Json } from '../../model/json.ts';
import { SECOND_MS } from '../../model/units.ts';
import { Attempts } from '../attempts/attempts.ts';
import { nameOf } from '../attempts/launch.ts';
import { CANCELLED, NOT_FIRM } from '../attempts/outcome.ts';
import type { SchedulerParts } from '../broker.ts';
import { withNewNeeds } from '../changes/new-needs.ts';
import { JOBS_A_SLICE, type Counted } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import { admit, readmitQueued, type AdmissionContext } from './admission.ts';
import { dependencyStatus, type Dependant, type DependencyStatus } from './dependency-status.ts';
import { UnwrittenDrops } from './unwritten-drops.ts';
import { restoreEngine, type Restored } from './recovery.ts';

const SAVE_POLICY_EVERY_MS = 10 * SECOND_MS;

/** Slow work that a policy has asked for. */
export interface PolicyWork {
  readonly input: Json;
  /** False once the policy that asked has been replaced. */
  readonly isWanted: () => boolean;
  readonly answer: (result: Json, nowMs: number) => void;
}

/** All that is rebuilt from the store after a crash, a failed write or a change of the grid. */
interface Memory {
  readonly engine: Engine;
  readonly policy: Policy;
  readonly attempts: Attempts;
  readonly drops: UnwrittenDrops;
  /** What the engine was built for. */
  readonly grid: Grid;
  /** What the rebuild found, until `recover` has recorded it. */
  unrecorded: Restored | undefined;
}

/**
 * Keeps the engine and the store in step: it gives the engine the jobs and the sites' news, and records
 * what the engine decides. Its getters and `dependencyStatus` write nothing, and may be called at any time.
 * The other methods run within a step of the dispatcher.
 */
export class Scheduler {
  /** The time of the present step, or of the last. */
  stepMs = 0;
  /** Whether the policy makes promises. It is known once the engine has been built. */
  makesPromises = false;
  /** What the dispatcher is to do once the step is on disk. */
  readonly actions: (() => void)[] = [];
  readonly workRequests: PolicyWork[] = [];
  private loaded: Memory | undefined;
  /** Jobs that no round has seen yet. */
  private readonly unanswered = new Set<string>();
  /** The jobs with deadlines that the next round is to answer: those, and any that were resubmitted. */
  private readonly asking = new Set<string>();
  private nextSaveMs = 0;

  constructor(private readonly parts: SchedulerParts) {}

  get engine(): Engine {
    return this.memory.engine;
  }

  get policy(): Policy {
    return this.memory.policy;
  }

  get isLoaded(): boolean {
    return this.loaded !== undefined;
  }

  get isRecovered(): boolean {
    return this.loaded?.grid === this.parts.fleet.grid && !this.loaded.unrecorded;
  }

  /** Whether a step is due at once. */
  get isBehind(): boolean {
    const { inbox, fleet } = this.parts;
    return inbox.byTag.size > 0 || fleet.hasNews || this.isDropping;
  }

  dependencyStatus(job: Dependant): DependencyStatus {
    return dependencyStatus(job, this.context);
  }

  afterCommit(action: () => void): void {
    this.actions.push(action);
  }

  /** Ends the jobs that the rebuilt engine could not take, and follows again the attempts at sites. */
  recover(): void {
    const { store, fleet, clock } = this.parts;
    const { memory } = this;
    const { ended, running } = memory.unrecorded!;
    for (const { id, state, reason } of ended) store.endQueued(id, state, reason, clock.now());
    fleet.saveDiscoveries();
    memory.attempts.recover(running);
    memory.unrecorded = undefined;
  }

  /** Forgets all that is not on disk. */
  discard(): void {
    this.loaded = undefined;
    this.actions.length = this.workRequests.length = 0;
  }

  /** The second half of every step: takes the sites' news, and records what follows from it. */
  advance({ runsRound }: { runsRound: boolean }): void {
    const { store, fleet } = this.parts;
    const { attempts, engine, drops } = this.memory;
    const { stepMs } = this;
    attempts.takeNews(stepMs);
    attempts.review(fleet.update(engine, stepMs), stepMs);
    const changed = attempts.takeChanged();
    if (changed.length > 0) this.takeBack(changed.map((id) => store.job(id)!));
    if (runsRound) this.runRound();
    else this.recordConsequences();
    drops.writeSome(stepMs);
    // A kill must not lose a broken promise, and an idle broker may take no further step.
    const { anyEnded, anyLate } = attempts.takeEnds();
    if (stepMs >= this.nextSaveMs || anyLate || (anyEnded && engine.size === 0)) this.savePolicy();
  }

  /** Gives newly queued jobs to the engine. */
  admit(jobs: readonly JobRecord[]): void {
    this.recordConsequences();
    admit(jobs, 'arrived', this.context);
    for (const { id, needs } of jobs) {
      this.unanswered.add(id);
      if (needs.deadlineMs !== undefined) this.asking.add(id);
    }
  }

  /** Tells the engine of changes to unfinished jobs. Those to a running job wait until it is queued again. */
  update(jobs: readonly JobRecord[]): void {
    const { engine, attempts } = this.memory;
    this.recordConsequences();
    for (const { id, state } of jobs) if (state === 'running') attempts.outdated.add(id);
    const queued = jobs.filter(({ id, state }) => state === 'queued' && engine.job(id));
    readmitQueued(queued, this.context);
  }

  /** As `update`, and has the policy answer again each waiting job that has a deadline and no promise. */
  resubmit(jobs: readonly JobRecord[]): void {
    this.update(jobs);
    this.ask(jobs);
  }

  /** The second half of `resubmit`. The policy answers the jobs in the order in which they were asked for. */
  ask(jobs: readonly JobRecord[]): void {
    for (const { id, state, needs, promise, reservation } of jobs) {
      const wantsPromise = needs.deadlineMs !== undefined && !promise && !reservation;
      if (state !== 'queued' || !wantsPromise || !this.engine.job(id)) continue;
      // An array's tasks are answered together, so a held one would cost the others their promises.
      if (this.engine.whyOpenEnded(id)) continue;
      this.engine.onResubmitted(id);
      this.asking.add(id);
    }
  }

  /** Gives a job that waits at a site these needs once it is back in our queue. If it begins first, it keeps its own. */
  recall({ id }: JobRecord, nextNeeds: Needs): void {
    this.parts.store.updateJob(id, { nextNeeds });
    this.memory.attempts.recall(id);
  }

  /** Does nothing to a job that has ended. */
  cancel({ id, state }: JobRecord): void {
    const { engine, attempts } = this.memory;
    if (state === 'running') attempts.stop(id, 'cancelled');
    if (state !== 'queued') return;
    if (engine.job(id)) engine.onEnd(id, 'cancelled', this.stepMs);
    this.parts.store.endQueued(id, 'cancelled', CANCELLED, this.stepMs);
  }

  /** Has the policy answer the jobs admitted so far, so that a quote takes account of them. */
  answerArrivals(): void {
    if (this.unanswered.size > 0 && this.makesPromises) this.runRound();
    else this.recordConsequences();
  }

  /** Goes on until the store shows the end of every job whose dependency did not complete. */
  *writeDrops(): Counted {
    this.recordConsequences();
    this.memory.drops.writeSome(this.stepMs);
    while (this.isDropping) yield JOBS_A_SLICE;
  }

  savePolicy(): void {
    const state = this.loaded?.policy.save?.();
    if (state !== undefined) this.parts.store.savePolicyState(this.parts.policy.name, state);
    this.nextSaveMs = this.stepMs + SAVE_POLICY_EVERY_MS;
  }

  private get memory(): Memory {
    if (this.loaded?.grid !== this.parts.fleet.grid) this.loaded = this.rebuild();
    return this.loaded;
  }

  private get isDropping(): boolean {
    const { engine, drops } = this.memory;
    return engine.isDropping || drops.pending;
  }

  private get context(): AdmissionContext {
    const { store, access } = this.parts;
    const { engine, drops, unrecorded } = this.memory;
    const nowMs = this.stepMs;
    return {
      engine,
      store,
      access,
      nowMs,
      end: (id, state, reason) => store.endQueued(id, state, reason, nowMs),
      drops: unrecorded?.drops ?? drops,
    };
  }

  private rebuild(): Memory {
    const { parts } = this;
    const { store, fleet } = parts;
    const { grid } = fleet;
    const nowMs = parts.clock.now();
    const policyState = this.loaded?.policy.save?.() ?? store.policyState(parts.policy.name);
    const policy = parts.policy.create();
    const restored = restoreEngine({ ...parts, grid, policy, policyState, nowMs });
    const { engine } = restored;
    this.makesPromises = engine.makesPromises;
    fleet.introduce(engine, nowMs);
    const afterCommit = this.afterCommit.bind(this);
    const attempts = new Attempts({ ...parts, engine, afterCommit });
    return {
      engine,
      policy,
      attempts,
      drops: new UnwrittenDrops(store),
      grid,
      unrecorded: restored,
    };
  }

  /** For jobs that are back in the queue, and whose records changed while they were at sites. */
  private takeBack(jobs: readonly JobRecord[]): void {
    const { store } = this.parts;
    this.update(jobs.filter(({ nextNeeds }) => !nextNeeds));
    const recalled = jobs.flatMap((job) =>
      job.nextNeeds ? withNewNeeds(job, job.nextNeeds, store, this.stepMs) : [],
    );
    this.resubmit(recalled);
  }

  /** Records what has followed from events alone, such as the loss of dependants. */
  private recordConsequences(): void {
    for (const decision of this.engine.takeDecisions()) this.record(decision);
  }

  private runRound(): void {
    const { engine, stepMs } = this;
    const suspects = this.parts.fleet.faults.takeSuspects();
    if (suspects.length > 0) this.recordRound(engine.decideWithout(suspects, stepMs));
    // A job that is rejected may have been given room, which another can then have.
    while (this.recordRound(engine.decide(stepMs)).length > 0);
    this.unanswered.clear();
  }

  /** Records a round and the odds that it stated. Rejects and returns the `firm` jobs that got no firm promise, unless they wait for a release. */
  private recordRound(decisions: readonly Decision[]): Job[] {
    const { engine, asking, stepMs } = this;
    const { store } = this.parts;
    const asked = [...asking].flatMap((id) => engine.job(id) ?? []);
    const refused = new Set(
      asked.filter(
        (job) => job.firm && job.promise?.kind !== 'firm' && !engine.whyOpenEnded(job.id),
      ),
    );
    for (const decision of engine.withoutLatePromises(decisions)) {
      const job = 'run' in decision ? decision.run.job : 'job' in decision && decision.job;
      if (!job || !refused.has(job)) this.record(decision);
    }
    for (const { id, chance } of asked.filter((job) => !job.promise && !job.firm))
      if (chance !== undefined) store.updateJob(id, { chance });
    asking.clear();
    // Dependants go first, or the engine would drop them before their turn.
    for (const { id } of [...refused].reverse()) {
      engine.onEnd(id, 'rejected', stepMs);
      store.endQueued(id, 'rejected', NOT_FIRM, stepMs);
    }
    return [...refused];
  }

  private record(decision: Decision): void {
    const { store } = this.parts;
    const { memory } = this;
    switch (decision.type) {
      case 'start':
        return memory.attempts.launch(decision.run);
      case 'withdraw':
        return memory.attempts.withdraw(decision.run.job.id);
      case 'stop':
        return memory.attempts.stop(decision.run.job.id, 'requeued');
      case 'drop':
        return memory.drops.add(decision.job.id, decision);
      case 'promise': {
        const { id } = decision.job;
        const promise = { atSubmission: this.unanswered.has(id), ...decision.promise };
        const odds = this.asking.has(id) && { chance: promise.probability };
        return store.updateJob(id, { promise, ...odds });
      }
      case 'reserve': {
        const { job, reservation } = decision;
        return store.updateJob(job.id, {
          reservation: reservation
            ? { startMs: reservation.startMs, ...nameOf(reservation.pool) }
            : null,
        });
      }
      case 'work':
        this.workRequests.push({
          input: decision.input,
          isWanted: () => this.loaded === memory && this.isRecovered,
          answer: (result, nowMs) => memory.engine.onAnswer(decision.requestId, result, nowMs),
        });
    }
  }
}

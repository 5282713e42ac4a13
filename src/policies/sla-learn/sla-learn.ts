import type { Ending, Job, Policy, Quote, Rationale, Round, View } from '../../engine/policy.ts';
import type { Solution } from '../../methods/assignment/problem.ts';
import { Random } from '../../methods/random.ts';
import { badInput } from '../../model/errors.ts';
import type { Json } from '../../model/json.ts';
import type { Insight } from '../../model/results.ts';
import { formatDuration } from '../../model/units.ts';
import type { PolicyDefinition } from '../definition.ts';
import { byDeadline } from '../edf.ts';
import { Promiser } from '../promising/promiser.ts';
import { ASSIGNED_PER_ROUND, runPoolQueues } from '../shared/assigning.ts';
import { nextBatch } from '../shared/batching.ts';
import { ChoiceLog, LargestSearch } from '../shared/insight.ts';
import { ACTION_NAMES, ACTIONS, search, type Search } from './actions.ts';
import { DeadlineRisk } from './deadline-risk.ts';
import { DecisionUnit, regroup, type Regrouping } from './decision.ts';
import { ExecutionUnit } from './execution.ts';
import {
  parseExperience,
  VERSION,
  type ExperienceRecord,
  type RequestStatus,
} from './experience.ts';
import { featuresOf, systemStatus } from './inception.ts';
import { meanStatus, Monitor } from './monitor.ts';
import { Moves } from './moves.ts';
import { OverdueProtection, unblockPools } from './overdue.ts';
import { parameters, type SlaSettings } from './parameters.ts';
import type { Features } from './situations.ts';
import { isUrgent, TimeSlot } from './slot.ts';

export const slaLearn: PolicyDefinition<typeof parameters> = {
  name: 'sla-learn',
  description: 'Promises deadlines, and learns which of four methods suits each situation.',
  parameters,
  seeded: true,
  create(settings, { seed }) {
    if (settings.maxSlot === Infinity || settings.minSlot > settings.maxSlot)
      throw badInput('--set maxSlot: it must be a duration, and no shorter than minSlot');
    return new SlaLearn(settings, new Random(seed));
  },
};

/** A record whose outcome is not known until the last of its jobs has ended. */
interface Trial {
  readonly record: Omit<ExperienceRecord, 'outcome'>;
  readonly results: RequestStatus[];
  unfinished: number;
}

/** After Rashida and Rahmani, "A SLA-Aware Scheduling Architecture in Grid System Using Learning Techniques". */
class SlaLearn implements Policy {
  readonly order = byDeadline;
  private readonly monitor = new Monitor();
  private readonly risk = new DeadlineRisk();
  private readonly trials = new Map<Job, Trial>();
  private readonly choices = new ChoiceLog(
    ACTIONS.map((name) => ({ name, description: ACTION_NAMES[name] })),
  );
  private readonly largest = new LargestSearch();
  private readonly overdue: OverdueProtection;
  private readonly promiser: Promiser;
  private readonly slot: TimeSlot;
  private readonly moves: Moves;
  private readonly decision: DecisionUnit;
  private readonly execution: ExecutionUnit;

  constructor(
    private readonly settings: SlaSettings,
    random: Random,
  ) {
    this.overdue = new OverdueProtection(settings.patience);
    this.promiser = new Promiser(this.overdue.preferences);
    this.slot = new TimeSlot(settings.minSlot, settings.maxSlot);
    this.moves = new Moves(settings.young);
    this.decision = new DecisionUnit(settings, random);
    this.execution = new ExecutionUnit(this.moves, random);
  }

  decide(round: Round): void {
    this.monitor.beforeRound(round);
    // Room that was made for an urgent job goes to that job, before anything can be reserved in it.
    this.moves.finish(round);
    this.promiser.admit(round);
    this.promiser.admissions.retry(round, 'retry-by-moving');
    this.monitor.onNegotiated(round.arrivals);
    this.execution.applyAnswer(round);
    runPoolQueues(round);
    for (let bound = 0; !this.execution.searching;) {
      if (bound >= ASSIGNED_PER_ROUND) {
        round.wakeAt(round.nowMs);
        break;
      }
      const jobs = this.dueBatch(round);
      if (jobs.length === 0 || !this.dispatch(jobs, round)) break;
      bound += jobs.length;
    }
    this.overdue.protect(round);
    unblockPools(round);
    this.decision.regroupIfDue(round);
  }

  quote(jobs: readonly Job[], view: View): Quote {
    return this.promiser.quote(jobs, view);
  }

  predictMs(job: Job, ranMs?: number): number {
    return this.promiser.predictMs(job, ranMs);
  }

  evidenceFor(job: Job, ranMs?: number): string | undefined {
    return this.promiser.evidenceFor(job, ranMs);
  }

  explain(job: Job): Rationale {
    const batch = this.execution.searching;
    if (batch?.jobs.includes(job)) return { reason: `${batch.reason}; the search is under way` };
    return {
      reason: `its situation is judged when the time slot ends, within ${formatDuration(this.slot.lengthMs)}`,
    };
  }

  onArrival(job: Job, view: View): void {
    this.promiser.onArrival(job, view);
  }

  onEnd(ending: Ending, view: View): void {
    this.promiser.onEnd(ending, view);
    const result = this.monitor.onEnd(ending, view);
    const trial = this.trials.get(ending.job);
    if (!trial) return;
    this.trials.delete(ending.job);
    if (result) trial.results.push(result);
    if (--trial.unfinished === 0 && trial.results.length > 0)
      this.decision.learn({ ...trial.record, outcome: meanStatus(trial.results) });
  }

  onWithheld(): void {
    this.promiser.onWithheld();
  }

  onCapacity(): void {
    this.promiser.onCapacity();
  }

  work(input: Json): Json {
    const request = input as Search | Regrouping;
    return 'points' in request ? regroup(request) : search(request);
  }

  onAnswer(requestId: number, result: Json): void {
    if (this.decision.onAnswer(requestId, result)) return;
    this.execution.onAnswer(result as Solution);
    this.largest.see(result as Solution);
  }

  insight(): Insight {
    return { ...this.choices.insight(), ...this.largest.insight() };
  }

  save(): Json {
    return {
      version: VERSION,
      ...this.decision.save(),
      ...this.monitor.save(),
      promises: this.promiser.save(),
    };
  }

  restore(saved: Json): void {
    const experience = parseExperience(saved);
    this.promiser.restore(experience.promises);
    this.decision.restore(experience);
    this.monitor.restore(experience);
  }

  /** All the waiting jobs once the slot has ended, and until then only the urgent ones. */
  private dueBatch(round: Round): Job[] {
    const { slot, settings } = this;
    const waiting = nextBatch(round, settings.batch);
    if (waiting.length === 0) return waiting;
    const closesMs = slot.closesMs(waiting, round);
    const isOver = round.nowMs >= closesMs || waiting.length === settings.batch;
    const due = isOver ? waiting : waiting.filter((job) => isUrgent(job, round.nowMs, closesMs));
    if (due.length === waiting.length) slot.close(round);
    else round.wakeAt(closesMs);
    return due;
  }

  /** Takes a batch through the three units. Returns whether all its jobs have left the grid's queue. */
  private dispatch(jobs: readonly Job[], round: Round): boolean {
    const features = featuresOf(jobs, round, this.monitor.status, this.settings.means);
    if (this.settings.action === 'learn') this.compareActions(jobs, features, round);
    const { action, reason } = this.decision.choose(features);
    this.choices.add(round.nowMs, action, jobs.length);
    const slotMs = this.slot.lengthMs;
    if (action === 'slow-down') this.slot.lengthen();
    const onPlaced = (placed: readonly Job[], view: View) => {
      const record = { features, action, slotMs, after: systemStatus(view) };
      const trial = { record, results: [], unfinished: placed.length };
      for (const job of placed) this.trials.set(job, trial);
    };
    this.execution.execute({ action, reason, jobs, onPlaced }, round);
    return jobs.every((job) => job.phase !== 'queued');
  }

  private compareActions(jobs: readonly Job[], features: Features, view: View): void {
    this.decision.learnRisks(features, () => this.risk.measure(jobs, view));
    this.risk.remember(jobs);
  }
}

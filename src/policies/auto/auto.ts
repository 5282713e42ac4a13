import type {
  Copied,
  Ending,
  Job,
  Policy,
  Quote,
  Rationale,
  Round,
  View,
} from '../../engine/policy.ts';
import type { Json } from '../../model/json.ts';
import type { Insight } from '../../model/results.ts';
import { formatDuration } from '../../model/units.ts';
import type { PolicyDefinition, Replay, Settings } from '../definition.ts';
import { choice, real } from '../parameters.ts';
import { isAssured } from '../promising/assured-jobs.ts';
import { Promiser } from '../promising/promiser.ts';
import { ChoiceLog } from '../shared/insight.ts';
import { Learner, nameOf, type Choice, type Situation } from './learner.ts';
import { review, Reviews } from './reviews.ts';
import { parseSaved, VERSION } from './saved.ts';
import { StrategyRunner } from './strategy-runner.ts';
import { PACKED, STRATEGIES } from './strategy.ts';
import { WaitLimits } from './wait-limits.ts';

const parameters = {
  learn: choice('Whether to choose strategies by replaying the recent past.', ['off', 'on']),
  fairness: real(
    "The share of a user's earlier unfinished work that counts towards the size of their next job.",
    0.01,
    0,
    1,
  ),
  patience: real(
    "A job is protected once it has waited this multiple of EASY's longest wait.",
    1.3,
  ),
};

export const auto: PolicyDefinition<typeof parameters> = {
  name: 'auto',
  description:
    'The default. Promises deadlines, runs small jobs first, and learns how long jobs take.',
  parameters,
  create: (settings, { replay }) => new Auto(settings, replay),
};

/** The weight of each new job in the share of jobs that have deadlines. */
const DEADLINE_RECENCY = 0.01;
const DEADLINES_MATTER_FROM = 0.2;
const BUSY_BELOW_IDLE = 0.25;

/** What saved experience would choose in each situation. */
export function choicesIn(saved: Json): Choice[] {
  const learner = new Learner();
  learner.restore(parseSaved(saved).learner);
  return [true, false].flatMap((deadlines) =>
    [true, false].map((busy) => learner.choose({ deadlines, busy })),
  );
}

/** Each round: recognise the situation, take the strategy that has done best in it, admit, and start jobs. */
class Auto implements Policy {
  readonly predictMs = (job: Job, ranMs?: number): number => this.promiser.predictMs(job, ranMs);
  readonly prefersCheaper = true;
  readonly allowsSeries = true;
  readonly order: (a: Job, b: Job) => number;
  private readonly learner: Learner;
  private readonly choices = new ChoiceLog(STRATEGIES);
  private readonly waitLimits: WaitLimits;
  private readonly promiser: Promiser;
  private readonly runner: StrategyRunner;
  private readonly reviews: Reviews;
  private deadlineShare = 0;
  private chosen: Choice | undefined;

  /** @param original makes this a copy, which reads what the original has learnt and adds nothing. */
  constructor(
    private readonly settings: Settings<typeof parameters>,
    private readonly replay: Replay,
    original?: Auto,
  ) {
    const { learn, fairness, patience } = settings;
    const predictMs = (job: Job) => this.promiser.guessMs(job);
    const noPast = { patience, longestWaitMs: 0, idleShare: 0, crowding: 0 };
    const waitLimits = (this.waitLimits = new WaitLimits(PACKED, noPast, predictMs));
    const { admissions } = (this.promiser = new Promiser(waitLimits, original?.promiser));
    const explain = (why: string) => this.withStrategy(why);
    this.learner = original?.learner ?? new Learner();
    const learner = learn === 'on' && !original ? this.learner : undefined;
    this.runner = new StrategyRunner({ waitLimits, admissions, predictMs, fairness, explain });
    this.reviews = new Reviews({ waitLimits, learner, predictMs, fairness });
    this.order = this.runner.order.compare;
  }

  evidenceFor(job: Job, ranMs?: number): string | undefined {
    return this.promiser.evidenceFor(job, ranMs);
  }

  copyForForecast(copied: Copied): Policy {
    const copy = new Auto(this.settings, this.replay, this);
    copy.waitLimits.copyFrom(this.waitLimits);
    copy.promiser.copyFrom(this.promiser, copied);
    copy.runner.copyFrom(this.runner, copied);
    copy.reviews.copyFrom(this.reviews, copied);
    copy.deadlineShare = this.deadlineShare;
    copy.chosen = this.chosen;
    return copy;
  }

  onArrival(job: Job, view: View): void {
    this.promiser.onArrival(job, view);
    this.runner.onArrival(job);
    this.reviews.onArrival(job);
    this.deadlineShare +=
      DEADLINE_RECENCY * (Number(job.deadlineMs < Infinity) - this.deadlineShare);
  }

  onEnd(ending: Ending, view: View): void {
    this.reviews.onEnd(ending);
    this.runner.onEnd(ending.job);
    this.promiser.onEnd(ending, view);
  }

  onWithheld(): void {
    this.promiser.onWithheld();
  }

  onCapacity(): void {
    this.promiser.onCapacity();
  }

  decide(round: Round): void {
    this.waitLimits.nowMs = round.nowMs;
    this.promiser.admit(round);
    // The strategy changes only after admission, so that a submission is treated as its quote said.
    const situation = this.situation();
    this.adapt(situation);
    this.choices.add(round.nowMs, this.waitLimits.strategy.name, round.arrivals.length);
    this.runner.dispatch(round);
    this.reviews.requestIfDue(round, situation, this.runner.longWaits.someoneIsOverdue());
  }

  quote(jobs: readonly Job[], view: View): Quote {
    const [first] = jobs;
    return first ? this.promiser.quote(jobs, view, (queued) => this.order(queued, first) > 0) : {};
  }

  explain(job: Job, { nowMs }: View): Rationale {
    const leftMs = this.waitLimits.overdueAtMs(job) - nowMs;
    const protection = isAssured(job)
      ? 'no job may pass it that would put its promise at risk'
      : leftMs > 0
        ? `smaller jobs may pass it for another ${formatDuration(leftMs)}`
        : 'it has waited long enough to be protected';
    const predicted = `it is predicted to run for ${formatDuration(this.predictMs(job))}`;
    return { reason: this.withStrategy(`${predicted}, and ${protection}`) };
  }

  work(input: Json): Json {
    return review(input, this.replay);
  }

  /** Takes in a review. Clearing the situation's name makes the next round choose a strategy again. */
  onAnswer(_requestId: number, result: Json): void {
    this.reviews.onAnswer(result);
    this.waitLimits.longestWaitMs = this.reviews.baseline.valueMs;
    this.waitLimits.crowding = this.reviews.baseline.crowding;
    if (this.settings.learn === 'on') this.chosen &&= { ...this.chosen, situation: '' };
  }

  insight(): Insight {
    return this.choices.insight();
  }

  save(): Json {
    return {
      version: VERSION,
      promiser: this.promiser.save(),
      learner: this.learner.save(),
      longestWaitMs: this.reviews.baseline.longestMs,
      idleShare: this.waitLimits.idle.share,
      crowding: this.waitLimits.crowding,
      deadlineShare: this.deadlineShare,
    };
  }

  restore(json: Json): void {
    const saved = parseSaved(json);
    this.promiser.restore(saved.promiser);
    if (this.settings.learn === 'on') this.learner.restore(saved.learner);
    this.waitLimits.longestWaitMs = this.reviews.baseline.longestMs = saved.longestWaitMs;
    this.waitLimits.crowding = this.reviews.baseline.crowding = saved.crowding;
    this.waitLimits.idle.share = saved.idleShare;
    this.deadlineShare = saved.deadlineShare;
  }

  /** Adds the strategy, and the evidence for it if it is learnt. */
  private withStrategy(reason: string): string {
    if (!this.chosen) return reason;
    const { strategy, account } = this.chosen;
    const fixed = `the order is ${strategy.description}`;
    return `${reason}; ${this.settings.learn === 'on' ? account : fixed}`;
  }

  private situation(): Situation {
    return {
      deadlines: this.deadlineShare >= DEADLINES_MATTER_FROM,
      busy: this.waitLimits.idle.share < BUSY_BELOW_IDLE,
    };
  }

  /** Chooses again when the situation has changed, or there is new evidence. */
  private adapt(situation: Situation): void {
    const name = nameOf(situation);
    if (this.chosen?.situation === name) return;
    this.chosen = this.learner.choose(situation);
    this.waitLimits.strategy = this.chosen.strategy;
  }
}

import { mean, sampleStandardDeviation } from 'simple-statistics';
import { leastBy } from '../../methods/least.ts';
import { studentT95 } from '../../methods/student-t.ts';
import type { Json } from '../../model/json.ts';
import { plural } from '../../model/words.ts';
import { PACKED, ROOMY, STRATEGIES, type Strategy } from './strategy.ts';

/** Trials kept for each situation. Older ones are forgotten, since workloads drift. */
const MOST_TRIALS = 12;
const LEAST_TRIALS = 3;
/** The least share of the default's cost that a strategy must save. A short replay hides some costs. */
const LEAST_SAVING = 0.05;

export interface Situation {
  readonly deadlines: boolean;
  readonly busy: boolean;
}

export interface Choice {
  readonly situation: string;
  readonly strategy: Strategy;
  readonly why: string;
  /** The situation, the strategy and the evidence, for `explain`. */
  readonly account: string;
}

/** What one replay of the past cost under each strategy, by name. */
type Costs = Readonly<Record<string, number>>;

export function nameOf({ deadlines, busy }: Situation): string {
  return `${deadlines ? 'many' : 'few'} deadlines, ${busy ? 'little' : 'much'} idle time seen`;
}

/**
 * Keeps, for each situation, what every strategy cost in recent replays. One replay is noisy, so a strategy
 * replaces the situation's default only when its lead is statistically significant.
 */
export class Learner {
  private trials = new Map<string, readonly Costs[]>();

  learn(situation: Situation, costs: Costs): void {
    const earlier = this.trials.get(nameOf(situation)) ?? [];
    this.trials.set(nameOf(situation), [...earlier, costs].slice(-MOST_TRIALS));
  }

  choose(situation: Situation): Choice {
    const usual = situation.deadlines ? ROOMY : PACKED;
    const trials = this.trials.get(nameOf(situation)) ?? [];
    const winners = STRATEGIES.map((strategy) => ({
      strategy,
      saving: clearSaving(strategy, usual, trials),
    })).filter(({ saving }) => saving >= LEAST_SAVING);
    const { strategy = usual, saving = 0 } = leastBy(winners, (winner) => [-winner.saving]) ?? {};
    const replays = `${plural(trials.length, 'replay')} of the recent past`;
    const why =
      strategy !== usual
        ? `it beat ${usual.name} by ${Math.round(100 * saving)}% in ${replays}`
        : trials.length < LEAST_TRIALS
          ? 'it is the default there, until there is more past to replay'
          : `nothing clearly beat it in ${replays}`;
    return {
      situation: nameOf(situation),
      strategy,
      why,
      account: `where the situation is "${nameOf(situation)}", the strategy is ${strategy.name} (${strategy.description}), because ${why}`,
    };
  }

  save(): Json {
    return [...this.trials];
  }

  restore(saved: Json): void {
    this.trials = new Map(saved as [string, Costs[]][]);
  }
}

/** The share of the default's cost that the rival saves, or 0 unless a paired t-test bears it out. */
function clearSaving(rival: Strategy, usual: Strategy, trials: readonly Costs[]): number {
  const logRatios = trials
    .map((costs) => Math.log((costs[rival.name] ?? NaN) / (costs[usual.name] ?? NaN)))
    .filter(Number.isFinite);
  const { length } = logRatios;
  if (length < LEAST_TRIALS) return 0;
  const margin = (studentT95(length - 1) * sampleStandardDeviation(logRatios)) / Math.sqrt(length);
  return mean(logRatios) + margin < 0 ? 1 - Math.exp(mean(logRatios)) : 0;
}

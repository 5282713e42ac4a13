import { leastBy } from '../../methods/least.ts';
import type { Json } from '../../model/json.ts';
import { plural } from '../../model/words.ts';
import { PACKED, ROOMY, STRATEGIES, type Strategy } from './strategy.ts';

/** How much of the evidence survives each new trial in the same situation. */
const RETENTION = 0.9;
/** Trials are noisy, so a strategy must beat the situation's default by this much, over so many. */
const MARGIN = 0.08;
const LEAST_TRIALS = 2;

export interface Situation {
  readonly deadlines: boolean;
  readonly busy: boolean;
}

export interface Choice {
  readonly strategy: Strategy;
  /** The situation, the strategy and the evidence, for `explain`. */
  readonly account: string;
}

type Evidence = { trials: number; costs: Record<string, number> };

export function nameOf({ deadlines, busy }: Situation): string {
  return `${busy ? 'busy' : 'quiet'}, ${deadlines ? 'with' : 'without'} deadlines`;
}

/** Keeps, for each situation, what every strategy would have cost in it, and picks the cheapest. */
export class Learner {
  private evidence = new Map<string, Evidence>();

  learn(situation: Situation, costs: Readonly<Record<string, number>>): void {
    const before = this.evidence.get(nameOf(situation));
    const sums = Object.entries(costs).map(([name, cost]): [string, number] => [
      name,
      cost + RETENTION * (before?.costs[name] ?? cost),
    ]);
    this.evidence.set(nameOf(situation), {
      trials: (before?.trials ?? 0) + 1,
      costs: Object.fromEntries(sums),
    });
  }

  choose(situation: Situation): Choice {
    const usual = situation.deadlines ? ROOMY : PACKED;
    const { trials = 0, costs = {} } = this.evidence.get(nameOf(situation)) ?? {};
    const costOf = ({ name }: Strategy) => costs[name] ?? Infinity;
    const best = leastBy(STRATEGIES, (strategy) => [costOf(strategy)])!;
    const saving = 1 - costOf(best) / costOf(usual);
    const convinced = trials >= LEAST_TRIALS && saving > MARGIN;
    const strategy = convinced ? best : usual;
    const why = convinced
      ? `it beat ${usual.name} by ${Math.round(100 * saving)}% in ${plural(trials, 'replay')} of the recent past`
      : trials < LEAST_TRIALS
        ? 'it is the default there, until there is more past to replay'
        : `nothing clearly beat it in ${plural(trials, 'replay')} of the recent past`;
    return {
      strategy,
      account: `the situation is "${nameOf(situation)}", and the strategy is ${strategy.name} (${strategy.description}), because ${why}`,
    };
  }

  save(): Json {
    return [...this.evidence];
  }

  restore(saved: Json): void {
    this.evidence = new Map(saved as [string, Evidence][]);
  }
}

import type { Lesson } from '../api/dashboard.ts';
import type { Json } from '../model/json.ts';
import { plural } from '../model/words.ts';
import { auto, choicesIn } from '../policies/auto/auto.ts';
import { ACTION_NAMES } from '../policies/sla-learn/actions.ts';
import { slaLearn } from '../policies/sla-learn/sla-learn.ts';
import { summarise } from '../policies/sla-learn/summary.ts';

/** For each policy that learns, what its saved state would choose in each situation, and why. */
export const LESSON_READERS = new Map<string, (saved: Json) => Lesson[]>([
  [
    auto.name,
    (saved) =>
      choicesIn(saved).map(({ situation, strategy, why }) => ({
        situation,
        choice: `${strategy.name}: ${strategy.description}`,
        evidence: why,
      })),
  ],
  [
    slaLearn.name,
    (saved) =>
      summarise(saved).situations.map(
        ({ description, action, trials, reward, proven, ruledOut }) => ({
          situation: description,
          choice: ACTION_NAMES[action],
          evidence:
            proven && reward !== undefined
              ? `it has the best reward${among(ruledOut)}, ${reward.toFixed(2)}, after ${plural(trials, 'trial')}`
              : `it is the first guess${among(ruledOut)}, after ${plural(trials, 'trial')}`,
        }),
      ),
  ],
]);

function among(ruledOut: readonly unknown[]): string {
  return ruledOut.length > 0 ? ' among those that put fewest deadlines at risk' : '';
}

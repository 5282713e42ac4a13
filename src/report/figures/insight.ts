/** The charts of a policy's choices and searches. */
import type { ChoiceHistory, Convergence, Insight } from '../../model/results.ts';
import { plural } from '../../model/words.ts';
import { choicesChart } from '../charts/choices.ts';
import { convergenceChart } from '../charts/curves.ts';
import { formatShare } from '../charts/format.ts';
import type { Figure } from '../figure.ts';

const LEAST_GAIN = 0.001;

export function insightFigures(
  policy: string,
  { choices, search }: Insight,
): (Figure | undefined)[] {
  return [choices && choicesFigure(policy, choices), search && searchFigure(policy, search)];
}

/** A learner that has seen one moment has no history. */
export function choicesFigure(policy: string, history: ChoiceHistory): Figure | undefined {
  if (history.jobs.length < 2) return undefined;
  const chosen = history.options.filter((_, option) => history.jobs.some((span) => span[option]));
  const gaps = 'A gap is a time when no job came.';
  return {
    title: `The learner's choices: ${policy}`,
    caption:
      chosen.length === 1
        ? `It kept to one choice throughout. ${gaps}`
        : `Each strip is a choice, and its height is the share of that time's jobs that met it. ${gaps}`,
    chart: (size) => choicesChart(history, 'elapsed', size),
    wide: true,
  };
}

/** A flat line would say less than a sentence. */
export function searchFigure(policy: string, search: Convergence): Figure {
  const title = `The search's convergence: ${policy}`;
  const batch = `the largest batch (${plural(search.jobs, 'job')})`;
  const gain = 1 - Math.min(...search.curves.map(({ points }) => points.at(-1)![1]));
  if (gain < LEAST_GAIN)
    return {
      title,
      caption: `In ${batch} it gained under ${formatShare(LEAST_GAIN)} on its start.`,
    };
  return {
    title,
    caption: `The best cost so far as a share of the first, in ${batch}.`,
    chart: (size) => convergenceChart(search, size),
  };
}

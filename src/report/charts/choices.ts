import type { ChoiceHistory } from '../../model/results.ts';
import { total } from '../../model/total.ts';
import type { Chart, Period, Size } from './chart.ts';
import { formatShare } from './format.ts';
import { seriesChart } from './series.ts';
import { COLOUR } from './theme.ts';

/** A strip for each option that the learner ever chose, with its share of the jobs at each time. */
export function choicesChart(history: ChoiceHistory, clock: Period['clock'], size: Size): Chart {
  const { options, fromMs, stepMs, jobs } = history;
  const allJobs = jobs.map(total);
  const rows = options.flatMap(({ name, description }, option) => {
    const counts = jobs.map((span) => span[option]!);
    if (total(counts) === 0) return [];
    return {
      name: `${name}, ${formatShare(total(counts) / total(allJobs))} of jobs${description === name ? '' : `: ${description}`}`,
      values: counts.map((count, span) => count && count / allJobs[span]!),
    };
  });
  const period = { fromMs, toMs: fromMs + jobs.length * stepMs, clock };
  return seriesChart({ period, stepMs, unit: 'share', rows, colour: COLOUR.good, strip: 36 }, size);
}

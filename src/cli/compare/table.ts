import { formatSeconds } from '../../model/units.ts';
import { figure, print } from '../output.ts';
import { printTable } from '../table.ts';
import type { Estimate, Measure, Standing } from './ranking.ts';

const COLUMNS: Readonly<Record<Measure, { title: string; format: (value: number) => string }>> = {
  missed: { title: 'deadlines missed', format: figure },
  slowdown: { title: 'bounded slowdown', format: figure },
  'mean-wait': { title: 'mean wait', format: formatSeconds },
  'max-wait': { title: 'longest wait', format: formatSeconds },
  makespan: { title: 'makespan', format: formatSeconds },
  cost: { title: 'cost', format: figure },
};

export function printStandings(standings: readonly Standing[], by: Measure): void {
  const { deadlines } = standings[0]!.runs[0]!;
  const shown = (Object.keys(COLUMNS) as Measure[]).filter(
    (measure) =>
      measure === by ||
      (measure === 'missed'
        ? deadlines.total > 0
        : measure !== 'cost' || standings.some(({ measures }) => measures.cost.mean > 0)),
  );
  const cell = (measure: Measure, { mean, margin }: Estimate) => {
    const { format } = COLUMNS[measure];
    return margin === null ? format(mean) : `${format(mean)} ± ${format(margin)}`;
  };
  printTable([
    ['RANK', 'POLICY', ...shown.map((measure) => COLUMNS[measure].title.toUpperCase())],
    ...standings.map(({ rank, policy, measures }) => [
      rank,
      policy,
      ...shown.map((measure) => cell(measure, measures[measure])),
    ]),
  ]);
  const seeds = Math.max(...standings.map(({ runs }) => runs.length));
  const intervals =
    seeds > 1
      ? ` ± gives the 95% confidence interval over ${seeds} seeds, for policies that draw at random.`
      : '';
  print(`\nRanked by ${COLUMNS[by].title}.${intervals}`);
}

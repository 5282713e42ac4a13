import { formatSeconds } from '../../model/units.ts';
import { figure, print } from '../output.ts';
import { printTable } from '../table.ts';
import { estimate, type Estimate, type Measure, type Standing } from './ranking.ts';

const COLUMNS: Readonly<Record<Measure, { title: string; format: (value: number) => string }>> = {
  missed: { title: 'deadlines missed', format: figure },
  slowdown: { title: 'bounded slowdown', format: figure },
  'mean-wait': { title: 'mean wait', format: formatSeconds },
  'max-wait': { title: 'longest wait', format: formatSeconds },
  makespan: { title: 'makespan', format: formatSeconds },
  cost: { title: 'cost', format: figure },
};

export function printStandings(standings: readonly Standing[], by: Measure): void {
  const { deadlines, failures } = standings[0]!.runs[0]!;
  const shown = (Object.keys(COLUMNS) as Measure[]).filter(
    (measure) =>
      measure === by ||
      (measure === 'missed'
        ? deadlines.total > 0
        : measure !== 'cost' || standings.some(({ measures }) => measures.cost.mean > 0)),
  );
  const counts = failures ? (['requeued', 'lost'] as const) : [];
  const cell = (format: (value: number) => string, { mean, margin }: Estimate) =>
    margin === null ? format(mean) : `${format(mean)} ± ${format(margin)}`;
  const titles = [...shown.map((measure) => COLUMNS[measure].title), ...counts];
  printTable([
    ['RANK', 'POLICY', ...titles.map((title) => title.toUpperCase())],
    ...standings.map(({ rank, policy, measures, runs }) => [
      rank,
      policy,
      ...shown.map((measure) => cell(COLUMNS[measure].format, measures[measure])),
      ...counts.map((count) => cell(figure, estimate(runs.map((run) => run.failures![count])))),
    ]),
  ]);
  const seeds = Math.max(...standings.map(({ runs }) => runs.length));
  const intervals =
    seeds > 1
      ? ` ± gives the 95% confidence interval over ${seeds} seeds${failures ? '' : ', for policies that draw at random'}.`
      : '';
  print(`\nRanked by ${COLUMNS[by].title}.${intervals}`);
}

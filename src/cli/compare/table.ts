import type { Recorded } from '../../model/results.ts';
import { distanceFromRecord, recordedCell } from '../../report/recorded.ts';
import {
  formatEstimate,
  formatOf,
  howRanked,
  measuresShown,
  TITLES,
  type Measure,
  type Standing,
} from '../../report/standings.ts';
import { figure, print } from '../output/print.ts';
import { printTable } from '../output/table.ts';
import { estimate } from './ranking.ts';

export function printStandings(
  standings: readonly Standing[],
  by: Measure,
  recorded?: Recorded,
): void {
  const shown = measuresShown(standings, by);
  const counts = standings[0]!.runs[0]!.failures ? (['requeued', 'lost'] as const) : [];
  const titles = [...shown.map((measure) => TITLES[measure]), ...counts];
  printTable([
    ['RANK', 'POLICY', ...titles.map((title) => title.toUpperCase())],
    ...standings.map(({ rank, policy, measures, runs }) => [
      rank,
      policy,
      ...shown.map((measure) => formatEstimate(measures[measure], formatOf(measure, figure))),
      ...counts.map((count) =>
        formatEstimate(estimate(runs.map((run) => run.failures![count])), figure),
      ),
    ]),
    ...(recorded
      ? [[null, 'recorded', ...shown.map((measure) => recordedCell(recorded, measure, figure))]]
      : []),
  ]);
  print(`\n${howRanked(standings, by)}`);
  if (recorded) print(distanceFromRecord(recorded));
}

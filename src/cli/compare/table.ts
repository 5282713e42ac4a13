import type { Recorded } from '../../model/results.ts';
import { distanceFromRecord, recordedCell } from '../../report/recorded.ts';
import {
  formatEstimate,
  formatOf,
  howRanked,
  measuresShown,
  TITLES,
  type Measure,
  type RankedPolicy,
} from '../../report/ranking.ts';
import { figure, print } from '../output/print.ts';
import { printTable } from '../output/table.ts';
import { estimate } from './ranking.ts';

export function printRanking(
  ranked: readonly RankedPolicy[],
  by: Measure,
  recorded?: Recorded,
): void {
  const shown = measuresShown(ranked, by);
  const counts = ranked[0]!.runs[0]!.failures ? (['requeued', 'lost'] as const) : [];
  const titles = [...shown.map((measure) => TITLES[measure]), ...counts];
  printTable([
    ['RANK', 'POLICY', ...titles.map((title) => title.toUpperCase())],
    ...ranked.map(({ rank, policy, measures, runs }) => [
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
  print(`\n${howRanked(ranked, by)}`);
  if (recorded) print(distanceFromRecord(recorded));
}

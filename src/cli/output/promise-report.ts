/** The lines of a summary that say how promises and predictions fared. */
import type {
  Errors,
  PredictionMetrics,
  PromiseCount,
  PromiseMetrics,
} from '../../model/results.ts';
import { formatSeconds } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { figure, percent, print } from './print.ts';
import { printTable } from './table.ts';

type Field = readonly [string, string];

export function promiseFields({ made, share, firm, likely }: PromiseMetrics): Field[] {
  if (made === 0) return [];
  const kept = (label: string, count: PromiseCount): Field[] =>
    count.made === 0
      ? []
      : [
          [
            label,
            `${figure(count.kept)} of ${figure(count.made)} (${percent(count.kept / count.made)})`,
          ],
        ];
  return [
    ['Promised at submission', `${figure(made)} (${percent(share)} of deadlines)`],
    ...kept('Firm promises kept', firm),
    ...kept('Likely promises kept', likely),
  ];
}

export function predictionFields(prediction: PredictionMetrics | undefined): Field[] {
  if (!prediction) return [];
  const { runTime, start } = prediction;
  const sample = `measured on ${figure(start.measured)} of ${plural(start.waited, 'job')} that waited`;
  return [
    [
      'Run time error',
      `${errorText(runTime.error)} (the limit's: ${errorText(runTime.limitError)})`,
    ],
    [
      'Start time error',
      start.waited === 0 ? 'no job waited' : `${errorText(start.error)} (${sample})`,
    ],
  ];
}

export function printCalibration({ calibration, brierScore }: PromiseMetrics): void {
  if (brierScore === null) return;
  print('');
  printTable([
    ['LIKELY PROMISES', 'MADE', 'STATED', 'KEPT'],
    ...calibration.map((bin) => [
      `${figure(100 * bin.from)}-${figure(100 * bin.to)}%`,
      figure(bin.made),
      percent(bin.meanProbability),
      percent(bin.shareKept),
    ]),
  ]);
  print(`Brier score ${figure(brierScore)} (0 is perfect)`);
}

function errorText(errors: Errors | null): string {
  if (!errors) return 'unknown';
  return `mean ${formatSeconds(errors.mean)}, median ${formatSeconds(errors.median)}`;
}

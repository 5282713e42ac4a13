/** The part of a quote that says how long each foreign queue would make the job wait. */
import type { QueueWait } from '../../api/schemas.ts';
import { FIRST_TASK_TEXT, waitBasisText, waitText } from '../../api/wait-text.ts';
import { formatSeconds } from '../../model/units.ts';
import { print, printable } from '../output/print.ts';
import { printTable } from '../output/table.ts';

export function printWaits(waits: readonly QueueWait[], isArray: boolean): void {
  print('');
  printTable([
    ['QUEUE', 'USUAL WAIT', '95% WITHIN', 'BASED ON'],
    ...waits.map((wait) => [
      `${wait.site}/${wait.pool}`,
      waitText(wait.usualSeconds),
      waitText(wait.boundSeconds),
      waitBasisText(wait),
    ]),
  ]);
  if (isArray) print(FIRST_TASK_TEXT);
  for (const { site, pool, sooner } of waits)
    for (const { changes, usualSeconds } of sooner) {
      const advice = `with ${flagsOf(changes)} it would usually wait ${waitText(usualSeconds)}`;
      print(printable(`At ${site}/${pool}, ${advice}.`));
    }
}

function flagsOf({ limitSeconds, cpus }: QueueWait['sooner'][number]['changes']): string {
  return [
    limitSeconds !== undefined && `--time ${formatSeconds(limitSeconds).replace(' ', '')}`,
    cpus !== undefined && `--cpus ${cpus}`,
  ]
    .filter(Boolean)
    .join(' ');
}

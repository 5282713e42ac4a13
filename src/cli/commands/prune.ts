import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { badInput } from '../../model/errors.ts';
import { formatSize, parseDuration, SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { flag, withExample } from '../flags/readers.ts';
import { print, printJson } from '../output/print.ts';

interface Flags {
  readonly olderThan: number;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description('forget jobs that ended long ago, and delete their logs')
    .requiredOption('--older-than <duration>', 'how long ago', flag(parseAge))
    .option('--dry-run', 'count, and remove nothing')
    .option('--json', 'print the counts as JSON')
    .action(run);
  withExample(command, 'prune --older-than 30d');
}

/** A duration that must have a unit. Someone who meant days, and got seconds, would lose their history. */
function parseAge(text: string): number {
  if (Number(text) > 0) throw badInput(`give a unit, as in ${text}d`);
  return parseDuration(text);
}

async function run({ olderThan, dryRun, json }: Flags): Promise<void> {
  const answer = await new Client().prune({ olderThanSeconds: olderThan / SECOND_MS, dryRun });
  const what = `${plural(answer.jobs, 'job')} and ${formatSize(answer.logBytes)} of logs`;
  if (json) printJson(answer);
  else print(`${dryRun ? 'Would remove' : 'Removed'} ${what}.`);
}

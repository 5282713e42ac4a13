import type { Command } from 'commander';
import { badInput } from '../../model/errors.ts';
import { parseDuration, parseNumber } from '../../model/units.ts';
import { checkFailures, type Failures } from '../../simulator/failures.ts';
import { flag } from './readers.ts';

export interface FailureFlags {
  readonly outages?: Failures['outages'];
  /** From 0 to 1. */
  readonly stalls?: number;
  readonly requeue: boolean;
}

export function withFailureFlags(command: Command): Command {
  return command
    .option(
      '--outages <up/down>',
      'take each pool down at random, with these mean times up and down, such as 30d/4h',
      flag(parseOutages),
    )
    .option('--stalls <percent>', 'make this share of attempts hang', flag(parseStalls))
    .option('--no-requeue', 'count a job that an outage or a stall hits as lost at once');
}

export function failuresOf({ outages, stalls, requeue }: FailureFlags): Failures | undefined {
  if (outages || stalls !== undefined) return { outages, stallShare: stalls, requeue };
  if (!requeue) throw badInput('--no-requeue needs --outages or --stalls');
  return undefined;
}

function parseOutages(text: string): Failures['outages'] {
  const [up, down, ...rest] = text.split('/');
  if (!up || !down || rest.length > 0)
    throw badInput('give the mean time up and the mean time down, like 30d/4h');
  const outages = { meanUpMs: parseDuration(up), meanDownMs: parseDuration(down) };
  checkFailures({ outages });
  return outages;
}

function parseStalls(text: string): number {
  const percent = parseNumber(text.replace(/%$/, ''));
  if (percent < 0 || percent > 100) throw badInput('it must be from 0 to 100');
  return percent / 100;
}

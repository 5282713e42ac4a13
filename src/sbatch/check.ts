import { parseConstraint } from '../model/constraint.ts';
import { at, badInput } from '../model/errors.ts';
import { parseInstant } from './instant.ts';
import { roleOf, type Mention } from './options.ts';
import * as values from './values.ts';

const COUNTS =
  `cpus-per-gpu cpus-per-task mincpus ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node
  ntasks-per-socket`.split(/\s+/);

const GRAMMARS: [readonly string[], (text: string) => unknown][] = [
  [COUNTS, values.parseCount],
  [['mem', 'mem-per-cpu', 'mem-per-gpu', 'tmp'], values.parseMebibytes],
  [['time', 'time-min'], values.parseLimitMs],
  [['gpus', 'gpus-per-node', 'gpus-per-socket', 'gpus-per-task'], values.parseGpuList],
  [['gres', 'tres-per-task'], values.parseResourceList],
  [['begin', 'deadline'], (text) => parseInstant(text, 0)],
  [['nodes'], values.parseNodeRange],
  [['array'], (text) => text && values.parseArrayText(text)],
  [['signal'], values.parseWarning],
  [['open-mode'], values.parseAppends],
  [['constraint'], (text) => text && parseConstraint(text)],
  [['exclusive'], parseSharing],
];

const WHY_REFUSED = new Map([
  ['hold', 'a job cannot be held; submit it when it is to run'],
  ['test-only', 'use "gridlark quote" to ask without submitting'],
  ['uid', 'a job cannot choose its user'],
  ['gid', 'a job cannot choose its group'],
]);

/** Throws for an option that `sbatch` would refuse by itself, or that Gridlark cannot honour. */
export function checkMention({ name, value, text }: Mention): void {
  at(text, () => {
    if (roleOf(name) === 'refused')
      throw badInput(WHY_REFUSED.get(name) ?? 'it has no meaning in a script');
    if (value !== true) GRAMMARS.find(([names]) => names.includes(name))?.[1](value);
  });
}

function parseSharing(text: string): void {
  if (!/^(user|mcs|topo)$/i.test(text)) throw badInput('it takes no value, or user, mcs or topo');
}

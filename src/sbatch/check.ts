import { parseConstraint } from '../model/constraint.ts';
import { at, badInput } from '../model/errors.ts';
import { allocationOf, MEMORY_OPTIONS, read } from './allocation.ts';
import { parseInstant } from './instant.ts';
import { roleOf, type Mention, type SbatchOptions } from './options.ts';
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

const EXCLUSIVE_SETS = [
  MEMORY_OPTIONS,
  ['cpus-per-task', 'cpus-per-gpu'],
  ['exclusive', 'oversubscribe'],
  ...['ntasks-per-node', 'gpus-per-task', 'gpus-per-socket', 'tres-per-task'].map((name) => [
    'ntasks-per-gpu',
    name,
  ]),
];

const WHY_REFUSED = new Map([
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

/** Throws for options that contradict each other. */
export function checkAllocation(options: SbatchOptions): void {
  const has = (...names: string[]) => names.some((name) => name in options);
  for (const names of EXCLUSIVE_SETS) {
    const given = names.filter((name) => has(name)).map((name) => `--${name}`);
    if (given.length > 1) throw badInput(`Slurm does not take ${given.join(' together with ')}`);
  }
  const { nodes, tasks, gpus } = allocationOf(options);
  const perTask = read(options, 'tres-per-task', values.parseResourceList);
  const mostNodes = read(options, 'nodes', values.parseNodeRange)?.most;
  const gpusInAll = read(options, 'gpus', values.parseGpuList)?.count || Infinity;
  if (perTask?.cpus && has('cpus-per-task', 'cpus-per-gpu'))
    throw badInput('--tres-per-task names CPUs, and so does another option');
  if (gpus === 0 && has('cpus-per-gpu', 'mem-per-gpu'))
    throw badInput('it asks for CPUs or memory for each GPU, and for no GPU');
  if (gpus > 0 && (perTask?.gpus ?? has('gpus-per-task')) && !tasks && !mostNodes)
    throw badInput('it asks for GPUs for each task, so it needs --ntasks or --gpus too');
  if (mostNodes && nodes > mostNodes)
    throw badInput(`its tasks or GPUs need ${nodes} nodes, and --nodes allows ${mostNodes}`);
  if (gpusInAll < nodes)
    throw badInput(
      `it asks for ${nodes} nodes and for fewer GPUs, but Slurm gives each node at least one`,
    );
}

function parseSharing(text: string): void {
  if (!/^(user|mcs|topo)$/i.test(text)) throw badInput('it takes no value, or user, mcs or topo');
}

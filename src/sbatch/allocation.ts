/** Slurm's arithmetic: the tasks, nodes, CPUs, GPUs and memory that a set of options comes to. */
import { at } from '../model/errors.ts';
import type { Stated } from '../model/grants.ts';
import type { Layout } from '../model/job.ts';
import { MEBIBYTE } from '../model/units.ts';
import { valueOf, type SbatchOptions } from './options.ts';
import {
  countHosts,
  parseCount,
  parseGpuList,
  parseMebibytes,
  parseNodeRange,
  parseResourceList,
} from './values.ts';

/** The totals are for the least number of nodes. */
export interface Allocation {
  readonly nodes: number;
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly gpuTypes: readonly string[];
  readonly layout: Layout;
  /** Set where the options state it, or imply it. Slurm sets `SLURM_NTASKS` only then. */
  readonly tasks: number | undefined;
  readonly cpusPerTask: number | undefined;
  /** Whether it is given every CPU and GPU of its nodes. */
  readonly takesAll: boolean;
}

export const MEMORY_OPTIONS = ['mem', 'mem-per-cpu', 'mem-per-gpu'];

/** Reads an option, and names it in any error. */
export function read<T>(options: SbatchOptions, name: string, parse: (text: string) => T) {
  const text = options[name];
  return typeof text === 'string' ? at(`--${name}=${text}`, () => parse(text)) : undefined;
}

/** It gives an answer for any options whose values can be read. `checkAllocation` says whether they agree. */
export function allocationOf(options: SbatchOptions): Allocation {
  const count = (name: string) => read(options, name, parseCount);
  const { nodes, mostNodes, tasks, gpus, gpuTypes, hasGpusPerNode } = tasksAndGpus(options);

  const cpusInTres = read(options, 'tres-per-task', parseResourceList)?.cpus;
  const cpusPerTask = count('cpus-per-task') ?? cpusInTres;
  const placedTasks = 'overcommit' in options ? nodes : (tasks ?? nodes);
  const cpus = Math.max(
    placedTasks * (cpusPerTask ?? 1),
    gpus * (count('cpus-per-gpu') ?? 0),
    tasks ? 0 : nodes * (count('mincpus') ?? 0),
  );

  const [perNode, perCpu, perGpu] = MEMORY_OPTIONS.map((name) =>
    read(options, name, parseMebibytes),
  );
  const mebibytes = (perNode ?? 0) * nodes + (perCpu ?? 0) * cpus + (perGpu ?? 0) * gpus;
  const takesAll = options.exclusive === true || 'core-spec' in options || 'thread-spec' in options;
  const constraint = valueOf(options, 'constraint');
  const perNodeResources = [
    ...(perNode || (perGpu && hasGpusPerNode) ? ['memoryBytes' as const] : []),
    ...(hasGpusPerNode ? ['gpus' as const] : []),
  ];
  const layout: Layout = {
    tasks: placedTasks,
    // To find the GPUs of --gpus, Slurm takes more nodes than there are tasks.
    mostNodes:
      read(options, 'gpus', parseGpuList)?.count && !('gpus-per-task' in options)
        ? mostNodes
        : Math.min(mostNodes, placedTasks),
    mostTasksPerNode: count('ntasks-per-node'),
    perNode: perNodeResources.length > 0 ? perNodeResources : undefined,
    // A size of 0 is all of a node's memory, which leaves none for another job.
    exclusive: takesAll || perNode === 0 || perCpu === 0 || undefined,
    constraint,
    stated: {
      memory:
        perNode === 0 || perCpu === 0
          ? 'all'
          : (['node', 'cpu', 'gpu'] as const)[[perNode, perCpu, perGpu].findIndex(Boolean)],
      cpus: cpusPerTask !== undefined || 'cpus-per-gpu' in options || undefined,
      ...coreUseOf((name) => valueOf(options, name)),
      partitions: valueOf(options, 'partition')?.split(','),
    },
  };
  const memoryBytes = mebibytes * MEBIBYTE;
  return { nodes, cpus, memoryBytes, gpus, gpuTypes, layout, tasks, cpusPerTask, takesAll };
}

/** Slurm's own number for no limit. */
const ANY_TASKS_PER_CORE = 0xffff;

/** How many of a core's threads a job uses, and how many of its tasks share a core. */
export function coreUseOf(
  option: (name: string) => string | undefined,
): Pick<Stated, 'threadsPerCore' | 'tasksPerCore'> {
  const count = (text = '') => parseInt(text) || undefined;
  const threadsPerCore = count(
    option('threads-per-core') ?? option('extra-node-info')?.split(':')[2],
  );
  const tasksPerCore = count(option('ntasks-per-core'));
  if (threadsPerCore ?? tasksPerCore) return { threadsPerCore, tasksPerCore };
  const hint = option('hint') ?? '';
  if (/nomultithread|compute_bound|memory_bound/.test(hint)) return { threadsPerCore: 1 };
  return hint.includes('multithread') ? { tasksPerCore: ANY_TASKS_PER_CORE } : {};
}

/** Whether Slurm may give the job more nodes than its least, and with them more CPUs. */
export function mayGrow(options: SbatchOptions): boolean {
  const { nodes, takesAll } = allocationOf(options);
  const most = read(options, 'nodes', parseNodeRange)?.most ?? nodes;
  return most > nodes && (takesAll || !('ntasks' in options));
}

/** Any of tasks, nodes and GPUs may follow from the others. */
function tasksAndGpus(options: SbatchOptions) {
  const count = (name: string) => read(options, name, parseCount);
  const gpusIn = (name: string) => {
    const request = /^(gres|tres)/.test(name)
      ? read(options, name, parseResourceList)?.gpus
      : read(options, name, parseGpuList);
    return request?.count ? request : undefined;
  };
  const inAll = gpusIn('gpus');
  const perNode = gpusIn('gres') ?? gpusIn('gpus-per-node');
  const perTask = gpusIn('gpus-per-task') ?? gpusIn('tres-per-task');
  const perSocket = gpusIn('gpus-per-socket');
  const [tasksPerNode, tasksPerGpu] = [count('ntasks-per-node'), count('ntasks-per-gpu')];
  const range = read(options, 'nodes', parseNodeRange);
  const listed = valueOf(options, 'nodelist')?.includes('/')
    ? 1
    : read(options, 'nodelist', countHosts);
  const quotient = (whole?: number, part?: number) =>
    whole && part ? Math.ceil(whole / part) : undefined;

  let tasks = count('ntasks') ?? quotient(inAll?.count, perTask?.count);
  const implied = Math.max(
    quotient(tasks, tasksPerNode) ?? 1,
    quotient(inAll?.count, perNode?.count) ?? 1,
  );
  // No node is given to a job without a task to put on it.
  const nodes = Math.min(Math.max(range?.least ?? listed ?? 1, implied), tasks ?? Infinity);
  if (tasksPerNode) tasks ??= tasksPerNode * nodes;
  const parts = ['sockets-per-node', 'cores-per-socket', 'threads-per-core'].flatMap((name) =>
    /^\d+$/.test(String(options[name])) ? count(name)! : [],
  );
  if (range && range.least === range.most && parts.length > 0)
    tasks ??= parts.reduce((product, each) => product * each, nodes);

  const asked = Math.max(
    inAll?.count ?? 0,
    (perNode?.count ?? 0) * nodes,
    (perTask?.count ?? 0) * (tasks ?? nodes),
    (perSocket?.count ?? 0) * nodes,
  );
  const gpus = asked || (quotient(tasks, tasksPerGpu) ?? 0);
  if (tasksPerGpu && gpus > 0) tasks ??= gpus * tasksPerGpu;
  const types = [inAll, perNode, perTask, perSocket].flatMap((each) => each?.types ?? []);
  return {
    nodes,
    mostNodes: Math.max(nodes, Math.min(range?.most ?? Infinity, inAll?.count ?? Infinity)),
    tasks,
    gpus,
    gpuTypes: [...new Set(types)],
    hasGpusPerNode: Boolean(perNode ?? perSocket),
  };
}

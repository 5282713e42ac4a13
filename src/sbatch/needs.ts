/** From a script's options to what its job needs, and back again once flags have changed that. */
import { formatGpus } from '../model/gpus.ts';
import type { JobSpec, SlurmPlace } from '../model/job.ts';
import { MEBIBYTE } from '../model/units.ts';
import { allocationOf, MEMORY_OPTIONS, read } from './allocation.ts';
import { checkAllocation } from './check.ts';
import { roleOf, valueOf, without, type SbatchOptions } from './options.ts';
import { parseResourceList } from './values.ts';

type Wanted = Partial<Pick<JobSpec, 'nodes' | 'cpus' | 'memoryBytes' | 'gpus' | 'gpuType'>>;

/** What a script needs, where `wanted` overrides its options. */
export function scriptNeeds(written: SbatchOptions, wanted: Wanted) {
  const options = overridden(written, wanted);
  checkAllocation(options);
  const { nodes, cpus, memoryBytes, gpus, gpuTypes, layout } = allocationOf(options);
  return {
    nodes,
    cpus: wanted.cpus ?? cpus,
    memoryBytes: wanted.memoryBytes ?? memoryBytes,
    gpus,
    gpuType: gpuTypes.length === 1 ? gpuTypes[0] : undefined,
    layout,
    place: placeOf(options, gpuTypes.length > 1),
  };
}

/** The options, with as few changes as give what is wanted. Each change may alter what the later ones find. */
export function overridden(written: SbatchOptions, wanted: Wanted): SbatchOptions {
  const { nodes, gpus, gpuType, cpus, memoryBytes } = wanted;
  let options = written;
  const now = () => allocationOf(options);
  if (nodes !== undefined && nodes !== now().nodes) {
    const unbounded = 'ntasks' in options ? without(options, 'ntasks-per-node') : options;
    options = { ...unbounded, nodes: String(nodes) };
  }
  const isOtherType = gpuType !== undefined && gpuType !== now().gpuTypes.join();
  if ((gpus !== undefined && gpus !== now().gpus) || isOtherType)
    options = withGpus(options, gpus ?? now().gpus, gpuType ?? now().gpuTypes[0]);
  if (cpus !== undefined && cpus !== now().cpus) options = withCpus(options, cpus);
  if (memoryBytes !== undefined && memoryBytes !== now().memoryBytes) {
    const mem = Math.ceil(memoryBytes / now().nodes / MEBIBYTE);
    options = { ...without(options, ...MEMORY_OPTIONS), ...(mem > 0 && { mem: String(mem) }) };
  }
  return options;
}

function withGpus(options: SbatchOptions, gpus: number, type: string | undefined): SbatchOptions {
  const { tasks, nodes } = allocationOf(options);
  const perGpu = gpus === 0 ? ['cpus-per-gpu', 'mem-per-gpu'] : [];
  const counts = ['gpus', 'gpus-per-node', 'gpus-per-socket', 'gpus-per-task', 'ntasks-per-gpu'];
  return {
    ...withoutEntries(without(options, ...counts, ...perGpu), /^(gres[:/])?gpu\b/i),
    ...(tasks && { ntasks: String(tasks) }),
    ...(nodes > 1 && !options.nodes && { nodes: String(nodes) }),
    ...(gpus > 0 && { gpus: formatGpus(gpus, type) }),
  };
}

/** The tasks share the CPUs. With too few for that, there are fewer tasks. */
function withCpus(options: SbatchOptions, cpus: number): SbatchOptions {
  const { tasks } = allocationOf(options).layout;
  return {
    ...withoutEntries(without(options, 'cpus-per-gpu', 'mincpus'), /^cpu\b/i),
    ...(cpus < tasks && { ntasks: String(cpus) }),
    'cpus-per-task': String(Math.max(1, Math.floor(cpus / tasks))),
  };
}

/** Takes entries out of the two options that list resources. */
function withoutEntries(options: SbatchOptions, unwanted: RegExp): SbatchOptions {
  const lists = ['gres', 'tres-per-task'];
  const left = lists.flatMap((name) => {
    const entries = valueOf(options, name)?.split(',') ?? [];
    const kept = entries.filter((entry) => !unwanted.test(entry));
    return kept.length > 0 ? [[name, kept.join()] as const] : [];
  });
  return { ...without(options, ...lists), ...Object.fromEntries(left) };
}

function placeOf(options: SbatchOptions, mixesGpuTypes: boolean): SlurmPlace {
  const list = (name: string) => valueOf(options, name)?.split(',').filter(Boolean);
  const otherResources = ['gres', 'tres-per-task'].flatMap(
    (name) =>
      read(options, name, parseResourceList)?.others.map((entry) => `--${name}=${entry}`) ?? [],
  );
  const slurmOnly = [
    ...Object.keys(options).flatMap((name) => (roleOf(name) === 'slurmOnly' ? `--${name}` : [])),
    ...otherResources,
    ...(mixesGpuTypes ? ['GPUs of several types'] : []),
  ];
  return {
    partitions: list('partition'),
    account: valueOf(options, 'account'),
    qos: valueOf(options, 'qos'),
    clusters: options.clusters === 'all' ? undefined : list('clusters'),
    slurmOnly: slurmOnly.length > 0 ? slurmOnly : undefined,
  };
}

/** The options that go on to a real `sbatch`. */
export function passedToSlurm(options: SbatchOptions, features: readonly string[]): SbatchOptions {
  const passed = Object.entries(options).filter(([name]) => roleOf(name) !== 'own');
  // Slurm reads a constraint from left to right, so what is added applies to all of it.
  const constraint = [valueOf(options, 'constraint') ?? [], features].flat().join('&');
  return { ...Object.fromEntries(passed), ...(constraint && { constraint }) };
}

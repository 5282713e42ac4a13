/** Reads the settings by which a partition gives a job more than it asks for. */
import type { Limits } from '../../model/cluster-rules.ts';
import type { GrantRules, Memory } from '../../model/grants.ts';
import type { Reach } from '../../model/grid.ts';
import { MEBIBYTE } from '../../model/units.ts';
import { coreUseOf } from '../../sbatch/allocation.ts';
import { parseMebibytes } from '../../sbatch/values.ts';
import { readCount } from '../shell/poll.ts';
import type { Fields } from './fields.ts';
import { flagValue } from './flags.ts';
import type { Node } from './nodes.ts';

/** A partition may have its own value of each. */
export const GRANT_SETTINGS = [
  'SelectTypeParameters',
  'DefMemPerCPU',
  'DefMemPerNode',
  'JobDefaults',
];

export function readGrants(
  partition: Fields,
  cluster: Fields,
  { MaxMemPerCPU }: Limits,
  nodes: readonly Node[],
): GrantRules {
  const selects = [partition, cluster].map((fields) => fields.get('SelectTypeParameters') ?? '');
  const select = selects.find((text) => /CR_(CPU|CORE|SOCKET|MEMORY)/i.test(text)) ?? '';
  const countsMemory = /MEMORY/i.test(select);
  const jobDefault = (name: string) =>
    [partition, cluster]
      .map((fields) => new RegExp(`${name}=(\\d+)`).exec(fields.get('JobDefaults') ?? '')?.[1])
      .map(readCount)
      .find(Boolean);
  const defaultMemory = defaultMemoryIn(partition) ?? defaultMemoryIn(cluster);
  const fairShare = nodes.reduce(
    (least, { memoryBytes, cpus }) => Math.min(least, Math.floor(memoryBytes / cpus / MEBIBYTE)),
    MaxMemPerCPU ?? Infinity,
  );
  // A job with all of a node's memory keeps others out, or is given CPUs for it.
  const needsShare = !defaultMemory && (countsMemory || MaxMemPerCPU !== undefined);
  return {
    unit: /CR_SOCKET/i.test(select) ? 'socket' : /CR_CPU/i.test(select) ? 'cpu' : 'core',
    countsMemory,
    defaultMemory,
    fairBytesPerCpu: needsShare ? bytesOf(fairShare) : undefined,
    mostBytesPerCpu: bytesOf(MaxMemPerCPU),
    bytesPerGpu: bytesOf(jobDefault('DefMemPerGPU')),
    cpusPerGpu: jobDefault('DefCpuPerGPU'),
    tasksPerCore: /ONE_TASK_PER_CORE/i.test(selects.join()) ? 1 : undefined,
  };
}

/** The site's `flags` stand for what a job leaves unsaid, ahead of the cluster's defaults. */
export function withFlags(rules: GrantRules, reach: Reach): GrantRules {
  const flag = (name: string) => flagValue(reach, name);
  const [perNode, perCpu, perGpu] = ['mem', 'mem-per-cpu', 'mem-per-gpu'].map((name) =>
    /^\d+[KMGT]?B?$/i.test(flag(name) ?? '') ? parseMebibytes(flag(name)!) : undefined,
  );
  const { threadsPerCore, tasksPerCore = rules.tasksPerCore } = coreUseOf(flag);
  return {
    ...rules,
    threadsPerCore,
    tasksPerCore,
    ...((perNode ?? perCpu) !== undefined && {
      defaultMemory: memoryOf(perCpu, perNode),
      fairBytesPerCpu: undefined,
      bytesPerGpu: undefined,
    }),
    ...(perGpu && { bytesPerGpu: bytesOf(perGpu), fairBytesPerCpu: undefined }),
  };
}

const bytesOf = (mebibytes = 0) =>
  mebibytes > 0 && mebibytes < Infinity ? mebibytes * MEBIBYTE : undefined;

const defaultMemoryIn = (fields: Fields) =>
  memoryOf(readCount(fields.get('DefMemPerCPU')), readCount(fields.get('DefMemPerNode')));

function memoryOf(perCpu: number | undefined, perNode: number | undefined): Memory | undefined {
  const bytes = bytesOf(perCpu) ?? bytesOf(perNode);
  return bytes ? { per: perCpu ? 'cpu' : 'node', bytes } : undefined;
}

/** What `doctor` says of how a partition rounds a job up. */
import type { GrantRules } from '../../model/grants.ts';
import type { PoolSpec } from '../../model/grid.ts';
import { formatSize } from '../../model/units.ts';
import { plural } from '../../model/words.ts';

export function grantNotes(rules: GrantRules, pool: PoolSpec): string[] {
  const { countsMemory, bytesPerGpu, cpusPerGpu, mostBytesPerCpu } = rules;
  const hasGpus = Boolean(pool.gpus);
  return [
    !pool.wholeNodes && unitNote(rules, pool),
    countsMemory && defaultMemoryNote(rules, pool),
    hasGpus &&
      countsMemory &&
      bytesPerGpu &&
      `a job with GPUs that names no memory is given ${formatSize(bytesPerGpu)} for each GPU`,
    hasGpus &&
      cpusPerGpu &&
      `a script with GPUs and no --cpus-per-task is given ${plural(cpusPerGpu, 'CPU')} for each GPU`,
    mostBytesPerCpu &&
      `a job with more than ${formatSize(mostBytesPerCpu)} of memory for each CPU is given more CPUs, and is priced for them`,
  ].filter((note) => typeof note === 'string');
}

function unitNote({ unit }: GrantRules, { nodeShapes = [] }: PoolSpec): string | undefined {
  const key = unit === 'socket' ? 'cpusPerSocket' : 'cpusPerCore';
  const most = Math.max(1, ...nodeShapes.map((shape) => shape[key] ?? 1));
  if (most === 1) return undefined;
  const parts = unit === 'socket' ? `sockets of ${most} CPUs` : `cores of ${most} threads`;
  const price = unit === 'cpu' ? 'is priced for what it asks' : 'is priced for them';
  return `each job is given whole ${parts}, so a job of 1 CPU holds ${most}, and ${price}`;
}

function defaultMemoryNote({ defaultMemory }: GrantRules, pool: PoolSpec): string | undefined {
  if (defaultMemory)
    return `a job that names no memory is given ${formatSize(defaultMemory.bytes)} for each ${defaultMemory.per === 'cpu' ? 'CPU' : 'node'}; --mem asks for another amount`;
  return pool.wholeNodes
    ? undefined
    : "a script that names no memory is given all of a node's, so no other job shares that node; give it --mem";
}

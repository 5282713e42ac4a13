/** A pool's nodes, however they were stated. */
import type { NodeShape, PoolSpec } from './grid.ts';

/** Whether the pool says anything of its nodes. One that does not is a single machine. */
export function statesNodes({ node, nodeShapes }: PoolSpec): boolean {
  return node !== undefined || Boolean(nodeShapes?.length);
}

/** What `node` leaves out is bounded only by the pool's total. CPUs that fill no whole node make a smaller one. */
export function shapesOf(pool: PoolSpec): readonly NodeShape[] {
  if (pool.nodeShapes?.length) return pool.nodeShapes;
  const { node, gpuType, features = [] } = pool;
  const gpus = node?.gpus ?? pool.gpus ?? 0;
  const alike = {
    memoryBytes: node?.memoryBytes ?? pool.memoryBytes,
    gpus,
    gpuTypes: gpuType === undefined ? undefined : { [gpuType]: gpus },
    features,
  };
  if (!node?.cpus) return [{ ...alike, cpus: pool.cpus, count: countWithoutCpus(pool) }];
  return [
    { ...alike, cpus: node.cpus, count: Math.floor(pool.cpus / node.cpus) },
    { ...alike, cpus: pool.cpus % node.cpus, count: 1 },
  ].filter(({ cpus, count }) => cpus > 0 && count > 0);
}

function countWithoutCpus({ node, cpus, memoryBytes, gpus }: PoolSpec): number {
  if (node?.gpus && gpus) return Math.ceil(gpus / node.gpus);
  if (node?.memoryBytes) return memoryBytes ? Math.ceil(memoryBytes / node.memoryBytes) : cpus;
  return 1;
}

/** The types of a pool's GPUs, where they are stated. */
export function gpuTypesOf(pool: PoolSpec): string[] {
  const typed = shapesOf(pool).flatMap(({ gpuTypes = {} }) => Object.entries(gpuTypes));
  return [...new Set(typed.flatMap(([type, count]) => (count > 0 ? type : [])))];
}

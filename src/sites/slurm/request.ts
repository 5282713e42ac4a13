import type { Reach } from '../../model/grid.ts';
import { MEBIBYTE, MINUTE_MS } from '../../model/units.ts';
import type { Launch } from '../site.ts';
import type { Cluster } from './cluster.ts';

/** How much longer a limit Slurm is given than the job's own. */
export const backstopMarginMs = (graceMs: number) => graceMs + MINUTE_MS;

/** The arguments of `sbatch` that say what a job needs. */
export function requestFor(
  { pool, needs, limitMs }: Launch,
  cluster: Cluster,
  { account, qos, flags = [] }: Reach,
  graceMs: number,
): string[] {
  const { memoryBytes, gpus, features } = needs;
  const all = cluster.partitionsOf(pool);
  // The engine has found that the job fits the pool, which it sees with no count of nodes.
  const nodes = Math.min(needs.nodes, all[0]?.nodes.length || Infinity);
  const cpus = Math.max(nodes, Math.ceil(needs.cpus));
  const wantedMs = Math.min(limitMs ?? Infinity, Math.max(...all.map((each) => each.maxTimeMs)));
  const fitting = all.filter(({ maxTimeMs }) => maxTimeMs >= wantedMs);
  const partitions = fitting.some(({ up }) => up) ? fitting.filter(({ up }) => up) : fitting;

  // The wrapper enforces the limit. Slurm's is only a backstop, and is capped at the partition's.
  const backstopMs = Math.min(
    (limitMs ?? 0) + backstopMarginMs(graceMs),
    ...partitions.map(({ maxTimeMs }) => Math.max(maxTimeMs, limitMs ?? 0)),
  );
  const fairShare = Math.min(
    ...(partitions[0]?.nodes.map((node) => node.memoryBytes / node.cpus / MEBIBYTE) ?? [0]),
  );
  const wouldTakeAll =
    cluster.config.givesAllMemory &&
    partitions.some(({ hasDefaultMemory }) => !hasDefaultMemory) &&
    !flags.some((flag) => /^--(mem|exclusive)/.test(flag));
  const options = {
    partition: partitions.map(({ name }) => name).join(','),
    nodes,
    ntasks: needs.nodes > 1 ? cpus : 1,
    'cpus-per-task': needs.nodes > 1 ? 1 : cpus,
    mem: Math.ceil(memoryBytes / nodes / MEBIBYTE),
    'mem-per-cpu': memoryBytes === 0 && wouldTakeAll && Math.floor(fairShare),
    gres: gpus > 0 && `gpu:${Math.ceil(gpus / nodes)}`,
    constraint: features.join('&'),
    time: limitMs !== undefined && Math.ceil(backstopMs / MINUTE_MS),
    account,
    qos,
  };
  const stated = Object.entries(options).filter(([, value]) => value);
  return [...stated.map(([name, value]) => `--${name}=${String(value)}`), ...flags];
}

import { spawnSync } from 'node:child_process';
import { availableParallelism, loadavg, totalmem } from 'node:os';
import { singlePoolGrid, type Grid, type SiteSpec } from '../../model/grid.ts';

/** The grid that needs no grid file. */
export function thisMachine(cpus = availableParallelism()): Grid {
  return singlePoolGrid({ name: 'local', cpus, memoryBytes: totalmem(), gpus: countGpus() });
}

/** The share of this machine's CPUs that was in use over the last minute. */
export function localLoad(): number {
  return Math.min(1, loadavg()[0]! / availableParallelism());
}

/** The GPUs that the broker itself was confined to, if it was. */
function visibleGpus(): string[] | undefined {
  return process.env.CUDA_VISIBLE_DEVICES?.split(',')
    .map((device) => device.trim())
    .filter((device) => device !== '' && device !== '-1');
}

function countGpus(): number {
  const visible = visibleGpus();
  if (visible) return visible.length;
  const listed = spawnSync('nvidia-smi', ['--list-gpus'], { encoding: 'utf8', timeout: 10_000 });
  return (listed.stdout as string | null)?.match(/^GPU \d+/gm)?.length ?? 0;
}

/**
 * Names a job's GPUs for `CUDA_VISIBLE_DEVICES`. Local pools share one machine, so they take its GPUs
 * in the grid's order. Where the grid states no GPUs at all, the variable is left alone.
 */
export function gpuNamer(sites: readonly SiteSpec[]) {
  const visible = visibleGpus();
  const firstByPool = new Map<string, number>();
  let total = 0;
  for (const site of sites) {
    for (const pool of site.pools) {
      firstByPool.set(JSON.stringify([site.name, pool.name]), total);
      total += pool.gpus ?? 0;
    }
  }
  return (site: string, pool: string, slots: readonly number[]): string | undefined => {
    if (total === 0) return undefined;
    const first = firstByPool.get(JSON.stringify([site, pool])) ?? 0;
    const names = visible && visible.length >= total ? visible : [];
    return slots.map((slot) => names[first + slot] ?? first + slot).join(',');
  };
}

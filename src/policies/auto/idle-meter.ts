import type { View } from '../../engine/policy.ts';
import { DAY_MS } from '../../model/units.ts';

const MEMORY_MS = 2 * DAY_MS;

/** The share of the grid's CPUs that has been idle over the last few days. */
export class IdleMeter {
  private idleNow = 0;
  private lastMs: number | undefined;

  /** The share starts at 0, so that no CPUs are held back until idle time has been seen. */
  constructor(public share = 0) {}

  /** Call it at the end of every round. */
  observe({ pools, nowMs }: View): void {
    const weight = 1 - Math.exp(((this.lastMs ?? nowMs) - nowMs) / MEMORY_MS);
    this.share += weight * (this.idleNow - this.share);
    let [free, total] = [0, 0];
    for (const pool of pools) {
      free += Math.max(0, pool.free.cpus);
      total += pool.capacity.cpus;
    }
    this.idleNow = total === 0 ? 0 : free / total;
    this.lastMs = nowMs;
  }
}

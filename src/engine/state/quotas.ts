import type { Quota } from '../../model/conditions.ts';
import type { Resources } from '../../model/resources.ts';
import { formatSize } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import type { ActiveRun } from './entry.ts';

/** The name of the quota that a pool's `maxCpusPerUser` gives each user. */
export const USER_CAP = 'maxCpusPerUser';

/** What one job takes of a quota. */
export interface Draw {
  readonly quota: Quota;
  readonly amount: number;
}

export function drawOn(quota: Quota, held: Resources): Draw {
  return { quota, amount: quota.of === 'jobs' ? 1 : held[quota.of] };
}

export function describeQuota({ name, of, most }: Quota): string {
  const noun = { cpus: 'CPU', gpus: 'GPU', jobs: 'job' };
  const amount = of === 'memoryBytes' ? `${formatSize(most)} of memory` : plural(most, noun[of]);
  return `the cluster allows our jobs ${amount} at a time (${name})`;
}

interface Use {
  total: number;
  readonly amounts: Map<ActiveRun, number>;
}

/** What the runs of all pools hold of each quota. A pending run counts, since it may begin at any time. */
export class QuotaUse {
  private readonly uses = new Map<string, Use>();

  add(run: ActiveRun, { quota, amount }: Draw): void {
    let use = this.uses.get(quota.id);
    if (!use) this.uses.set(quota.id, (use = { total: 0, amounts: new Map() }));
    use.total += amount;
    use.amounts.set(run, amount);
  }

  remove(run: ActiveRun, { quota, amount }: Draw): void {
    const use = this.uses.get(quota.id)!;
    use.total -= amount;
    use.amounts.delete(run);
    if (use.amounts.size === 0) this.uses.delete(quota.id);
  }

  amountsOf({ id }: Quota): Iterable<[ActiveRun, number]> {
    return this.uses.get(id)?.amounts ?? [];
  }

  left({ id, most }: Quota): number {
    return most - (this.uses.get(id)?.total ?? 0);
  }

  /** What is left once the runs that should end by this time have. */
  leftBy(quota: Quota, timeMs: number): number {
    let left = quota.most;
    for (const [run, amount] of this.amountsOf(quota))
      if (run.expectedEndMs > timeMs) left -= amount;
    return left;
  }

  /** When enough runs should have ended, or `-Infinity` if there is room already. */
  firstRoomMs({ quota, amount }: Draw): number {
    let left = this.left(quota);
    if (amount <= left) return -Infinity;
    const byEnd = [...this.amountsOf(quota)].sort(([a], [b]) => a.expectedEndMs - b.expectedEndMs);
    return byEnd.find(([, freed]) => amount <= (left += freed))?.[0].expectedEndMs ?? Infinity;
  }
}

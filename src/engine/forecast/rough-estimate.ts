import { fitsWithin } from '../../model/resources.ts';
import type { Job, Pool } from '../policy.ts';
import { holdMs, type ExpectedRun } from './expected-run.ts';

/** How many pools are tried for a job, besides the one that the last job took. */
const POOLS_WEIGHED = 3;

/**
 * A cheap estimate for very many dependent jobs, which cannot be sampled as a `Backlog` is. It searches no
 * timeline: each job delays its pool's next start by its share of the pool times its run time.
 */
export class RoughEstimate {
  /** By pool index, when the next job could start. */
  private readonly nextStartMs: Float64Array;
  /** As `nextStartMs`, counting only the latest jobs that become ready at the same time. */
  private readonly groupNextStartMs: Float64Array;
  private groupReadyMs = NaN;
  private lastChoice = 0;
  private turn = 0;

  constructor(nextStartMs: Float64Array) {
    this.nextStartMs = nextStartMs.slice();
    this.groupNextStartMs = nextStartMs.slice();
  }

  add(job: Job, predictedMs: number, readyMs: number): ExpectedRun | undefined {
    const pools = job.pools;
    if (readyMs !== this.groupReadyMs) this.groupNextStartMs.fill((this.groupReadyMs = readyMs));
    let best: Pool | undefined;
    let [startMs, finishMs] = [Infinity, Infinity];
    const weighed = Math.min(pools.length, 1 + POOLS_WEIGHED);
    for (let tries = 0; tries < weighed || (!best && tries <= pools.length); tries++) {
      const isAll = weighed === pools.length;
      const choice = (isAll ? tries : tries === 0 ? this.lastChoice : this.turn++) % pools.length;
      const pool = pools[choice];
      if (!pool || !fitsWithin(job, pool.capacity)) continue;
      const fromMs = Math.ceil(
        Math.max(this.nextStartMs[pool.index]!, this.groupNextStartMs[pool.index]!),
      );
      const untilMs = fromMs + holdMs(job, pool, predictedMs);
      if (untilMs >= finishMs) continue;
      best = pool;
      startMs = fromMs;
      finishMs = untilMs;
      this.lastChoice = choice;
    }
    if (!best) return undefined;
    const usedMs = best.shareOf(job) * (finishMs - startMs);
    this.nextStartMs[best.index]! += usedMs;
    this.groupNextStartMs[best.index]! += usedMs;
    return { pool: best, startMs, finishMs, waitMs: 0, freeCpus: 0 };
  }
}

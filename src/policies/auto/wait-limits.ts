import type { Predictor } from '../../engine/forecast/forecast.ts';
import type { Job, Pool } from '../../engine/policy.ts';
import { HOUR_MS, MINUTE_MS } from '../../model/units.ts';
import type { Preferences } from '../promising/proposal.ts';
import { IdleMeter } from './idle-meter.ts';
import type { Strategy } from './strategy.ts';

/** Jobs up to this long leave no headroom. The share rises with the logarithm of length, until `LONG_MS`. */
const SHORT_MS = 10 * MINUTE_MS;
const LONG_MS = 32 * SHORT_MS;

/** A reservation is moved for others' sake only until its job would have waited this many yardsticks. */
const MOST_LONG_WAITS = 1.6;

/** A job that needs a whole pool is protected after this much less of a wait. */
const WIDTH_ALLOWANCE = 0.3;
/** Until there is a past to judge by, no wait shorter than this counts as long. */
const LEAST_LONG_WAIT_MS = HOUR_MS;
/** A grid that is idle more than this is given no more headroom for it. */
const MOST_IDLE = 0.5;

/** What the recent past has been like, and how much waiting is tolerated. */
export type RecentLoad = {
  /** The longest wait that EASY would have given. No fixed threshold suits every machine. */
  readonly longestWaitMs: number;
  /** The share of that after which a job is protected. */
  readonly patience: number;
  readonly idleShare: number;
};

/** How long a job may be passed over, and how much room it should leave. */
export class WaitLimits implements Preferences {
  nowMs = -Infinity;
  longestWaitMs: number;
  readonly idle: IdleMeter;
  private readonly patience: number;

  constructor(
    public strategy: Strategy,
    { longestWaitMs, patience, idleShare }: RecentLoad,
    private readonly predictMs: Predictor,
  ) {
    this.longestWaitMs = longestWaitMs;
    this.patience = patience;
    this.idle = new IdleMeter(idleShare);
  }

  get recentLoad(): RecentLoad {
    return {
      longestWaitMs: this.longestWaitMs,
      patience: this.patience,
      idleShare: this.idle.share,
    };
  }

  get longWaitMs(): number {
    return Math.max(LEAST_LONG_WAIT_MS, this.longestWaitMs);
  }

  /** Room for a wide job takes long to clear, so it is protected sooner. */
  overdueAtMs(job: Job): number {
    let share = 1;
    for (const pool of job.pools) share = Math.min(share, pool.shareOf(job));
    return (
      job.submitMs + this.patience * this.longWaitMs * (1 - WIDTH_ALLOWANCE * Math.sqrt(share))
    );
  }

  /** No job that was submitted after this time is overdue. */
  get overdueHorizonMs(): number {
    return this.nowMs - this.patience * this.longWaitMs * (1 - WIDTH_ALLOWANCE);
  }

  latestStartMs(job: Job): number {
    return job.submitMs + MOST_LONG_WAITS * this.longWaitMs;
  }

  /** Only CPUs that would mostly be idle anyway are held back, so a loaded grid loses no throughput. */
  headroom(job: Job, { capacity }: Pool): number {
    // Where EASY has made nobody wait long, there is nothing to keep room for.
    if (this.strategy.headroom === 0 || this.longestWaitMs < LEAST_LONG_WAIT_MS) return 0;
    const weight = Math.min(
      1,
      Math.log(this.lengthMs(job) / SHORT_MS) / Math.log(LONG_MS / SHORT_MS),
    );
    const cpus = Math.floor(
      this.strategy.headroom * Math.min(MOST_IDLE, this.idle.share) * capacity.cpus * weight,
    );
    const fits = cpus > 0 && job.cpus + cpus <= capacity.cpus;
    return fits && this.overdueAtMs(job) > this.nowMs ? cpus : 0;
  }

  /** Promises are held up by a job's limit, and CPUs by its real length, so both count. */
  private lengthMs(job: Job): number {
    return Math.sqrt(job.estimateMs * this.predictMs(job));
  }
}

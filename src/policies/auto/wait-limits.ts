import type { Predictor } from '../../engine/forecast/expected-run.ts';
import type { Job, Pool } from '../../engine/policy.ts';
import { HOUR_MS, MINUTE_MS } from '../../model/units.ts';
import { NO_PREFERENCES, type Preferences } from '../promising/proposal.ts';
import { IdleMeter } from './idle-meter.ts';
import type { Strategy } from './strategy.ts';

/** Jobs up to this long leave no headroom. The share rises with the logarithm of length, until `LONG_MS`. */
const SHORT_MS = 10 * MINUTE_MS;
const LONG_MS = 32 * SHORT_MS;

/** A reservation may be moved back for other jobs until its job's wait is this multiple of `longWaitMs`. */
const MOST_LONG_WAITS = 1.5;
/** For an urgent job, the narrowest job may be moved back this many more. A job that needs `noneFromShare` of a pool may not. */
const EXTRA_LONG_WAITS = { most: 3, noneFromShare: 0.1 };

/** The share by which the wait before protection is shorter for a job that needs a whole pool. */
const WIDTH_ALLOWANCE = 0.5;
/** The least value of `longWaitMs`, which applies before there is any history. */
const LEAST_LONG_WAIT_MS = HOUR_MS;
/** Below this crowding, headroom shrinks, since it would delay more jobs than it saves. */
const FULL_CROWDING = 0.01;
/** The least headroom, as a share of a pool. Without it, one large sweep would keep every urgent job out. */
const LEAST_HEADROOM = 0.03;
/** The largest idle share that counts towards headroom. */
const MOST_IDLE = 0.5;

/** The recent waits and idle time, and how much waiting is tolerated. */
export type RecentLoad = {
  /** The longest wait that EASY would have given. No fixed threshold suits every machine. */
  readonly longestWaitMs: number;
  /** The multiple of that after which a job is protected. */
  readonly patience: number;
  readonly idleShare: number;
  /** The share of recent jobs that EASY would have kept waiting for longer than their limits. */
  readonly crowding: number;
};

/** How long a job may be passed by others, and how many CPUs it must leave free for short jobs. */
export class WaitLimits implements Preferences {
  nowMs = -Infinity;
  longestWaitMs: number;
  crowding: number;
  readonly idle: IdleMeter;
  private readonly patience: number;

  constructor(
    public strategy: Strategy,
    { longestWaitMs, patience, idleShare, crowding }: RecentLoad,
    private readonly predictMs: Predictor,
  ) {
    this.longestWaitMs = longestWaitMs;
    this.patience = patience;
    this.crowding = crowding;
    this.idle = new IdleMeter(idleShare);
  }

  copyFrom(original: WaitLimits): void {
    this.strategy = original.strategy;
    this.nowMs = original.nowMs;
    this.longestWaitMs = original.longestWaitMs;
    this.crowding = original.crowding;
    Object.assign(this.idle, original.idle);
  }

  get recentLoad(): RecentLoad {
    return {
      longestWaitMs: this.longestWaitMs,
      patience: this.patience,
      idleShare: this.idle.share,
      crowding: this.crowding,
    };
  }

  get longWaitMs(): number {
    return Math.max(LEAST_LONG_WAIT_MS, this.longestWaitMs);
  }

  /**
   * When the job has waited long enough to be protected. It is sooner for a wide job, whose room takes long
   * to clear.
   */
  overdueAtMs(job: Job): number {
    const allowance = WIDTH_ALLOWANCE * Math.sqrt(leastShareOf(job));
    return job.submitMs + this.patience * this.longWaitMs * (1 - allowance);
  }

  /** No job that was submitted after this time is overdue. */
  get overdueHorizonMs(): number {
    return this.nowMs - this.patience * this.longWaitMs * (1 - WIDTH_ALLOWANCE);
  }

  latestStartMs(job: Job): number {
    return job.submitMs + MOST_LONG_WAITS * this.longWaitMs;
  }

  /** A narrow job seldom waits for its reservation, since it fits whatever room another leaves early. */
  extraWaitMs(job: Job): number {
    const { most, noneFromShare } = EXTRA_LONG_WAITS;
    return most * Math.max(0, 1 - leastShareOf(job) / noneFromShare) * this.longWaitMs;
  }

  /** The limits that hold when reservations are moved for a job that is overdue or promised: those of older jobs. */
  forOlderThan({ sequence }: Job): Preferences {
    const latestStartMs = (job: Job) =>
      job.sequence <= sequence ? this.latestStartMs(job) : Infinity;
    return { ...NO_PREFERENCES, latestStartMs };
  }

  /**
   * The CPUs that the job must leave free. They are a share of those that are usually idle, so no throughput
   * is lost.
   */
  headroom(job: Job, { capacity }: Pool): number {
    // If even EASY gives short waits, headroom is not needed.
    if (this.strategy.headroom === 0 || this.longestWaitMs < LEAST_LONG_WAIT_MS) return 0;
    const weight = Math.min(
      1,
      Math.log(this.lengthMs(job) / SHORT_MS) / Math.log(LONG_MS / SHORT_MS),
    );
    const need = Math.min(1, this.crowding / FULL_CROWDING);
    const share = this.strategy.headroom * need * Math.min(MOST_IDLE, this.idle.share);
    const cpus = Math.floor(Math.max(LEAST_HEADROOM, share) * capacity.cpus * weight);
    const fits = cpus > 0 && job.cpus + cpus <= capacity.cpus;
    return fits && this.overdueAtMs(job) > this.nowMs ? cpus : 0;
  }

  /** The geometric mean of the job's limit, which delays reservations, and its predicted run time, which holds CPUs. */
  private lengthMs(job: Job): number {
    return Math.sqrt(job.estimateMs * this.predictMs(job));
  }
}

/** The part of a pool that the job takes up, where that is least. */
function leastShareOf(job: Job): number {
  let share = 1;
  for (const pool of job.pools) share = Math.min(share, pool.shareOf(job));
  return share;
}

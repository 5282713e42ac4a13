import { SECOND_MS } from './units.ts';

/** By default: a batch system's period, and the most queries that it gets in a minute, with jobs of ours and with none. */
export const BATCH_PACE = { reportEveryMs: 20 * SECOND_MS, queries: 15, idleQueries: 3 };

/** The `user` of every job that goes through our own account at a site. */
export const OWN_USER = '';

/** A job in a queue that is not ours, as any account there may see it. Times are on our clock. */
export interface ListedJob {
  /** It stays the same while the job is listed. Each task of an array has its own. */
  readonly id: string;
  /** It is only compared with others, and is never stored. */
  readonly user: string;
  /** Its partition or class of service, unless that is the one that our jobs get. */
  readonly queue?: string | undefined;
  readonly cpus: number;
  readonly gpus?: number | undefined;
  readonly limitMs: number | undefined;
  readonly submitMs: number;
  readonly startMs?: number | undefined;
  /** When it ended, or was cancelled. */
  readonly endMs?: number | undefined;
  /** It may not start yet, because of a hold, a dependency or a begin time. */
  readonly isHeld?: boolean;
}

/** The state of a queue that is not ours: a Slurm partition's, or a partner's. */
export interface QueueReport {
  /** The CPUs that are up and run nothing. Waiting jobs that are listed may want them. */
  readonly idleCpus: number;
  /** Set where the pool has GPUs, and says how many are in use. */
  readonly gpus?: { readonly all: number; readonly idle: number } | undefined;
  /** Those that wait, run or have lately ended. */
  readonly jobs: readonly ListedJob[];
  /** The site lists no jobs but ours, so others may be waiting for the idle CPUs. */
  readonly hidesOthers?: boolean;
  /** What the driver adds to the limit of each of our jobs when it submits them. */
  readonly addedToLimitMs?: number;
  /** From a partner, which lists no jobs of others: how long they have lately waited, or have waited so far. */
  readonly waitsMs?: readonly number[];
}

/** The time that is allowed for a job to reach a partner, and again for the news of its end to come back. */
export const PARTNER_TRIP_MS = 5000;

/** A partner's answer about one job. */
export interface PartnerOffer {
  /** Which of the partner's pools it speaks for. */
  readonly pool?: string;
  /** How well the partner's own site suits the job, by the rules of the `fuzzy` policy. Higher is better. */
  readonly score: number;
  /** Both count from the moment of asking, because two brokers' clocks may differ. */
  readonly startInMs: number;
  readonly finishInMs: number;
  /** Per CPU-hour. */
  readonly price: number;
  /** The odds that the partner gives the deadline, if it promises it. */
  readonly probability?: number;
}

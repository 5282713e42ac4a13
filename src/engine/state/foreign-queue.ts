import { PARTNER_TRIP_MS, type QueueReport } from '../../model/reports.ts';
import { totalOf } from '../../model/total.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { ActiveRun } from './entry.ts';
import { UsualDelay } from './usual-delay.ts';
import type { Handover, Job, Pool } from '../policy.ts';

/** A wait up to this long is only the time to launch a job, and does not show that the queue is full. */
export const IMMEDIATE_START_MS = 20 * SECOND_MS;
/** The assumed wait in a full queue. It counts as one observed wait, so real ones soon outweigh it. */
const FULL_GUESS_MS = 30 * MINUTE_MS;
/** The launch time that is added to every expected wait. */
const LAUNCH_MS = 3 * SECOND_MS;
/** How long an offer is relied on after the start that it names. */
const OFFER_STANDS_MS = MINUTE_MS;
/** The exponent of the chance to start in time: slack of twice an observed wait gives 94%, and three times 99%. */
const SHARPNESS = 4;

type Offer = Job['offers'][number];

/** The partner's offer for this job, if it is recent enough to rely on. */
export function freshOffer(job: Job, { site }: Pool, nowMs: number): Offer | undefined {
  const offer = job.offers.find((each) => each.site === site.name);
  return offer && nowMs <= job.submitMs + offer.startInMs + OFFER_STANDS_MS ? offer : undefined;
}

/**
 * Estimates waits in a foreign queue: one that Slurm or a partner manages. Until its first report it counts
 * as full.
 */
export class ForeignQueue {
  /** Handed over and not yet begun, oldest first. */
  readonly pending = new Set<ActiveRun>();
  /** How long a job takes to begin when it need not wait. */
  readonly launch = new UsualDelay(SECOND_MS, IMMEDIATE_START_MS);
  /** How many CPUs our jobs could hold in all, without waiting for anyone else's. */
  private shareCpus = 0;
  private idleCpus = 0;
  private reportedMs = -Infinity;
  private freeAtMs = Infinity;
  /** The observed waits, ascending. Immediate starts are left out, since they say nothing about a full queue. */
  private waitsMs = [FULL_GUESS_MS];

  constructor(
    private readonly pool: Pool,
    private readonly clock: { readonly nowMs: number },
  ) {}

  onReport({ idleCpus, waitsMs, freeInMs = Infinity }: QueueReport): void {
    const longMs = waitsMs.filter((waitMs) => waitMs > IMMEDIATE_START_MS);
    let ownCpus = 0;
    for (const { job, pending } of this.pool.running)
      if (idleCpus > 0 || !pending) ownCpus += job.cpus;
    // If other people's jobs are waiting, they will take the CPUs that ours free.
    this.shareCpus = idleCpus === 0 && longMs.length > 0 ? 0 : idleCpus + ownCpus;
    this.idleCpus = idleCpus;
    this.reportedMs = this.clock.nowMs;
    this.freeAtMs = this.reportedMs + freeInMs;
    this.waitsMs = [...longMs, FULL_GUESS_MS].sort((a, b) => a - b);
  }

  copyFrom(original: ForeignQueue): void {
    this.launch.ms = original.launch.ms;
    this.shareCpus = original.shareCpus;
    this.idleCpus = original.idleCpus;
    this.reportedMs = original.reportedMs;
    this.freeAtMs = original.freeAtMs;
    this.waitsMs = original.waitsMs;
  }

  /** The wait from the handover on. Time spent waiting here for room is not counted again. */
  waitMs(job: Job, handover: Handover): number {
    return this.knownWaitMs(job, handover) ?? this.bounded(this.usualWaitMs, handover);
  }

  /** The chance that the wait is no longer than `slackMs`: as a partner promised, or else by the observed waits. */
  chanceWithin(job: Job, slackMs: number, handover: Handover): number {
    if (slackMs <= 0) return 0;
    const knownMs = this.knownWaitMs(job, handover);
    const isNext = handover.atMs <= this.clock.nowMs && handover.freeCpus >= this.pool.free.cpus;
    const promised = isNext ? this.promisedChance(job, handover.atMs) : undefined;
    if (promised !== undefined && slackMs >= (knownMs ?? Infinity)) return promised;
    const waitsMs =
      knownMs === undefined
        ? this.waitsMs.map((waitMs) => this.bounded(waitMs, handover))
        : [knownMs];
    const chanceAfter = (waitMs: number) => 1 / (1 + ((waitMs + LAUNCH_MS) / slackMs) ** SHARPNESS);
    return totalOf(waitsMs, chanceAfter) / waitsMs.length;
  }

  /**
   * The odds that a partner gave this job's deadline, if they hold for a handover at that time. The partner was
   * asked about one job that comes at once, with none of ours ahead of it.
   */
  promisedChance(job: Job, handoverMs: number): number | undefined {
    const offer = this.offerFor(job, this.clock.nowMs);
    const [oldest] = this.pending;
    if (offer?.deadlineMs !== job.dueMs || job.array || (oldest && oldest.job !== job))
      return undefined;
    const lastMs = job.submitMs + Math.min(offer.startInMs, OFFER_STANDS_MS) + PARTNER_TRIP_MS;
    return handoverMs + this.pool.transferMs(job) <= lastMs ? offer.probability : undefined;
  }

  /** How long a run has been in the queue. Negative while it is still on its way there. */
  waitedMs({ startMs, transferMs }: ActiveRun): number {
    return this.clock.nowMs - startMs - transferMs - this.pool.overheadMs;
  }

  /** When a pending run should begin. One whose wait is known is given the usual launch, and not the slowest. */
  expectedBeginMs(run: ActiveRun): number {
    const { nowMs } = this.clock;
    const dueMs = run.startMs + run.transferMs + run.expectedWaitMs + this.pool.usualLaunchMs;
    const isKnown = run.expectedWaitMs === 0 || freshOffer(run.job, this.pool, nowMs) !== undefined;
    return isKnown && this.waitedMs(run) <= run.expectedWaitMs
      ? Math.max(nowMs, dueMs)
      : nowMs + Math.ceil(this.remainingMs(run));
  }

  /** How much longer a pending run should wait. If it is overdue, as long again as it is overdue. */
  remainingMs(run: ActiveRun): number {
    const waitedMs = this.waitedMs(run);
    const foundFull =
      waitedMs >= IMMEDIATE_START_MS &&
      this.reportedMs > run.startMs &&
      this.idleCpus < run.job.cpus;
    // A partner's offer already allows for its queue.
    const isOffered = run.expectedWaitMs > 0 && freshOffer(run.job, this.pool, this.clock.nowMs);
    if (!foundFull || isOffered) return Math.abs(run.expectedWaitMs - waitedMs);
    const wholeMs = Math.max(run.expectedWaitMs, this.usualWaitMs);
    return Math.min(Math.abs(wholeMs - waitedMs), this.untilFreeMs(this.clock.nowMs));
  }

  /** The wait in a partner's offer, or 0 if the job should start at once. Undefined if it must queue. */
  private knownWaitMs(job: Job, { atMs, freeCpus }: Handover): number | undefined {
    const offer = this.offerFor(job, atMs);
    if (offer) return Math.max(0, Math.ceil(job.submitMs + offer.startInMs - atMs));
    // A job is not handed over until our own have left room for it.
    const heldCpus = this.pool.capacity.cpus - Math.max(freeCpus, job.cpus);
    if (Math.max(0, heldCpus) + job.cpus > this.shareCpus) return undefined;
    // Idle CPUs are of no use while the site holds our jobs back, as it does at an account's limit.
    const [oldest] = this.pending;
    const heldBack =
      oldest && oldest.job.cpus <= job.cpus && this.waitedMs(oldest) > IMMEDIATE_START_MS;
    return heldBack ? undefined : 0;
  }

  private offerFor(job: Job, atMs: number): Offer | undefined {
    const offer = freshOffer(job, this.pool, atMs);
    return (offer?.pool ?? this.pool.name) === this.pool.name ? offer : undefined;
  }

  private get usualWaitMs(): number {
    return this.waitsMs[this.waitsMs.length >> 1]!;
  }

  private untilFreeMs(fromMs: number): number {
    return Math.max(IMMEDIATE_START_MS, this.freeAtMs - fromMs);
  }

  /** Keeps a wait between that of our oldest pending job and the time until running jobs reach their limits. */
  private bounded(waitMs: number, { atMs }: Handover): number {
    const [oldest] = this.pending;
    return Math.ceil(
      Math.min(Math.max(waitMs, oldest ? this.waitedMs(oldest) : 0), this.untilFreeMs(atMs)),
    );
  }
}

import type { Downtime } from '../../model/conditions.ts';
import { PARTNER_TRIP_MS } from '../../model/reports.ts';
import { credit, debit, type Resources, type Tally } from '../../model/resources.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { asEntry, type ActiveRun } from './entry.ts';
import { UsualDelay } from './usual-delay.ts';
import type { Handover, Job, Pool } from '../policy.ts';
import type { PoolState } from './pool.ts';
import { FIRST_BIN_MS, IMMEDIATE_START_MS } from '../waits/bins.ts';
import { aroundDowntimes, firstClearMs } from '../waits/downtime.ts';
import { afterWaiting, laterOf, stretched, type WaitForecast } from '../waits/forecast.ts';
import { WaitModel } from '../waits/wait-model.ts';

/** How long an offer is relied on after the start that it names. */
const OFFER_STANDS_MS = MINUTE_MS;
/** The chance of the bound that users are shown, and by which pools are compared for a job with a deadline. */
export const BOUND_CHANCE = 0.95;
/** A run is overdue once it has waited longer than the bound with this chance. */
const OVERDUE_CHANCE = 0.8;
/** Over more waits than this in a row, a queue's bad spell is taken to pass. */
const MOST_WAITS_BEFORE = 3;
const FEW_WAITS = 10;
/** It knows of no CPUs, so every queue counts as full. It is made when first needed, since most grids need none. */
let unreported: WaitModel | undefined;

type Offer = Job['offers'][number];

function offerFrom({ site }: Pool, job: Job): Offer | undefined {
  return job.offers.find((each) => each.site === site.name);
}

/** The partner's offer for this job, if it is recent enough to rely on. */
export function freshOffer(job: Job, pool: Pool, nowMs: number): Offer | undefined {
  const offer = offerFrom(pool, job);
  return offer && nowMs <= job.submitMs + offer.startInMs + OFFER_STANDS_MS ? offer : undefined;
}

/** The bound with this chance, or 0 if that is only the time to launch a job. */
export function queuedMs(forecast: WaitForecast, chance = 0.5): number {
  return unlessImmediate(forecast.boundMs(chance));
}

function unlessImmediate(waitMs: number): number {
  return waitMs > IMMEDIATE_START_MS ? waitMs : 0;
}

/**
 * Our jobs' waits in a foreign queue: one that Slurm or a partner manages. It asks the pool's `WaitModel`, and
 * allows for what that cannot know: the jobs handed over since its last news, and a partner's offers.
 */
export class ForeignQueue {
  /** Handed over and not yet begun, oldest first. */
  readonly pending = new Set<ActiveRun>();
  /** How long a job takes to begin when it need not wait. */
  readonly launch = new UsualDelay(SECOND_MS, IMMEDIATE_START_MS);
  model = (unreported ??= new WaitModel());
  /** What the pending runs hold, by the CPUs of each. */
  private readonly heldByWidth = new Map<number, Tally>();
  /** As of the last report. Forecasts are all made for that time, so that they can be kept until the next. */
  private reported = {
    atMs: 0,
    ownCpus: 0,
    oldest: { cpus: Infinity, waitedMs: 0, isQueued: false },
  };
  /** How many waits the model had learnt when the pending runs were last forecast anew. */
  private learntBefore = 0;
  private forecasts = new Map<string, WaitForecast>();

  constructor(
    private readonly pool: PoolState,
    private readonly clock: { readonly nowMs: number },
  ) {}

  addPending(run: ActiveRun): void {
    const own = this.pool.heldBy(run.job);
    this.pending.add(run);
    if (!this.heldByWidth.has(own.cpus))
      this.heldByWidth.set(own.cpus, { cpus: 0, memoryBytes: 0, gpus: 0 });
    credit(this.heldByWidth.get(own.cpus)!, own);
  }

  removePending(run: ActiveRun): void {
    if (!this.pending.delete(run)) return;
    const own = this.pool.heldBy(run.job);
    const held = this.heldByWidth.get(own.cpus)!;
    debit(held, own);
    if (held.cpus <= 0) this.heldByWidth.delete(own.cpus);
  }

  /**
   * What the pending runs that are wider than `cpus` hold. It is nothing while they may be about to begin, and
   * where the grid file lists only a share of the site's CPUs, since the site would not keep us within that.
   */
  lentTo(cpus: number): Resources {
    const lent = { cpus: 0, memoryBytes: 0, gpus: 0 };
    const isQueued = this.reported.oldest.isQueued && this.pool.size.cpus >= this.model.cpus;
    if (isQueued)
      for (const [width, held] of this.heldByWidth) if (width > cpus) credit(lent, held);
    return lent;
  }

  onReport(model: WaitModel): void {
    const knowsMore = model !== this.model || model.jobsLearnt >= 2 * this.learntBefore + FEW_WAITS;
    if (knowsMore) this.learntBefore = model.jobsLearnt;
    const [oldest] = this.pending;
    this.model = model;
    this.forecasts = new Map();
    this.reported = {
      atMs: this.clock.nowMs,
      // Some of our jobs may not be listed yet, and the account may have others that are not ours.
      ownCpus: Math.min(model.ownCpus, this.pool.capacity.cpus - this.pool.free.cpus),
      oldest: {
        cpus: oldest ? oldest.held.cpus : Infinity,
        waitedMs: oldest ? this.waitedMs(oldest) : 0,
        isQueued:
          oldest !== undefined && (oldest.expectedWaitMs > 0 || this.hasFailedToStart(oldest)),
      },
    };
    this.forecastPendingAgain(knowsMore);
  }

  copyFrom(original: ForeignQueue): void {
    this.launch.ms = original.launch.ms;
    this.model = original.model;
    this.reported = original.reported;
    this.learntBefore = original.learntBefore;
    this.forecasts = original.forecasts;
  }

  /** The wait from the handover on. Time spent waiting here for room is not counted again. */
  forecast(job: Job, handover: Handover): WaitForecast {
    return this.withDowntimes(this.inQueue(job, handover), job, handover);
  }

  /** The first downtime that the job's limit would reach into, if it began at that time. */
  downtimeFor(job: Job, atMs: number): Downtime | undefined {
    return this.pool
      .conditionsOf(job)
      ?.downtimes.find((each) => firstClearMs([each], this.askedMs(job), atMs) > atMs);
  }

  /** The limit that the site is given, in whole minutes. */
  private askedMs(job: Job): number {
    const { addedToLimitMs = 0, defaultLimitMs = Infinity } = this.pool.conditionsOf(job) ?? {};
    const paddedMs =
      job.limitMs < Infinity ? this.pool.enforcedLimitMs(job) + addedToLimitMs : defaultLimitMs;
    return Math.ceil(Math.min(paddedMs, this.pool.maxTimeMs(asEntry(job))) / MINUTE_MS) * MINUTE_MS;
  }

  private withDowntimes(wait: WaitForecast, job: Job, { atMs }: Handover): WaitForecast {
    const downtimes = this.pool.conditionsOf(job)?.downtimes;
    return downtimes?.length ? aroundDowntimes(wait, downtimes, this.askedMs(job), atMs) : wait;
  }

  private inQueue(job: Job, handover: Handover): WaitForecast {
    const learnt = this.learnt(job, handover);
    const offeredMs = this.offeredMs(job, handover.atMs);
    if (offeredMs === undefined) return learnt;
    const offered = this.model.offers.forecast(offeredMs, learnt);
    // The partner was asked about one job, so the tasks of an array may wait for each other too.
    return job.array && handover.freeCpus < this.pool.free.cpus
      ? laterOf(offered, learnt)
      : offered;
  }

  /** The usual wait: the median, or 0 if the job should start at once. */
  waitMs(job: Job, handover: Handover): number {
    const medianMs = this.forecast(job, handover).boundMs(0.5);
    return medianMs === this.offeredMs(job, handover.atMs) ? medianMs : unlessImmediate(medianMs);
  }

  /** The chance that the wait is no longer than `slackMs`. A partner's promise counts as far as its record allows. */
  chanceWithin(job: Job, slackMs: number, handover: Handover): number {
    if (this.pool.tooSmallQuota(job)) return 0;
    const isNext = handover.atMs <= this.clock.nowMs && handover.freeCpus >= this.pool.free.cpus;
    const promised = isNext ? this.promisedChance(job, handover.atMs) : undefined;
    if (promised !== undefined && slackMs >= this.offeredMs(job, handover.atMs)!) return promised;
    return this.withWaitsBefore(job, handover).chanceWithin(slackMs);
  }

  /** A later handover counts on the usual waits of our jobs before it. If this job's wait is long, so are those. */
  withWaitsBefore(job: Job, handover: Handover): WaitForecast {
    const inMs = handover.atMs - this.clock.nowMs;
    if (inMs <= 0) return this.forecast(job, handover);
    const forecast = this.inQueue(job, handover);
    const usualMs = queuedMs(forecast);
    const waitsBefore = Math.min(MOST_WAITS_BEFORE, inMs / (usualMs + this.pool.holdMs(job)));
    const longer = stretched(forecast, Math.max(usualMs, IMMEDIATE_START_MS), 1 + waitsBefore);
    return this.withDowntimes(longer, job, handover);
  }

  /**
   * What to add to the usual wait when pools are compared for a job with a deadline. With it, the job ends first
   * where its wait's bound is shortest. Where the bound is too long, it ends just late, and later for lower odds.
   */
  marginMs(job: Job, handover: Handover): number {
    if (job.dueMs === Infinity) return 0;
    const leftMs = job.dueMs - handover.atMs;
    const holdMs = this.pool.holdMs(job);
    // A job whose limit does not fit may still be expected to end in time.
    const slackMs = holdMs < leftMs ? leftMs - holdMs : leftMs / 2;
    const chance = this.chanceWithin(job, slackMs, handover);
    const cautiousMs =
      chance >= BOUND_CHANCE
        ? Math.min(slackMs, queuedMs(this.forecast(job, handover), BOUND_CHANCE))
        : slackMs + (1 - chance) * SECOND_MS;
    return Math.max(0, cautiousMs - this.waitMs(job, handover));
  }

  /**
   * The odds that a partner gave this job's deadline, if they hold for a handover at that time. The partner was
   * asked about one job that comes at once, with none of ours ahead of it.
   */
  promisedChance(job: Job, handoverMs: number): number | undefined {
    const offer = this.offerFor(job, this.clock.nowMs);
    const [oldest] = this.pending;
    if (offer?.probability === undefined || offer.deadlineMs !== job.dueMs) return undefined;
    if (job.array || (oldest && oldest.job !== job)) return undefined;
    const lastMs = job.submitMs + Math.min(offer.startInMs, OFFER_STANDS_MS) + PARTNER_TRIP_MS;
    const isInTime = handoverMs + this.pool.transferMs(job) <= lastMs;
    return isInTime ? this.model.offers.chanceOf(offer.probability) : undefined;
  }

  /** How long a run has been in the queue. Negative while it is still on its way there. */
  waitedMs({ startMs, transferMs }: ActiveRun): number {
    return this.clock.nowMs - startMs - transferMs - this.pool.overheadMs;
  }

  isOverdue(run: ActiveRun): boolean {
    const waitedMs = this.waitedMs(run);
    const isPastBound =
      waitedMs > run.expectedWaitMs && run.wait!.chanceWithin(waitedMs) >= OVERDUE_CHANCE;
    return isPastBound || this.hasFailedToStart(run);
  }

  /** What is left of a pending run's wait, given how long it has lasted. */
  remaining(run: ActiveRun): WaitForecast {
    const waitedMs = this.waitedMs(run);
    // A slow launch says nothing of the queue.
    return afterWaiting(
      run.wait!,
      waitedMs < IMMEDIATE_START_MS ? Math.min(0, waitedMs) : waitedMs,
    );
  }

  /** When a pending run should begin. One that starts at once, or as offered, is given the usual launch. */
  expectedBeginMs(run: ActiveRun): number {
    const { nowMs } = this.clock;
    const { expectedWaitMs, job } = run;
    const sentMs = run.startMs + run.transferMs;
    const isKnown =
      freshOffer(job, this.pool, nowMs) !== undefined || run.wait!.boundMs(0.5) <= FIRST_BIN_MS;
    return isKnown && this.waitedMs(run) <= expectedWaitMs
      ? Math.max(nowMs, sentMs + expectedWaitMs + this.pool.usualLaunchMs)
      : nowMs + Math.ceil(afterWaiting(run.wait!, nowMs - sentMs).boundMs(0.5));
  }

  private learnt(job: Job, { atMs: handoverMs, freeCpus }: Handover): WaitForecast {
    const { atMs, ownCpus, oldest } = this.reported;
    const { cpus, gpus } = this.pool.heldBy(job);
    const limitMs = this.pool.enforcedLimitMs(job);
    // A later handover waits until our own jobs have left room for it.
    const leftCpus = handoverMs > this.clock.nowMs ? Math.max(freeCpus, cpus) : freeCpus;
    const addedCpus = coarse(
      Math.max(0, this.pool.capacity.cpus - leftCpus) - ownCpus,
      this.model.idleCpus - cpus,
    );
    const offeredMs = offerFrom(this.pool, job)?.startInMs;
    // Rounded to a power of two in minutes, so that like jobs share a forecast.
    const minutes = (handoverMs - atMs) / MINUTE_MS;
    const inMs = minutes < 1 ? 0 : MINUTE_MS * 2 ** Math.round(Math.log2(minutes));
    const key = `${cpus} ${gpus} ${limitMs} ${addedCpus} ${inMs} ${offeredMs ?? ''}`;
    let forecast = this.forecasts.get(key);
    if (!forecast) {
      const added = {
        cpus: addedCpus,
        waitedMs: oldest.cpus <= cpus ? oldest.waitedMs : 0,
        inMs,
        offeredMs,
      };
      this.forecasts.set(
        key,
        (forecast = this.model.forecast({ cpus, gpus, limitMs }, atMs, added)),
      );
    }
    return forecast;
  }

  /**
   * A run keeps the forecast from its handover, unless the model is new or has since learnt far more, or
   * a start was expected at once and has not come. Each run is then forecast anew, behind the older ones.
   */
  private forecastPendingAgain(knowsMore: boolean): void {
    let freeCpus = this.pool.free.cpus;
    for (const run of [...this.pending].reverse()) {
      freeCpus += run.held.cpus;
      const handover = { atMs: run.startMs, freeCpus };
      if (knowsMore) {
        run.wait = this.forecast(run.job, handover);
        run.expectedWaitMs = this.waitMs(run.job, handover);
      } else if (this.hasFailedToStart(run)) {
        run.wait = this.withDowntimes(this.learnt(run.job, handover), run.job, handover);
      }
    }
  }

  private hasFailedToStart(run: ActiveRun): boolean {
    return run.expectedWaitMs === 0 && this.waitedMs(run) >= IMMEDIATE_START_MS;
  }

  private offeredMs(job: Job, atMs: number): number | undefined {
    const offer = this.offerFor(job, atMs);
    return offer && Math.max(0, Math.ceil(job.submitMs + offer.startInMs - atMs));
  }

  private offerFor(job: Job, atMs: number): Offer | undefined {
    const offer = freshOffer(job, this.pool, atMs);
    return (offer?.pool ?? this.pool.name) === this.pool.name ? offer : undefined;
  }
}

/** Rounds a large count up by an eighth at most, so that the tasks of an array share forecasts, but not across `edge`. */
function coarse(count: number, edge: number): number {
  const step = 2 ** Math.max(0, Math.floor(Math.log2(Math.abs(count))) - 3);
  const rounded = Math.ceil(count / step) * step;
  return count <= edge ? Math.min(rounded, edge) : rounded;
}

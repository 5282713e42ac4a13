import { clamp } from '../../model/clamp.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS } from '../../model/units.ts';
import { total } from '../../model/total.ts';
import { BINS, IMMEDIATE_START_MS, placeOf } from './bins.ts';
import { sizeClassOf } from './job-group.ts';
import type { SavedExperience } from './saved.ts';
import type { Situation } from './situation.ts';

/** Situations are of one kind if the limits of the jobs ahead give a wait between the same two of these. */
const KIND_BOUNDS_MS = [0, 15 * MINUTE_MS, 4 * HOUR_MS, 2 * DAY_MS];
export const KINDS = KIND_BOUNDS_MS.length + 1;
/** The least weight of a new forecast in the usual one. */
const RECENCY = 0.01;

/** A backlog counts as long if only this share of jobs have met a longer one. Steps, in bins, shrink from the first to the least. */
const LONG_BACKLOG = { share: 0.02, firstStep: 20, leastStep: 0.05 };

/** Any pool is taken to have seen this backlog. */
const LEAST = { ms: IMMEDIATE_START_MS, jobs: 16 };
const LEAST_BACKLOG = [placeOf(LEAST.ms), Math.log2(LEAST.jobs)];

/**
 * Two measures of what a job waits behind, in doublings: how long that should take, and how many jobs it is. The
 * second needs no guess at run times.
 */
export function backlogOf({ likelyTurnMs, turnMs, all, cpus }: Situation): number[] {
  const ms = Math.max(likelyTurnMs < Infinity ? likelyTurnMs : 0, all.work / cpus);
  return [placeOf(ms), turnMs > 0 ? Math.log2(1 + all.jobs) : 0];
}

export function kindOf({ turnMs }: Situation): number {
  return KIND_BOUNDS_MS.filter((ms) => turnMs > ms).length;
}

/** What a model has seen, which says how far it can be trusted. A pool that was always idle teaches little of a full one. */
export class Experience {
  constructor(
    readonly seen: SavedExperience = {
      waitsByKind: new Array<number>(KINDS).fill(0),
      longestMs: 0,
      longBacklog: LEAST_BACKLOG,
      usual: {},
    },
  ) {}

  get waits(): number {
    return total(this.seen.waitsByKind);
  }

  /** By how many bins, or doublings, the job's backlog exceeds nearly all that have been learnt from. */
  excessOf(situation: Situation): number {
    return Math.max(
      0,
      ...backlogOf(situation).map((size, at) => size - this.seen.longBacklog[at]!),
    );
  }

  /** The first bin that no wait has reached. */
  firstUnseenBin({ all }: Situation): number {
    return Math.min(BINS, Math.ceil(placeOf(Math.max(this.seen.longestMs, all.oldestMs))));
  }

  /** The mean of the recent forecasts for jobs of about this size, as from `startedBefore`. */
  usualFor(situation: Situation): readonly number[] | undefined {
    return this.seen.usual[sizeClassOf(situation.request)]?.before;
  }

  onForecast(situation: Situation, before: Float64Array, weight: number): void {
    const usual = (this.seen.usual[sizeClassOf(situation.request)] ??= {
      weight: 0,
      before: [...before],
    });
    usual.weight += weight;
    const share = weight * Math.max(RECENCY, 1 / usual.weight);
    for (let bin = 0; bin <= BINS; bin++)
      usual.before[bin]! += share * (before[bin]! - usual.before[bin]!);
  }

  onStart(
    { kind, backlog, weight }: { kind: number; backlog: readonly number[]; weight: number },
    waitedMs: number,
  ): void {
    this.seen.waitsByKind[kind]!++;
    const step = weight * Math.max(LONG_BACKLOG.leastStep, LONG_BACKLOG.firstStep / this.waits);
    this.seen.longBacklog = this.seen.longBacklog.map((long, at) => {
      const change = clamp(backlog[at]! - long, -LONG_BACKLOG.share * step, step);
      return Math.max(LEAST_BACKLOG[at]!, long + change);
    });
    this.seen.longestMs = Math.max(this.seen.longestMs, waitedMs);
  }
}

import { setTimeout as delay } from 'node:timers/promises';
import { totalOf } from '../../model/total.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { BATCH_PACE } from '../../model/reports.ts';

/** A report lists the jobs and the nodes. */
const QUERIES_A_REPORT = 2;
/** The share of a stated bound that reports may take. */
const REPORTS_SHARE = 0.4;
/** For so long after its first report, a site with no jobs may be asked as often as one with jobs. */
const START_MS = 5 * SECOND_MS;
/** Each listing in the last minute adds this share of a period to the pause before the next. */
const PAUSE_SHARE = 1 / 20;

/** What a poll asks of the batch system, besides reading the records: nothing, our own jobs, or a `report`. */
export type Scope = 'nothing' | 'listing' | 'report';

/** How much a listing is wanted: an attempt cannot end without it, or it would only say why one waits. */
export type Want = 'needed' | 'useful' | undefined;

interface Rate {
  readonly periodMs: number;
  /** Queries in any minute. */
  readonly most: number;
}

interface Spent {
  count: number;
  readonly scope: Scope;
  /** How many of them come from the share of the regular reports. */
  readonly regular: number;
  /** When the answer came, which is no sooner than any of the queries. */
  atMs: number;
}

/**
 * Bounds the queries that a batch system gets in any minute. The regular reports have a share of their own, and
 * everything else draws on what is spare, so nothing can keep a report from being made.
 */
export class Allowance {
  private readonly busy: Rate;
  private readonly idle: Rate;
  private spent: Spent[] = [];
  private reportedMs = -Infinity;
  private startedMs = Infinity;
  private restUntilMs = 0;

  constructor(
    reportEveryMs: number,
    queriesPerMinute: number | undefined,
    private readonly hasJobs: () => boolean,
  ) {
    const { reportEveryMs: usualMs, queries, idleQueries } = BATCH_PACE;
    const most =
      queriesPerMinute ?? Math.max(idleQueries, Math.floor((queries * usualMs) / reportEveryMs));
    const reports = Math.max(1, Math.floor((most * REPORTS_SHARE) / QUERIES_A_REPORT));
    const periodMs = Math.max(reportEveryMs, queriesPerMinute ? MINUTE_MS / reports : 0);
    this.busy = { periodMs, most };
    this.idle =
      periodMs < usualMs
        ? this.busy
        : { periodMs: Math.max(periodMs, MINUTE_MS), most: idleQueries };
  }

  /** The time between two reports, at most. */
  get longestPeriodMs(): number {
    return this.idle.periodMs;
  }

  /** How many queries that can wait may go with a report. */
  get besidesReport(): number {
    return this.isReportDue(true) ? Math.min(this.leisure, this.room - QUERIES_A_REPORT) : 0;
  }

  /** What the next poll may ask. A site in trouble is asked for a report sooner, since it gets no work until then. */
  scope(want: Want, isInTrouble: boolean): Scope {
    const nowMs = performance.now();
    const listings = this.recent.filter(({ scope, regular }) => scope !== 'nothing' && !regular);
    const pauseMs = listings.length * PAUSE_SHARE * this.busy.periodMs;
    const isRested = nowMs >= (listings.at(-1)?.atMs ?? 0) + pauseMs;
    if (this.isReportDue(isInTrouble) && this.room >= QUERIES_A_REPORT) return 'report';
    if (!isRested) return 'nothing';
    if (isInTrouble) return this.spare >= QUERIES_A_REPORT ? 'report' : 'nothing';
    return want && (want === 'needed' ? this.spare : this.leisure) > 0 ? 'listing' : 'nothing';
  }

  /** Counts queries that are about to be made. Call the result afterwards, with how many were, if that is known. */
  spend(scope: Scope, count: number): (made?: number) => void {
    const isRegular = scope === 'report' && this.isReportDue(true);
    const spent = { count, scope, regular: isRegular ? QUERIES_A_REPORT : 0, atMs: Infinity };
    if (count > 0) this.spent.push(spent);
    return (made = count) => {
      spent.count = made;
      spent.atMs = performance.now();
      if (scope !== 'report') return;
      this.reportedMs = spent.atMs;
      this.startedMs = Math.min(this.startedMs, spent.atMs);
    };
  }

  /** Makes one query that can wait. A server that is slow to answer gets as long again to rest. */
  async atLeisure<Answer>(query: () => Promise<Answer>, isClosed: () => boolean): Promise<Answer> {
    while (!isClosed() && (this.leisure < 1 || performance.now() < this.restUntilMs))
      await delay(SECOND_MS / 4, undefined, { ref: false });
    const [settle, askedMs] = [this.spend('nothing', 1), performance.now()];
    try {
      return await query();
    } finally {
      settle();
      this.restUntilMs = 2 * performance.now() - askedMs;
    }
  }

  private isReportDue(isUrgent: boolean): boolean {
    const { periodMs } = isUrgent ? this.busy : this.rate;
    return performance.now() >= this.reportedMs + periodMs;
  }

  private get rate(): Rate {
    return this.hasJobs() || performance.now() < this.startedMs + START_MS ? this.busy : this.idle;
  }

  private get recent(): Spent[] {
    const sinceMs = performance.now() - MINUTE_MS;
    return (this.spent = this.spent.filter(({ atMs }) => atMs >= sinceMs));
  }

  private get room(): number {
    return this.rate.most - totalOf(this.recent, ({ count }) => count);
  }

  /** What is spare for queries that can wait. A third is kept for those that cannot. */
  private get leisure(): number {
    return this.spare - Math.floor(spareOf(this.rate) / 3);
  }

  private get spare(): number {
    const used = totalOf(this.recent, ({ count, regular }) => Math.max(0, count - regular));
    return Math.min(this.room, spareOf(this.rate) - used);
  }
}

const spareOf = ({ most, periodMs }: Rate) =>
  most - QUERIES_A_REPORT * Math.ceil(MINUTE_MS / periodMs);

import type { SiteSpec } from '../../model/grid.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { reportPeriodMs } from '../../sites/kinds.ts';
import type { SiteReport } from '../../sites/site.ts';

const DEFAULT_GRACE_MS = 30 * MINUTE_MS;
/** A site that has missed this many reports gets no work. */
const MISSED_REPORTS = 3;
/** The least time before a report is overdue. A busy site may take this long over one poll. */
const LEAST_PATIENCE_MS = 10 * SECOND_MS;

export type SiteState = 'up' | 'stale' | 'down';

/** What has been heard from one remote site, and how long ago. */
export class SiteHealth {
  report: SiteReport | undefined;
  reportedMs: number | undefined;
  problem: string | undefined;
  readonly graceMs: number;
  private readonly periodMs: number;
  /** How long the site has been silent while the broker was awake, so that a laptop that sleeps loses no jobs. */
  private silentMs = 0;

  constructor(site: SiteSpec) {
    this.graceMs = site.reach?.graceMs ?? DEFAULT_GRACE_MS;
    this.periodMs = reportPeriodMs(site);
  }

  get state(): SiteState {
    const periodMs = this.report?.periodMs ?? this.periodMs;
    const patienceMs = Math.max(LEAST_PATIENCE_MS, MISSED_REPORTS * periodMs);
    const overdue = this.problem !== undefined || this.silentMs > patienceMs;
    if (!overdue) return this.report ? 'up' : 'stale';
    return this.silentMs > this.graceMs ? 'down' : 'stale';
  }

  onReport(report: SiteReport, nowMs: number): void {
    this.report = report;
    this.reportedMs = nowMs;
    this.problem = undefined;
    this.silentMs = 0;
  }

  onSilence(durationMs: number): void {
    this.silentMs += durationMs;
  }
}

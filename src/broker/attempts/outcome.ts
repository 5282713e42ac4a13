import type { Outcome, Refusal, Run } from '../../engine/policy.ts';
import { MAX_REQUEUES } from '../../model/recovery.ts';
import { formatDuration, SECOND_MS } from '../../model/units.ts';
import { listSome } from '../../model/words.ts';
import { neverBegan, type EndReport } from '../../sites/site.ts';
import {
  waitsAtSite,
  type AttemptRecord,
  type JobRecord,
  type PoolName,
  type Setbacks,
  type StopOutcome,
} from '../store/records.ts';

export const CANCELLED = 'cancelled on request';

export const NOT_FIRM = 'it asks for a firm promise, and none could be made for its deadline';

/** A site may record times in whole seconds. */
const CLOCK_ROUNDING_MS = SECOND_MS;

const NO_SETBACKS: Setbacks = { faults: 0, failures: 0, avoid: [] };

export interface Conclusion extends EndReport {
  /** The broker gave the attempt up, and its site has not said that it is over. */
  readonly mayRunOn?: boolean;
}

/** Whether the attempt was seen to begin. */
export function hasBegun(report: EndReport, job: JobRecord): boolean {
  return !neverBegan(report) && (report.startedMs !== undefined || !waitsAtSite(job));
}

/** The time to charge for. A lost attempt is charged the most that it can have run, so that a budget holds. */
export function chargedMs(
  report: Conclusion,
  attempt: AttemptRecord,
  job: JobRecord,
  nowMs: number,
): number {
  const { how, startedMs, endedMs, suspendedMs = 0, mayRunOn } = report;
  const { needs } = job;
  const since = (ms: number) => Math.max(0, ms - (startedMs ?? attempt.startedMs) - suspendedMs);
  const begun = hasBegun(report, job);
  if (endedMs !== undefined) return begun ? since(endedMs) : 0;
  if (how !== 'lost' || (!begun && needs.budget === undefined)) return 0;
  if (attempt.limitMs === null) return since(nowMs);
  return mayRunOn && needs.budget !== undefined
    ? attempt.limitMs
    : Math.min(attempt.limitMs, since(nowMs));
}

/** What a site's report means for the job. One that ended by itself keeps its result, even if a stop was on its way. */
export function outcomeOf({ how, exitCode }: EndReport, stopAs: StopOutcome | null): Outcome {
  switch (how) {
    case 'exited':
      return exitCode === 0 ? 'completed' : 'failed';
    case 'limit':
      return 'timeout';
    case 'stopped':
      return stopAs ?? 'cancelled';
    case 'unstarted':
    case 'site-fault':
    case 'refused':
      return stopAs ?? 'requeued';
    case 'failed':
      return 'failed';
    case 'lost':
      return stopAs === 'cancelled' ? 'cancelled' : 'lost';
  }
}

/** The job's new count of setbacks, if this one earns it another attempt. */
export function setbacksAfter(
  { needs: { retries = 0, continues = 0, requeue = true, signal }, setbacks }: JobRecord,
  { site, pool, stopAs, limitMs }: AttemptRecord,
  outcome: Outcome,
  ranMs: number,
): Setbacks | undefined {
  const before = setbacks ?? NO_SETBACKS;
  const { faults, failures, timeouts = 0, avoid } = before;
  if (stopAs === 'cancelled') return undefined;
  // Many programs save their work when they are warned, and exit with an error to say that it is unfinished.
  const wasWarned =
    signal &&
    limitMs !== null &&
    ranMs + CLOCK_ROUNDING_MS >= limitMs - signal.secondsBefore * SECOND_MS;
  const isOutOfTime = outcome === 'timeout' || (outcome === 'failed' && wasWarned);
  if (isOutOfTime && timeouts < continues) return { ...before, timeouts: timeouts + 1 };
  if (outcome === 'failed' && failures < retries) return { ...before, failures: failures + 1 };
  if (outcome === 'lost' && requeue && faults < MAX_REQUEUES)
    return { ...before, faults: faults + 1, avoid: [...avoid, { site, pool }] };
  return undefined;
}

export function withRefusal(
  { setbacks }: JobRecord,
  { site, pool }: PoolName,
  reason: string,
): Setbacks {
  const before = setbacks ?? NO_SETBACKS;
  return { ...before, refusals: [...(before.refusals ?? []), { site, pool, reason }] };
}

/** Why a job that every pool has refused cannot run. */
export function refusedEverywhere({ refusals = [] }: Setbacks): string {
  const causes = new Set(refusals.map(({ site, reason }) => `${site}: ${reason}`));
  return causes.size === 1 ? refusals[0]!.reason : listSome([...causes], 4, '; ');
}

export function reasonFor(
  outcome: Outcome,
  report: EndReport,
  run: Run | undefined,
): string | null {
  const { detail, exitCode } = report;
  if (outcome === 'requeued' && neverBegan(report)) return detail ?? null;
  if (outcome === 'completed' || outcome === 'requeued') return null;
  const kept = report.keep && detail ? `; ${detail}` : '';
  if (outcome === 'cancelled') return CANCELLED + kept;
  if (outcome !== 'timeout' || !run) return detail ?? `exit code ${exitCode ?? 'unknown'}`;
  const after = formatDuration(run.allowedMs);
  const forBudget = run.allowedMs < run.job.limitMs && run.job.budget < Infinity && run.price > 0;
  return forBudget
    ? `stopped after ${after}, when its budget ran out${kept}`
    : `stopped at its limit of ${after}${kept}`;
}

export function outOfBudget(reason: string | null): string {
  return `${reason ?? 'it was stopped to be moved'}; its budget leaves nothing for another attempt`;
}

export function fitsNoPool({ reason }: Refusal): string {
  return `it fits no pool of the present grid (${reason})`;
}

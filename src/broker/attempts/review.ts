import { graceMsOf } from '../../job-options/stored.ts';
import { stallAfterMs } from '../../model/recovery.ts';
import { formatDuration, SECOND_MS } from '../../model/units.ts';
import type { AttemptsContext } from './attempts.ts';
import { fitsNoPool } from './outcome.ts';
import { specOf } from '../engine-specs.ts';
import { waitsAtSite, type NewAttempt } from '../store/records.ts';

/** After this long a command counts as begun, at a site that does not report beginnings. */
const SLOWEST_SETUP_MS = 30 * SECOND_MS;

export type Context = Pick<AttemptsContext, 'store' | 'engine' | 'fleet' | 'access'>;

/**
 * Within a step: takes up what the state of a site shows of an attempt that is out there. Returns why the
 * attempt must be given up, if it must.
 */
export function reviewAttempt(
  attempt: NewAttempt,
  context: Context,
  nowMs: number,
): string | undefined {
  const { store, engine, fleet } = context;
  const { jobId, site, tag, limitMs } = attempt;
  if (fleet.faults.at(site) && hasPassedSetup(attempt, context, nowMs))
    fleet.faults.onStarted(site, attempt.startedMs);
  const health = fleet.health(site);
  if (health?.state === 'down') {
    const detail = `the site ${site} was silent for ${formatDuration(health.graceMs)}`;
    return isWorthWaitingFor(attempt, context) ? undefined : detail;
  }

  // Only the site's own word counts: the broker may have been asleep while the job ended.
  const ranMs = health?.report?.runTimesMs?.get(tag);
  if (ranMs === undefined) return undefined;
  // An outage or a slow upload may have held the command up, and then it can also end later.
  const begunMs = Math.floor((health?.reportedMs ?? nowMs) - ranMs);
  if (engine.onLateStart(jobId, begunMs, nowMs)) store.attempts.begin(attempt, begunMs);
  // The job is read only for the few runs that are overdue.
  if (limitMs === null || ranMs <= stallAfterMs(limitMs)) return undefined;
  return ranMs > stallAfterMs(limitMs, graceMsOf(store.job(jobId)!.needs))
    ? `it stalled at ${site}, long past its limit of ${formatDuration(limitMs)}`
    : undefined;
}

/** For a job that has come back to the queue from a site: ends it if it now fits no pool. */
export function rejectIfUnfit(id: string, { engine, store }: Context, nowMs: number): void {
  const refusal = engine.whyStranded(id);
  if (!refusal) return;
  engine.onEnd(id, 'rejected', nowMs);
  store.endQueued(id, 'rejected', fitsNoPool(refusal), nowMs);
}

function hasPassedSetup(
  { jobId, site, tag }: NewAttempt,
  { store, fleet }: Context,
  nowMs: number,
): boolean {
  const reported = fleet.health(site)?.report?.runTimesMs;
  if (reported) return reported.has(tag);
  const job = store.job(jobId)!;
  return !waitsAtSite(job) && nowMs >= store.attempts.latest(job)!.startedMs + SLOWEST_SETUP_MS;
}

/** Whether to keep an attempt at a silent site. It may have finished, so it is given up only to run elsewhere. */
function isWorthWaitingFor(
  { jobId, site }: NewAttempt,
  { store, engine, fleet, access }: Context,
): boolean {
  const job = store.job(jobId)!;
  if (job.phase === 'delivering') return true;
  if (job.needs.requeue === false || store.attempts.latest(job)!.stopAs !== null) return false;
  const isUp = (name: string) => (fleet.health(name)?.state ?? 'up') === 'up';
  const refusals = engine.filter(specOf(job, access.of(job)));
  return !engine.pools.some(
    ({ index, site: { name } }) => !refusals[index] && name !== site && isUp(name),
  );
}

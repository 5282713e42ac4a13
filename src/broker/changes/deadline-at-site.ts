/** A new deadline for a job that a site has already. Nothing can be arranged for it, so it is only judged. */
import { FIRM, type DeadlinePromise } from '../../model/job.ts';
import { formatDuration } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import { withStatementClosed } from '../history/statements.ts';
import type { JobUpdate } from './wanted-change.ts';

export function whyDeadlineIsRefused(update: JobUpdate, parts: BrokerParts): string | undefined {
  const { job, needs, changed } = update;
  const { deadlineMs = Infinity, limitMs, firm } = needs;
  const promise = promiseFor(update, parts);
  if (!changed.includes('deadlineMs') || (promise && (!firm || promise.kind === 'firm')))
    return undefined;
  const nowMs = parts.scheduler.stepMs;
  // With no limit and no promise, the expected end is only a guess.
  const expected =
    limitMs !== undefined || job.promise ? parts.forecasts.now().expected(job.id) : undefined;
  const finishMs = expected?.finishMs ?? nowMs;
  if (finishMs > deadlineMs)
    return `the deadline cannot be met: job ${job.id} ${expected ? `should finish in about ${formatDuration(finishMs - nowMs)}` : 'has not ended, and that time has passed'}`;
  return firm
    ? `job ${job.id} needs a firm promise, and it could run past that deadline`
    : undefined;
}

/** Within a step: changes the job where it is. */
export function changeAtSite(update: JobUpdate, parts: BrokerParts): void {
  const { store, scheduler } = parts;
  const { job, needs, changed } = update;
  if (changed.includes('deadlineMs')) {
    const promise = promiseFor(update, parts);
    store.updateJob(job.id, {
      ...withStatementClosed(job, scheduler.stepMs),
      promise: promise ? { ...promise, atSubmission: false } : null,
      asked: null,
    });
    scheduler.engine.onDeadline(job.id, needs.deadlineMs!, promise);
  }
  store.updateJob(job.id, { needs });
  scheduler.update([job]);
}

function promiseFor(
  { job, needs }: JobUpdate,
  { scheduler, forecasts }: BrokerParts,
): DeadlinePromise | undefined {
  const { deadlineMs = Infinity } = needs;
  const { engine } = scheduler;
  if (!scheduler.makesPromises || engine.whyOpenEnded(job.id)) return undefined;
  const run = engine.job(job.id)?.run;
  const isCertain = run && !run.pool.site.foreignQueue && run.firmEndMs <= deadlineMs;
  if (isCertain && deadlineMs > scheduler.stepMs) return FIRM;
  const isLater = deadlineMs >= (job.needs.deadlineMs ?? Infinity);
  const stands = job.promise && isLater && !forecasts.now().risk(job.id);
  return stands ? job.promise : undefined;
}

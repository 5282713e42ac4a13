import { LONGEST_REMARK, type News } from '../../api/partner.ts';
import type { FinalState } from '../../model/job.ts';
import { waitsAtSite, type AttemptRecord, type Forward, type JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

type End = NonNullable<News['end']>;

/** What has become of a tag, in the terms that a site uses. */
export function newsOf(forward: Forward, store: Store, nowMs: number): News {
  const { tag } = forward;
  const job = store.forwardedJob(forward);
  if (!job) return { tag, hasJob: false, end: { how: 'unstarted' } };
  const known = { tag, hasJob: true };
  const latest = store.attempts.latest(job);
  // A pool that has refused a job gets no further attempt, so the refusal was of this one.
  const refused = job.setbacks?.refusals?.some(
    ({ site, pool }) => site === latest?.site && pool === latest.pool,
  );
  if (job.state === 'queued') {
    const fault = refused ? undefined : latest?.reason?.slice(0, LONGEST_REMARK);
    return { ...known, pending: 'waiting for room', fault };
  }
  if (waitsAtSite(job)) return { ...known, pending: job.phaseReason?.slice(0, LONGEST_REMARK) };

  // A forwarded job is requeued only by a site that never began it.
  const attempt = refused || latest?.outcome === 'requeued' ? undefined : latest;
  const startedAgoMs = attempt && span(attempt.startedMs, nowMs);
  if (job.state === 'running') return { ...known, startedAgoMs };
  const end = endOf(job.state, job, attempt, store.forwards.isRecalled(forward));
  // Without an exit code, nobody saw it run to an end, so there is no time to charge for.
  if (!attempt || attempt.exitCode === null) return { ...known, end };
  const ranMs = span(attempt.startedMs, attempt.endedMs ?? nowMs);
  const directory = job.files ? job.directory.slice(0, LONGEST_REMARK) : undefined;
  const { exitCode, usage } = attempt;
  const measured = { exitCode, ranMs, directory, usage: usage ?? undefined };
  return { ...known, startedAgoMs, end: { ...end, ...measured } };
}

function endOf(
  state: FinalState,
  { reason }: JobRecord,
  attempt: AttemptRecord | undefined,
  recalled: boolean,
): End {
  const detail = reason?.slice(0, LONGEST_REMARK);
  switch (state) {
    case 'completed':
      return { how: 'exited' };
    case 'timeout':
      return { how: 'limit' };
    case 'failed':
      if (!attempt) return { how: 'failed', detail, refused: true };
      if (!attempt.exitCode) return { how: 'failed', detail };
      return reason === `exit code ${attempt.exitCode}`
        ? { how: 'exited' }
        : { how: 'exited', detail };
    case 'rejected':
      return { how: 'failed', detail, refused: !attempt };
    case 'lost':
      return { how: 'lost', detail };
    case 'cancelled':
      if (!recalled) return { how: 'lost', detail: 'it was cancelled at the partner' };
      return { how: attempt ? 'stopped' : 'unstarted' };
  }
}

export function span(fromMs: number, toMs: number): number {
  return Math.max(0, Math.round(toMs - fromMs));
}

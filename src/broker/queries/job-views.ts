/** Turns records and engine state into the API's answers. */
import type { JobDetail, JobStatus } from '../../api/schemas.ts';
import { dependencyLists } from '../../model/dependencies.ts';
import { isFinal, type JobState } from '../../model/job.ts';
import { SECOND_MS } from '../../model/units.ts';
import { commandOf } from '../attempts/command.ts';
import type { BrokerParts } from '../broker.ts';
import { pathsOf } from '../submission/files.ts';
import { lateMsOf, statedChance } from '../history/statements.ts';
import { optionsShown } from '../../job-options/stored.ts';
import { jobName, waitsAtSite, type AttemptRecord, type JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import type { JobForecasts } from './forecasts.ts';
import { logPath, type LogParts } from './logs.ts';

export const iso = (ms: number) => new Date(ms).toISOString();
export const isoOrNull = (ms: number | null | undefined) =>
  ms === null || ms === undefined ? null : iso(ms);

export const secondsOrNull = (ms: number | undefined) => (ms ? ms / SECOND_MS : null);

/** The attempt behind a job's present state. One from before a retry, or one that was requeued, is not. */
export function presentAttempt(job: JobRecord, store: Store): AttemptRecord | undefined {
  const attempt = job.state === 'queued' ? undefined : store.attempts.latest(job);
  if (job.state === 'running') return attempt;
  return attempt?.outcome === job.state && attempt.endedMs === job.finishedMs ? attempt : undefined;
}

export function shownState(job: JobRecord): JobState {
  return waitsAtSite(job) ? 'queued' : job.state;
}

export function shownReason(job: JobRecord, attempt: AttemptRecord | undefined): string | null {
  const reason = job.phaseReason ?? job.reason;
  return waitsAtSite(job) && attempt ? `in the queue at ${attempt.site}: ${reason ?? ''}` : reason;
}

export function jobStatus(job: JobRecord, store: Store, view?: JobForecasts): JobStatus {
  const { needs, asked } = job;
  const expected = view?.expected(job.id);
  const risk = view?.risk(job.id);
  const attempt = presentAttempt(job, store);
  const state = shownState(job);
  return {
    id: job.id,
    name: jobName(job),
    user: job.user,
    state,
    reason: shownReason(job, attempt),
    skipped: job.skipped === 1,
    // In a long read, the attempt may have ended since the job's record was fetched.
    exitCode: isFinal(state) ? (attempt?.exitCode ?? null) : null,
    site: attempt?.site ?? null,
    pool: attempt?.pool ?? null,
    promise: job.promise?.kind ?? null,
    probability: job.promise?.probability ?? null,
    chance: statedChance(job),
    expectedStartAt: state === 'queued' ? isoOrNull(expected?.startMs) : null,
    expectedFinishAt: isoOrNull(expected?.finishMs),
    basis: view?.basis(job.id) ?? null,
    promisedAtSubmission: job.promise?.atSubmission ?? false,
    atRisk: risk !== undefined,
    riskReason: risk?.reason ?? null,
    asked: asked && { deadline: isoOrNull(asked.deadlineMs), budget: asked.budget ?? null },
    command: commandOf(job),
    directory: job.directory,
    inputs: pathsOf(job, 'inputs'),
    outputs: pathsOf(job, 'outputs'),
    ...optionsShown(needs),
    row: job.row,
    ...dependencyLists(job),
    submittedAt: iso(job.submittedMs),
    startedAt: state === 'queued' ? null : isoOrNull(attempt?.startedMs),
    finishedAt: isoOrNull(job.finishedMs),
    lateSeconds: secondsOrNull(lateMsOf(job)),
    cost: job.cost,
    usage: usageOf(attempt),
    attempt: job.attempt,
    revision: job.revision,
  };
}

const NOT_AN_ARRAY = { tasks: null, lateTasks: null, array: null };

export function jobDetail(
  job: JobRecord,
  view: JobForecasts,
  parts: LogParts & Pick<BrokerParts, 'store'>,
): JobDetail {
  const { store } = parts;
  const attempts = store.attempts.of(job.id).map((attempt) => ({
    number: attempt.number,
    site: attempt.site,
    pool: attempt.pool,
    ...batchJobOf(attempt),
    startedAt: iso(attempt.startedMs),
    finishedAt: isoOrNull(attempt.endedMs),
    outcome: attempt.outcome,
    exitCode: attempt.exitCode,
    reason: attempt.reason,
    usage: usageOf(attempt),
    stdoutPath: logPath(job, attempt, 'stdout', parts),
    stderrPath: logPath(job, attempt, 'stderr', parts),
  }));
  const batchJob = batchJobOf(presentAttempt(job, store));
  return { ...jobStatus(job, store, view), ...batchJob, ...NOT_AN_ARRAY, attempts };
}

function usageOf(attempt: AttemptRecord | undefined): JobStatus['usage'] {
  if (!attempt?.usage) return null;
  const { cpuSeconds = null, peakMemoryBytes = null } = attempt.usage;
  return { cpuSeconds, peakMemoryBytes };
}

function batchJobOf(attempt: AttemptRecord | undefined) {
  return { batchJobId: attempt?.batchJob?.id ?? null, node: attempt?.batchJob?.node ?? null };
}

export function rankOf(state: JobState): number {
  return state === 'running' ? 0 : state === 'queued' ? 1 : state === 'completed' ? 3 : 2;
}

/** How jobs read, in the terminal and in the dashboard. */
import { isFinal } from '../model/job.ts';
import { formatDuration, formatSeconds, MINUTE_MS } from '../model/units.ts';
import { plural } from '../model/words.ts';
import type { JobDetail, JobExplanation, JobStatus } from './schemas.ts';

/** Local time, as `2030-01-31 17:00:00`. */
export function localTime(iso: string | null): string | null {
  if (iso === null) return null;
  // Shifted by hand, because Intl takes seconds over a long list of jobs.
  const date = new Date(iso);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * MINUTE_MS);
  return shifted.toISOString().slice(0, -5).replace('T', ' ');
}

/** Rounded down, so that only a firm promise reads as certain. */
function oddsText(probability: number): string {
  return `${Math.min(99.9, Math.floor(1000 * probability + 1e-6) / 10)}%`;
}

export function promiseText({
  promise,
  probability,
}: Pick<JobStatus, 'promise' | 'probability'>): string | null {
  if (promise !== 'likely') return promise;
  return `likely (${oddsText(probability ?? 0)})`;
}

/** The odds of a deadline that has no promise. A promise states its own. */
export function chanceText({
  promise,
  chance,
}: Pick<JobStatus, 'promise' | 'chance'>): string | null {
  // A broker of an earlier release leaves the field out.
  return promise === null && typeof chance === 'number' ? oddsText(chance) : null;
}

/** `3s late`, or for an array `2 tasks late, by up to 3s`. */
export function lateText({
  lateSeconds,
  lateTasks,
}: Pick<JobStatus, 'lateSeconds'> & Partial<Pick<JobDetail, 'lateTasks'>>): string | null {
  if (!lateSeconds) return null;
  const time = formatSeconds(lateSeconds);
  if (!lateTasks) return `${time} late`;
  return `${plural(lateTasks, 'task')} late, by ${lateTasks > 1 ? 'up to ' : ''}${time}`;
}

type Standing = Pick<
  JobStatus,
  'state' | 'deadline' | 'expectedFinishAt' | 'atRisk' | 'lateSeconds'
>;

/** `already 3s late`, for a job that has not ended by its deadline. */
export function overdueText(
  { state, deadline }: Pick<JobStatus, 'state' | 'deadline'>,
  nowMs = Date.now(),
): string | null {
  const lateMs = nowMs - Date.parse(deadline ?? '');
  return !isFinal(state) && lateMs > 0 ? `already ${formatDuration(lateMs)} late` : null;
}

/** The mark of a job that missed its deadline, or may miss it. */
export function standingText(job: Standing, nowMs = Date.now()): string | null {
  const late = lateText(job) ?? overdueText(job, nowMs);
  if (late) return late;
  if (job.atRisk) return 'at risk';
  const lateMs = Date.parse(job.expectedFinishAt ?? '') - Date.parse(job.deadline ?? '');
  return lateMs > 0 ? `expected ${formatDuration(lateMs)} late` : null;
}

/** The verdict on a pool that does not refuse the job. Its room is looked at only for a job that has no place yet. */
export function fitText({ state, pools }: Pick<JobExplanation, 'state' | 'pools'>): string {
  return state === 'queued' && !pools.some(({ chosen }) => chosen) ? 'has room' : 'eligible';
}

export function runTime({
  startedAt,
  finishedAt,
}: Pick<JobStatus, 'startedAt' | 'finishedAt'>): string | null {
  if (!startedAt) return null;
  return formatDuration(
    Math.max(0, (finishedAt ? Date.parse(finishedAt) : Date.now()) - Date.parse(startedAt)),
  );
}

/** The command as it could be typed again. */
export function commandLine(command: readonly string[]): string {
  return command
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`))
    .join(' ');
}

/** Such as "Slurm job 123 on n7". */
export function batchJobText({
  batchJobId,
  node,
}: Pick<JobDetail, 'batchJobId' | 'node'>): string | null {
  return batchJobId ? `Slurm job ${batchJobId}${node ? ` on ${node}` : ''}` : null;
}

export function isHeld({ state, hold }: Pick<JobStatus, 'state' | 'hold'>): boolean {
  return state === 'queued' && hold;
}

/** A skipped job was there for a failure that did not happen, so it is no failure itself. */
export function fellShort({ state, skipped }: Pick<JobStatus, 'state' | 'skipped'>): boolean {
  return isFinal(state) && state !== 'completed' && !skipped;
}

export function stateText(job: Pick<JobStatus, 'state' | 'hold' | 'skipped'>): string {
  if (isHeld(job)) return 'queued, held';
  return job.skipped ? 'skipped' : job.state;
}

/** An array's tasks by state, with held and skipped ones apart from the other queued and cancelled ones. */
export function taskCounts(
  tasks: NonNullable<JobDetail['tasks']>,
  apart?: { heldTasks: number; skippedTasks: number } | null,
): [word: string, tasks: number][] {
  const { heldTasks: held = 0, skippedTasks: skipped = 0 } = apart ?? {};
  const { completed = 0, running = 0, queued = 0, cancelled = 0, ...failures } = tasks;
  const unfinished = { running, queued: queued - held, held };
  const counts = { completed, ...unfinished, ...failures, cancelled: cancelled - skipped, skipped };
  return Object.entries(counts).filter(([, count]) => count > 0);
}

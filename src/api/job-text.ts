/** How jobs read, in the terminal and in the dashboard. */
import { formatDuration, MINUTE_MS } from '../model/units.ts';
import type { JobStatus } from './schemas.ts';

/** Local time, as `2030-01-31 17:00:00`. */
export function localTime(iso: string | null): string | null {
  if (iso === null) return null;
  // Shifted by hand, because Intl takes seconds over a long list of jobs.
  const date = new Date(iso);
  const shifted = new Date(date.getTime() - date.getTimezoneOffset() * MINUTE_MS);
  return shifted.toISOString().slice(0, -5).replace('T', ' ');
}

/** A promise in words. Its probability is rounded down, so that only a firm promise reads as certain. */
export function promiseText({
  promise,
  probability,
}: Pick<JobStatus, 'promise' | 'probability'>): string | null {
  if (promise !== 'likely') return promise;
  return `likely (${Math.min(99.9, Math.floor(1000 * (probability ?? 0) + 1e-6) / 10)}%)`;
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

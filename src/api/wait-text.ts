/** How a quote's waits read, in the terminal and in the dashboard. */
import { formatDuration, MINUTE_MS, SECOND_MS } from '../model/units.ts';
import { plural } from '../model/words.ts';
import type { QueueWait } from './schemas.ts';

export const FIRST_TASK_TEXT = "These are the waits of the array's first task.";

/** A forecast is not good to the second, so from a minute on it is given in whole minutes. */
export function waitText(seconds: number): string {
  const ms = seconds * SECOND_MS;
  const stepMs = ms < MINUTE_MS ? SECOND_MS : MINUTE_MS;
  return formatDuration(Math.round(ms / stepMs) * stepMs);
}

export function waitBasisText({ guessing, jobsLearnt }: QueueWait): string {
  const jobs = plural(jobsLearnt, 'job');
  if (!guessing) return jobs;
  return jobsLearnt === 0 ? 'a guess: no jobs seen yet' : `a guess: only ${jobs} seen`;
}

/** When a job is given another attempt. The broker and the simulator both follow these rules. */
import { MINUTE_MS } from './units.ts';

/** How often a job is rescheduled after faults that were not its own. */
export const MAX_REQUEUES = 3;

/** The most that a user may ask for, after failures of the job's own. */
export const MAX_RETRIES = 100;

/** The longest time from TERM to KILL that a user may ask for. */
export const MAX_GRACE_SECONDS = 3600;

/** The multiple of its limit at which a run has stalled. The limit is used, so that a wrong estimate kills no job. */
const STALL_FACTOR = 1.5;
/** Slurm rounds a limit up to a minute, and enforces it up to a minute late. */
const STALL_SLACK_MS = 2 * MINUTE_MS;

/** How long after its beginning a run that should have been stopped at `allowedMs` counts as stalled. A grace that it asked for comes on top. */
export function stallAfterMs(allowedMs: number, askedGraceMs = 0): number {
  return Math.ceil(Math.max(STALL_FACTOR * allowedMs, allowedMs + STALL_SLACK_MS)) + askedGraceMs;
}

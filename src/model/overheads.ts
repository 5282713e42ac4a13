/** The time that a real job takes beyond its run time. */
import { wholeMs } from './units.ts';

/** Both are zero in a simulation. */
export interface Overheads {
  /** From the moment a job is due to start until its command runs, at most. */
  readonly launchMs: number;
  /** From the request to stop until the job is killed, at most. */
  readonly graceMs: number;
}

const SHARE_OF_LIMIT = 0.05;
/** Several times what it takes to start or to end a process. */
const LEAST_MS = 100;

/**
 * How much of an overhead a job is allowed. A reservation must cover both in full, so a short job with a
 * deadline is allowed only a share of its limit.
 */
export function allowanceMs(
  overheadMs: number,
  { limitMs = Infinity, deadlineMs = Infinity }: { limitMs?: number; deadlineMs?: number },
): number {
  if (deadlineMs === Infinity || limitMs === Infinity) return overheadMs;
  return Math.min(overheadMs, Math.max(LEAST_MS, wholeMs(SHARE_OF_LIMIT * limitMs)));
}

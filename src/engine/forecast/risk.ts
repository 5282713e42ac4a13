import { formatDuration } from '../../model/units.ts';
import type { Entry } from '../state/entry.ts';
import type { Expectation } from './expectation.ts';

/** Why a deadline may be missed. */
export interface Risk {
  readonly reason: string;
  /** How late the job should end. `Infinity` if nobody can tell when it will. */
  readonly lateMs: number;
  /** Whether the deadline has passed already. */
  readonly overdue?: boolean;
}

/**
 * @param forecast is slow, and is asked only if nothing else settles the matter.
 * @param openEnd as in `Quote`.
 */
export function whyAtRisk(
  job: Entry,
  nowMs: number,
  forecast: () => Expectation | undefined,
  openEnd?: string,
): Risk | undefined {
  const { run, reservation, deadlineMs } = job;
  if (nowMs > deadlineMs) {
    const lateMs = Math.max(nowMs, forecast()?.finishMs ?? Infinity) - deadlineMs;
    const end = lateMs < Infinity ? `, and it ${lateBy(lateMs)}` : '';
    return { reason: `its deadline has passed${end}`, lateMs, overdue: true };
  }
  if (reservation?.pool.availability === 'paused') {
    const { pool, endMs } = reservation;
    // All of the pool's reservations may have to move by as long as it has been paused.
    if (endMs + nowMs - pool.pausedMs <= deadlineMs) return undefined;
    return withNoEnd(
      `its reservation is in ${pool.label}, which has taken no work for ${formatDuration(nowMs - pool.pausedMs)}`,
    );
  }
  if (certainEndMs(job, nowMs) <= deadlineMs) return undefined;
  if (job.promise?.kind === 'firm' && !run && !reservation)
    return withNoEnd('it lost its reservation to a fault, an outage or a drain');
  const expected = forecast();
  if (!expected)
    return withNoEnd(openEnd ?? 'every pool that it can use is faulty, down or drained');
  const lateMs = expected.finishMs - deadlineMs;
  if (lateMs <= 0) return undefined;
  const where = run?.pending ? `is still pending in ${run.pool.label}, and ` : '';
  return { reason: `it ${where}${lateBy(lateMs)}`, lateMs };
}

function lateBy(lateMs: number): string {
  return `is expected to finish ${formatDuration(lateMs)} late`;
}

function withNoEnd(reason: string): Risk {
  return { reason, lateMs: Infinity };
}

/** When the job is certain to have ended. An overdue reservation, as after a restart, guarantees nothing. */
function certainEndMs({ run, reservation }: Entry, nowMs: number): number {
  if (run) return run.firmEndMs;
  return reservation && reservation.startMs >= nowMs ? reservation.endMs : Infinity;
}

import type { Job, View } from '../../engine/policy.ts';
import { isTight, utilisationOf } from './inception.ts';
import { HEAVY } from './situations.ts';

const STEP = 1.5;

/** The time for which jobs gather into a batch. It opens with a job, so an empty grid is never woken. */
export class TimeSlot {
  lengthMs: number;
  private openedMs: number | undefined;

  constructor(
    private readonly leastMs: number,
    private readonly mostMs: number,
  ) {
    this.lengthMs = leastMs;
  }

  /** When the slot closes, opening it if need be. It closes before any waiting job has lost half its laxity. */
  closesMs(waiting: readonly Job[], view: View): number {
    if (utilisationOf(view) === 0) this.lengthMs = this.leastMs;
    const openedMs = (this.openedMs ??= view.nowMs);
    const halfLaxities = waiting
      .filter((job) => !isTight(job, view.nowMs))
      .map(({ dueMs, estimateMs }) => (dueMs - estimateMs - openedMs) / 2);
    return openedMs + halfLaxities.reduce((a, b) => Math.min(a, b), this.lengthMs);
  }

  /** Closes the slot. The next is longer under heavy load, and shorter under light. */
  close(view: View): void {
    if (this.openedMs === undefined) return;
    this.openedMs = undefined;
    this.scale(utilisationOf(view) >= HEAVY ? STEP : 1 / STEP);
  }

  lengthen(): void {
    this.scale(STEP);
  }

  private scale(factor: number): void {
    this.lengthMs = Math.max(
      this.leastMs,
      Math.min(this.mostMs, Math.round(this.lengthMs * factor)),
    );
  }
}

/** Whether a job is placed at once: its deadline is tight, or its reservation begins before the slot closes. */
export function isUrgent(job: Job, nowMs: number, closesMs: number): boolean {
  return isTight(job, nowMs) || (job.reservation?.startMs ?? Infinity) <= closesMs;
}

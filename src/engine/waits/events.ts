import type { ListedJob } from '../../model/reports.ts';

export interface QueueEvent {
  readonly type: 'submit' | 'start' | 'end';
  readonly atMs: number;
  readonly job: ListedJob;
}

const TURN = { submit: 0, start: 1, end: 2 };

/** What has happened to a job. A time that is out of order, as after a change of the clocks, is moved up. */
export function eventsOf(job: ListedJob, submitMs: number): QueueEvent[] {
  const { startMs, endMs } = job;
  const events: QueueEvent[] = [{ type: 'submit', atMs: submitMs, job }];
  if (startMs !== undefined) events.push({ type: 'start', atMs: Math.max(submitMs, startMs), job });
  if (endMs !== undefined)
    events.push({ type: 'end', atMs: Math.max(events.at(-1)!.atMs, endMs), job });
  return events;
}

/** Within one instant submissions come first, so that no forecast knows of a start that it did not precede. */
export function inOrder(events: QueueEvent[]): QueueEvent[] {
  return events.sort((a, b) => a.atMs - b.atMs || TURN[a.type] - TURN[b.type]);
}

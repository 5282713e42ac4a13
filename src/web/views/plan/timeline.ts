import type { JobRow, Plan } from '../../../api/dashboard.ts';
import { lateText, localTime } from '../../../api/job-text.ts';
import { isFinal } from '../../../model/job.ts';
import { MINUTE_MS } from '../../../model/units.ts';
import type { Period } from '../../../report/charts/chart.ts';
import type { Gantt, GanttBar } from '../../../report/charts/gantt.ts';
import { jobHref } from '../../hooks/use-route.ts';
import { placeOf } from '../../words.ts';

/** The past gets this much room, as a share of the future's. */
const PAST = 0.2;
/** A deadline further off than this many times the plan's length would squeeze the plan out of sight. */
const FARTHEST_DEADLINE = 3;

/** @param aheadMs how far to look. By default, far enough for every job. */
export function timelineOf(plan: Plan, nowMs: number, aheadMs?: number): Gantt {
  const jobs = [...plan.ended, ...plan.running, ...plan.waiting];
  const places = [...new Set(jobs.flatMap((job) => placeOf(job) ?? []))].sort();
  const bars = jobs.flatMap((job) => barOf(job, places.indexOf(placeOf(job) ?? '')) ?? []);
  return { period: periodOf(bars, nowMs, aheadMs), lanes: places, bars, nowMs };
}

function barOf(job: JobRow, lane: number): GanttBar | undefined {
  const start = job.startedAt ?? job.expectedStartAt;
  const end = job.finishedAt ?? job.expectedFinishAt;
  if (lane < 0 || start === null || end === null) return undefined;
  const endMs = Date.parse(end);
  const deadlineMs = job.deadline === null ? undefined : Date.parse(job.deadline);
  const label = `${job.id} ${job.name}`;
  const standing = [localTime(job.deadline), lateText(job)].filter(Boolean).join(', ended ');
  const due = standing && `\ndue ${standing}`;
  return {
    lane,
    startMs: Date.parse(start),
    endMs,
    // Once a job has ended, its deadline would only hold a row open.
    deadlineMs: isFinal(job.state) ? undefined : deadlineMs,
    kind: kindOf(job, endMs > (deadlineMs ?? Infinity)),
    label,
    title: `${label}\n${localTime(start) ?? ''} to ${localTime(end) ?? ''}${due}`,
    href: jobHref(job.id),
  };
}

function kindOf({ state }: JobRow, late: boolean): GanttBar['kind'] {
  if (state !== 'queued' && state !== 'running' && state !== 'completed') return 'failed';
  if (late) return 'late';
  return state === 'queued' ? 'planned' : state;
}

function periodOf(bars: readonly GanttBar[], nowMs: number, aheadMs?: number): Period {
  const around = (ms: number): Period => ({
    fromMs: nowMs - PAST * ms,
    toMs: nowMs + ms,
    clock: 'calendar',
  });
  if (aheadMs !== undefined) return around(aheadMs);
  const lengthMs = Math.max(0, ...bars.map(({ endMs }) => endMs - nowMs));
  if (lengthMs === 0) {
    const pastMs = Math.max(MINUTE_MS, ...bars.map(({ startMs }) => nowMs - startMs));
    return { fromMs: nowMs - pastMs, toMs: nowMs + PAST * pastMs, clock: 'calendar' };
  }
  const deadlines = bars
    .map(({ deadlineMs = 0 }) => deadlineMs - nowMs)
    .filter((ms) => ms <= FARTHEST_DEADLINE * lengthMs);
  return around(1.03 * Math.max(MINUTE_MS, lengthMs, ...deadlines));
}

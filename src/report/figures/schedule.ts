import type { Digest } from '../../model/digest.ts';
import { metDeadline, type JobResult } from '../../model/results.ts';
import { formatDuration } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import type { Period } from '../charts/chart.ts';
import { shorten } from '../charts/format.ts';
import { ganttChart, type GanttBar } from '../charts/gantt.ts';
import { lanesChart } from '../charts/lanes.ts';
import type { Figure } from '../figure.ts';

const MOST_OWN_LANES = 40;
const MOST_NAMED_LANES = 50;
const LONGEST_NAME = 60;

export function periodOf({ fromMs, toMs }: Digest): Period {
  return { fromMs, toMs, clock: 'elapsed' };
}

/** A lane for each job, for each pool, or for many jobs at once, as the number of jobs allows. */
export function scheduleFigure(digest: Digest): Figure {
  const { schedule, stepMs } = digest;
  const period = periodOf(digest);
  const common = { title: 'The schedule', wide: true };
  if ('lanes' in schedule) {
    const shade =
      schedule.by === 'pool'
        ? "the more of that pool's CPUs were in use"
        : "the more of the grid's CPUs were held by jobs of that width";
    return {
      ...common,
      caption: `There are too many jobs to draw each. The stronger the shade, ${shade}.`,
      chart: (size) => lanesChart({ period, stepMs, lanes: schedule.lanes }, size),
    };
  }

  const { jobs } = schedule;
  if (jobs.length <= MOST_OWN_LANES) {
    const several = new Set(jobs.map(placeOf)).size > 1;
    const bars = jobs.map((job, lane) => ({
      ...barOf(job, lane),
      label: several ? placeOf(job) : undefined,
      submitMs: job.submitMs,
      deadlineMs: job.deadlineMs,
    }));
    // A deadline soon after the end is worth some room; a distant one would squeeze the bars.
    const reachMs = period.toMs + (period.toMs - period.fromMs) / 2;
    const toMs = Math.max(
      period.toMs,
      ...jobs.map(({ deadlineMs = 0 }) => (deadlineMs <= reachMs ? deadlineMs : 0)),
    );
    return {
      ...common,
      caption: 'Each row is a job, from its submission to its end. Point at a bar for its details.',
      chart: (size) =>
        ganttChart({ period: { ...period, toMs }, lanes: jobs.map(nameOf), bars }, size),
    };
  }

  const laneOf = new Set(jobs.map(placeOf)).size <= MOST_NAMED_LANES ? placeOf : () => 'All pools';
  const lanes = [...new Set(jobs.map(laneOf))].sort(
    new Intl.Collator('en', { numeric: true }).compare,
  );
  const bars = jobs.map((job) => ({
    ...barOf(job, lanes.indexOf(laneOf(job))),
    label: nameOf(job),
  }));
  return {
    ...common,
    caption:
      'Each bar is a job, in the lane of its pool; jobs that ran at once are stacked. Point at a bar for its details.',
    chart: (size) => ganttChart({ period, lanes, bars }, size),
  };
}

function barOf(job: JobResult, lane: number): GanttBar {
  const [startMs, endMs] = [job.startMs!, job.finishMs!];
  const late = job.deadlineMs !== undefined && !metDeadline(job);
  const kind = job.state !== 'completed' ? 'failed' : late ? 'late' : 'ran';
  const whose = job.user ? ` (${shorten(job.user, LONGEST_NAME)})` : '';
  const lateMs = endMs - (job.deadlineMs ?? Infinity);
  const lateness = lateMs > 0 ? `It ended ${formatDuration(lateMs)} after its deadline. ` : '';
  const title =
    `${nameOf(job)}${whose}: ${kind === 'late' ? kind : job.state}. ${lateness}` +
    `Waited ${formatDuration(startMs - job.submitMs)}, and ran for ${formatDuration(endMs - startMs)} ` +
    `on ${plural(job.cpus, 'CPU')} of ${placeOf(job)}.`;
  return { lane, startMs, endMs, kind, title };
}

function nameOf({ id, name }: JobResult): string {
  return shorten(name && name !== id ? `${id} ${name}` : id, LONGEST_NAME);
}

function placeOf({ site = '', pool = '' }: JobResult): string {
  return shorten(site === pool ? site : `${site}/${pool}`, LONGEST_NAME);
}

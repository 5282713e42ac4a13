import { roundStepMs, type Digest } from '../../model/digest.ts';
import { arrayOf, picked, type Indexed } from '../../model/indexed.ts';
import { metDeadline, type Insight, type JobResult } from '../../model/results.ts';
import type { Capacity } from '../metrics.ts';
import { WaitsByClass } from './class-waits.ts';
import { sample, Spans } from './spans.ts';
import { ThroughputMeter } from './throughput.ts';
import { Usage, type RanJob } from './usage.ts';

const MOST_SPANS = 300;
const MOST_JOBS_DRAWN = 500;
const CLASS_SAMPLE = 1000;

/** Summarises a schedule for a report's charts, in two passes over its jobs. Undefined if no job ran. */
export function digestOf(
  jobs: Indexed<JobResult>,
  grid: Capacity,
  insight: Insight = {},
): Digest | undefined {
  const { ran, fromMs, toMs } = extentOf(jobs);
  if (toMs <= fromMs) return undefined;

  const spans = new Spans(fromMs, toMs, roundStepMs(toMs - fromMs, MOST_SPANS));
  const usage = new Usage(grid, spans);
  if (usage.cpus === 0) return undefined;
  const runMs = (job: RanJob, pool = usage.poolOf(job)) =>
    Math.round((job.finishMs - job.startMs) * (pool?.speed ?? 1));
  const waits = new WaitsByClass(sample(ran, CLASS_SAMPLE).map((job) => runMs(job)));
  const meter = ThroughputMeter.over(fromMs, toMs);
  const [missed, cost] = [spans.zeros(), spans.zeros()];
  for (let index = 0; index < jobs.length; index++) {
    const job = jobs.at(index)!;
    if (job.deadlineMs !== undefined && !metDeadline(job)) missed[spans.indexOf(job.deadlineMs)]!++;
    if (job.cost > 0) cost[spans.indexOf(job.finishMs ?? toMs)]! += job.cost;
    if (!hasRun(job)) continue;
    const pool = usage.poolOf(job);
    waits.add(runMs(job, pool), job.startMs - job.submitMs);
    if (!pool) continue;
    usage.add(job, pool);
    meter?.add(job);
  }

  let spent = 0;
  return {
    ...insight,
    fromMs,
    toMs,
    stepMs: spans.stepMs,
    load: usage.load(),
    missed,
    costSoFar: cost.map((part) => (spent += part)),
    balance: usage.balance(),
    classes: waits.classes(),
    schedule: ran.length <= MOST_JOBS_DRAWN ? { jobs: arrayOf(ran) } : usage.schedule(),
    throughput: meter?.throughput(usage.cpus),
  };
}

/** The jobs that ran, and the time from the first submission to the last finish. */
function extentOf(jobs: Indexed<JobResult>) {
  const places = new Uint32Array(jobs.length);
  let [count, fromMs, toMs] = [0, Infinity, -Infinity];
  for (let index = 0; index < jobs.length; index++) {
    const job = jobs.at(index)!;
    fromMs = Math.min(fromMs, job.submitMs);
    if (!hasRun(job)) continue;
    places[count++] = index;
    toMs = Math.max(toMs, job.finishMs);
  }
  return { ran: picked(jobs, places.subarray(0, count)) as Indexed<RanJob>, fromMs, toMs };
}

function hasRun(job: JobResult): job is RanJob {
  return job.startMs !== undefined && job.finishMs !== undefined;
}

import { total } from '../../model/total.ts';
import type { BatchJob } from '../batch/dialect.ts';
import { readCount, readInstant } from '../shell/poll.ts';

/** For `squeue -o`. The name comes last, because it may hold anything. */
export const JOB_FORMAT = '%F|%K|%U|%T|%P|%C|%V|%S|%e|%r|%j';

/** The most tasks that we submit as one array. */
export const LARGEST_ARRAY = 1000;

const ENDED =
  /^(BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT)/;
const LIVE = new Map<string, BatchJob['phase']>([
  ['PENDING', 'pending'],
  ['RUNNING', 'running'],
  ['COMPLETING', 'exiting'],
]);

/** A line of `squeue`: a job, a task of an array, or all of an array's waiting tasks. Times are the site's. */
export interface SlurmJob extends BatchJob {
  /** Empty unless it is an array. */
  readonly tasks: readonly { first: number; last: number; step: number }[];
  readonly uid: string;
  readonly partitions: readonly string[];
  readonly cpus: number;
  /** These and `endMs` are NaN where Slurm has none. */
  readonly submittedMs: number;
  readonly startMs: number;
}

export function parseJob(line: string): SlurmJob {
  const [id = '', tasks = '', uid = '', state = '', partitions = '', cpus, ...rest] =
    line.split('|');
  const [submitted, start, end, reason = '', ...name] = rest;
  const [startMs, endMs] = [readInstant(start), readInstant(end)];
  return {
    id,
    tasks: [...tasks.replace(/%.*/, '').matchAll(/(\d+)(?:-(\d+)(?::(\d+))?)?/g)].map(
      ([, first, last = first, step]) => ({
        first: readCount(first),
        last: readCount(last),
        step: readCount(step) || 1,
      }),
    ),
    uid,
    state,
    phase: LIVE.get(state) ?? (ENDED.test(state) ? 'ended' : 'other'),
    hasReason: reason !== 'None',
    cancelledWhilePending: state === 'CANCELLED' && !(endMs > startMs),
    partitions: partitions.split(','),
    cpus: readCount(cpus),
    submittedMs: readInstant(submitted),
    startMs,
    endMs,
    reason,
    name: name.join('|'),
  };
}

export function taskCount({ tasks }: SlurmJob): number {
  const counts = tasks.map(({ first, last, step }) => Math.floor((last - first) / step) + 1);
  return Math.max(1, total(counts));
}

/** One entry for each task of a job of ours, with the id that `scancel` takes. A plain job is task 0. */
export function eachTask(job: SlurmJob): (SlurmJob & { index: number })[] {
  if (job.tasks.length === 0) return [{ ...job, index: 0 }];
  return job.tasks.flatMap(({ first, last, step }) => {
    const tasks = [];
    for (let index = first; index <= Math.min(last, LARGEST_ARRAY - 1); index += step)
      tasks.push({ ...job, id: `${job.id}_${index}`, index });
    return tasks;
  });
}

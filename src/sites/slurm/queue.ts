import type { BatchJob } from '../batch/dialect.ts';
import { readCount, readInstant } from '../shell/poll.ts';
import { gpusInGres } from './nodes.ts';
import { readTimeLimit } from './partitions.ts';

/** For `squeue -O`, with what follows each value, which is not cut. The name comes last, because it may hold anything. */
export const JOB_FORMAT =
  'ArrayJobID:|,ArrayTaskID:|,UserID:|,State:|,Partition:|,NumCPUs:|,SubmitTime:|,StartTime:|,' +
  'EndTime: ,PreemptTime:|,TimeLimit:|,NumNodes:|,tres-per-node:|,Reason:|,Name:';

/** The most tasks that we submit as one array. */
export const LARGEST_ARRAY = 1000;

/** The job's own name comes first, since `squeue` shows only eight characters unasked. Slurm escapes nothing in it. */
export function jobName(own: string, tag: string): string {
  const plain = own.replace(/[^\p{L}\p{M}\p{N}.+=@:-]|[^\0-\uffff]/gu, '_').slice(0, 64);
  return plain ? `${plain}.${tag}` : tag;
}

/** A tag has no dot. Earlier releases named a job by its tag alone. */
export const tagIn = (name: string) => name.slice(name.lastIndexOf('.') + 1);

const ENDED =
  /^(BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT)/;
const LIVE = new Map<string, BatchJob['phase']>([
  ['PENDING', 'pending'],
  ['RUNNING', 'running'],
  ['COMPLETING', 'exiting'],
]);

interface TaskRange {
  readonly first: number;
  readonly last: number;
  readonly step: number;
}

/** A line of `squeue`: a job, a task of an array, or all of an array's waiting tasks. Times are the site's. */
export interface SlurmJob extends BatchJob {
  /** Empty unless it is an array. */
  readonly tasks: readonly TaskRange[];
  /** How many of the array's tasks may run at once. */
  readonly throttle: number;
  readonly uid: string;
  readonly partitions: readonly string[];
  readonly cpus: number;
  /** Only those asked for by node, as with `--gres`. The listing shows no others. */
  readonly gpus: number;
  readonly limitMs: number | undefined;
  /** These and `endMs` are NaN where Slurm has none. */
  readonly submittedMs: number;
  readonly startMs: number;
}

export function parseJob(line: string): SlurmJob {
  const [id = '', tasks = '', uid = '', state = '', partitions = '', cpus, ...rest] =
    line.split('|');
  const [submitted, start, end, limit, nodes, gres, reason = '', ...name] = rest;
  const [startMs, endMs] = [readInstant(start), readInstant(end)];
  return {
    id,
    tasks: tasks === 'N/A' ? [] : readTasks(tasks),
    throttle: readCount(tasks.split('%')[1]) || Infinity,
    uid,
    state,
    phase: LIVE.get(state) ?? (ENDED.test(state) ? 'ended' : 'other'),
    preemptedState:
      /^(COMPLETED|FAILED)$/.test(state) && readInstant(end?.split(' ')[1]) > 0
        ? 'PREEMPTED'
        : undefined,
    hasReason: reason !== 'None',
    cancelledWhilePending: state === 'CANCELLED' && !(endMs > startMs),
    partitions: partitions.split(','),
    cpus: readCount(cpus),
    gpus: readCount(nodes) * gpusInGres(gres),
    limitMs: readTimeLimit(limit),
    submittedMs: readInstant(submitted),
    startMs,
    endMs,
    reason,
    name: name.join('|'),
  };
}

/** Reads an array's indexes, such as `0-8:2,11%3`. */
function readTasks(text: string): TaskRange[] {
  return [...text.replace(/%.*/, '').matchAll(/(\d+)(?:-(\d+)(?::(\d+))?)?/g)].map(
    ([, first, last = first, step]) => ({
      first: readCount(first),
      last: readCount(last),
      step: readCount(step) || 1,
    }),
  );
}

/** The first indexes in these ranges. */
export function firstIndexes(tasks: readonly TaskRange[], most: number): number[] {
  const indexes: number[] = [];
  for (const { first, last, step } of tasks)
    for (let index = first; index <= last && indexes.length < most; index += step)
      indexes.push(index);
  return indexes;
}

/** One entry for each task of a job of ours, with the id that `scancel` takes. A plain job is task 0. */
export function eachTask(job: SlurmJob): (SlurmJob & { index: number })[] {
  if (job.tasks.length === 0) return [{ ...job, index: 0 }];
  return firstIndexes(job.tasks, LARGEST_ARRAY)
    .filter((index) => index < LARGEST_ARRAY)
    .map((index) => ({ ...job, id: `${job.id}_${index}`, index }));
}

import { total } from '../../model/total.ts';
import { readCount, readInstant } from '../remote/look.ts';

/** For `squeue -o`. The name comes last, because it may hold anything. */
export const JOB_FORMAT = '%F|%K|%U|%T|%P|%C|%V|%S|%e|%r|%j';

/** Of those that we send. */
export const LARGEST_ARRAY = 1000;

const ENDED =
  /^(BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT)/;
/** Reasons that lie in the job itself. */
const NEVER_ANYWHERE = /^(PartitionConfig|BadConstraints|DependencyNeverSatisfied)$/;
/** Reasons that may be true of only one of a job's partitions. */
const NEVER_HERE =
  /^(PartitionTimeLimit|Invalid(QOS|Account)|MaxMemPerLimit|(Account|QOS)NotAllowed|QOSMin\w+|\w*Max\w+Per(Job|Node)(Limit)?)$/;

/** A line of `squeue`: a job, a task of an array, or all of an array's waiting tasks. Times are the site's. */
export interface QueuedJob {
  readonly id: string;
  /** Empty unless it is an array. */
  readonly tasks: readonly { first: number; last: number; step: number }[];
  readonly uid: string;
  readonly state: string;
  readonly partitions: readonly string[];
  readonly cpus: number;
  /** Each is NaN where Slurm has none. */
  readonly submittedMs: number;
  readonly startMs: number;
  readonly endMs: number;
  readonly reason: string;
  readonly name: string;
}

export function parseJob(line: string): QueuedJob {
  const [id = '', tasks = '', uid = '', state = '', partitions = '', cpus, ...rest] =
    line.split('|');
  const [submitted, start, end, reason = '', ...name] = rest;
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
    partitions: partitions.split(','),
    cpus: readCount(cpus),
    submittedMs: readInstant(submitted),
    startMs: readInstant(start),
    endMs: readInstant(end),
    reason,
    name: name.join('|'),
  };
}

export function taskCount({ tasks }: QueuedJob): number {
  const counts = tasks.map(({ first, last, step }) => Math.floor((last - first) / step) + 1);
  return Math.max(1, total(counts));
}

/** One entry for each task of a job of ours, with the id that `scancel` takes. A plain job is task 0. */
export function eachTask(job: QueuedJob): (QueuedJob & { index: number })[] {
  if (job.tasks.length === 0) return [{ ...job, index: 0 }];
  return job.tasks.flatMap(({ first, last, step }) => {
    const tasks = [];
    for (let index = first; index <= Math.min(last, LARGEST_ARRAY - 1); index += step)
      tasks.push({ ...job, id: `${job.id}_${index}`, index });
    return tasks;
  });
}

export const hasEnded = ({ state }: QueuedJob) => ENDED.test(state);

export const isPending = ({ state }: QueuedJob) => state === 'PENDING';

/** Slurm also gives `PartitionNodeLimit` while nodes are down, when it can still clear. */
export function canNeverStart({ reason, partitions }: QueuedJob, allNodesUp: boolean): boolean {
  if (NEVER_ANYWHERE.test(reason)) return true;
  const neverHere = NEVER_HERE.test(reason) || (reason === 'PartitionNodeLimit' && allNodesUp);
  return neverHere && partitions.length === 1;
}

export const refusesAccount = ({ reason }: QueuedJob) =>
  /^(Invalid(QOS|Account)|(Account|QOS)NotAllowed)$/.test(reason);

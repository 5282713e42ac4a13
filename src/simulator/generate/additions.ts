/** Adds deadlines or extra load to a log. */
import type { Random } from '../../methods/random.ts';
import { badInput } from '../../model/errors.ts';
import { totalOf } from '../../model/total.ts';
import { SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { cutRuntimeMs, type WorkloadJob } from '../../model/workload.ts';

const MAX_GENERATED = 1_000_000;

/** One deadline in five is tight. Both ranges are multiples of the job's limit. */
const TIGHT_SHARE = 0.2;
const TIGHT = [1, 2] as const;
const LOOSE = [2, 6] as const;

/** Gives deadlines to this share of the jobs that have none. */
export function withDeadlines(
  jobs: readonly WorkloadJob[],
  share: number,
  random: Random,
): WorkloadJob[] {
  return jobs.map((job) => {
    if (job.deadlineMs !== undefined || random.next() >= share) return job;
    const [least, most] = random.next() < TIGHT_SHARE ? TIGHT : LOOSE;
    const seconds = ((job.limitMs ?? job.runtimeMs) / SECOND_MS) * random.between(least, most);
    return { ...job, deadlineMs: job.submitMs + Math.ceil(seconds) * SECOND_MS };
  });
}

/**
 * Adds copies of jobs until CPU time has grown by this share. Each copy arrives with a job drawn at random,
 * which keeps the daily and weekly pattern that compressing the log's time would break.
 */
export function withExtraLoad(
  jobs: readonly WorkloadJob[],
  share: number,
  random: Random,
): WorkloadJob[] {
  limitGenerated(jobs.length * (1 + share));
  const all = [...jobs];
  const ids = new Set(jobs.map((job) => job.id));
  let missing = share * totalWork(jobs);
  let serial = 0;
  while (missing > 0) {
    for (const job of random.shuffled(jobs)) {
      if (missing <= 0) break;
      missing -= workOf(job);
      while (ids.has(`extra-${++serial}`));
      all.push(copyOf(job, `extra-${serial}`, random.pick(jobs).submitMs));
    }
  }
  return all.sort((a, b) => a.submitMs - b.submitMs);
}

/** In CPU-milliseconds. */
export function totalWork(jobs: readonly Omit<WorkloadJob, 'id'>[]): number {
  return totalOf(jobs, workOf);
}

function workOf(job: Omit<WorkloadJob, 'id'>): number {
  return job.cpus * cutRuntimeMs(job);
}

function copyOf(job: WorkloadJob, id: string, submitMs: number): WorkloadJob {
  const deadlineMs =
    job.deadlineMs === undefined ? undefined : job.deadlineMs - job.submitMs + submitMs;
  return { ...job, id, submitMs, deadlineMs, after: undefined, recordedWaitMs: undefined };
}

export function limitGenerated(jobs: number): number {
  if (jobs <= MAX_GENERATED) return jobs;
  throw badInput(`a generated workload may have at most ${plural(MAX_GENERATED, 'job')}`);
}

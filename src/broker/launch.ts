import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Pool, Run } from '../engine/policy.ts';
import type { Launch } from '../sites/site.ts';
import type { Environment, JobRecord, NewAttempt, PoolName } from './store/records.ts';

export function nameOf(pool: Pool): PoolName {
  return { site: pool.site.name, pool: pool.name };
}

export function isPool(name: PoolName, pool: Pool): boolean {
  return name.site === pool.site.name && name.pool === pool.name;
}

export function logPaths(logDirectory: string, { jobId, number }: NewAttempt) {
  const stem = join(logDirectory, number === 1 ? jobId : `${jobId}-attempt-${number}`);
  return { stdoutPath: `${stem}.out`, stderrPath: `${stem}.err` };
}

/** The record of a decision to start a job. */
export function attemptFor(
  job: JobRecord,
  run: Run,
  policy: string,
  running: Iterable<NewAttempt>,
): NewAttempt {
  const number = job.attempt + 1;
  const { reason, scores } = run.rationale ?? {};
  return {
    ...nameOf(run.pool),
    jobId: job.id,
    number,
    // The random part keeps tags apart even if an older copy of the database is put back.
    tag: `${job.id}-${number}-${randomBytes(4).toString('hex')}`,
    gpuSlots: freeGpuSlots(run, running),
    price: run.price,
    rationale: {
      policy,
      reason,
      scores: scores && [...scores].map(([pool, score]) => ({ ...nameOf(pool), score })),
    },
    startedMs: run.startMs,
  };
}

function freeGpuSlots({ job, pool }: Run, running: Iterable<NewAttempt>): number[] {
  if (job.gpus === 0) return [];
  const taken = new Set(
    [...running].flatMap((attempt) => (isPool(attempt, pool) ? attempt.gpuSlots : [])),
  );
  const slots: number[] = [];
  for (let slot = 0; slots.length < job.gpus; slot++) if (!taken.has(slot)) slots.push(slot);
  return slots;
}

export function launchFor(
  job: JobRecord,
  run: Run,
  attempt: NewAttempt,
  environment: Environment,
  logDirectory: string,
): Launch {
  return {
    ...nameOf(run.pool),
    ...logPaths(logDirectory, attempt),
    tag: attempt.tag,
    name: job.name,
    needs: {
      cpus: run.job.cpus,
      memoryBytes: run.job.memoryBytes,
      gpus: run.job.gpus,
      nodes: 1,
      features: job.needs.features ?? [],
    },
    command: job.command,
    directory: job.directory,
    environment: {
      ...environment,
      GRIDLARK_JOB_ID: String(job.submissionId),
      GRIDLARK_TASK: String(job.task ?? ''),
      GRIDLARK_CPUS: String(job.needs.cpus),
    },
    gpuSlots: attempt.gpuSlots,
    limitMs: run.allowedMs === Infinity ? undefined : run.allowedMs,
  };
}

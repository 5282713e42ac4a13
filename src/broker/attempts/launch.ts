import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import type { Engine } from '../../engine/engine.ts';
import type { Pool, Run } from '../../engine/policy.ts';
import type { SiteSpec } from '../../model/grid.ts';
import { SECOND_MS, wholeMs } from '../../model/units.ts';
import { usesBrokersAccount, kindName } from '../../sites/kinds.ts';
import { isFollower } from '../../sites/series.ts';
import type { Launch } from '../../sites/site.ts';
import { afterOwnSetup, commandOf } from './command.ts';
import { ownVariables, portable } from './environment.ts';
import { passedToSlurm } from '../../sbatch/needs.ts';
import { scriptCommand } from '../scripts/command.ts';
import { exportedEnvironment, outsideAnyJob } from '../scripts/environment.ts';
import { scriptRunOf } from '../scripts/script-run.ts';
import { offerTakenBy } from './offer-outcomes.ts';
import { stagedFiles } from '../submission/files.ts';
import { jobName, type JobRecord, type NewAttempt, type PoolName } from '../store/records.ts';
import { graceMsOf, type Needs } from '../../job-options/stored.ts';
import type { Store } from '../store/store.ts';
import { serverCommand } from '../terminal/programs.ts';

export function nameOf(pool: Pool): PoolName {
  return { site: pool.site.name, pool: pool.name };
}

export function isPool(name: PoolName, pool: Pool): boolean {
  return name.site === pool.site.name && name.pool === pool.name;
}

export function poolNamed(name: PoolName, engine: Engine): Pool | undefined {
  return engine.pools.find((pool) => isPool(name, pool));
}

export function logPaths(logDirectory: string, { jobId, number }: NewAttempt) {
  const stem = join(logDirectory, number === 1 ? jobId : `${jobId}-attempt-${number}`);
  return { stdoutPath: `${stem}.out`, stderrPath: `${stem}.err` };
}

/** The record of a decision to start a job. */
export function attemptFor(
  job: JobRecord,
  run: Run,
  { policy, directory }: { policy: string; directory: string | null },
  running: Iterable<NewAttempt>,
): NewAttempt {
  const number = job.attempt + 1;
  const { reason, scores } = run.rationale ?? {};
  return {
    ...nameOf(run.pool),
    jobId: job.id,
    number,
    // The random part keeps tags apart even if an older copy of the database is put back.
    tag: `${job.id}-${number}-${randomUUID().slice(0, 8)}`,
    kind: kindName(run.pool.site),
    directory,
    limitMs: run.allowedMs === Infinity ? null : run.allowedMs,
    gpuSlots: freeGpuSlots(run, running),
    price: run.price,
    rationale: {
      policy,
      reason,
      scores: scores && [...scores].map(([pool, score]) => ({ ...nameOf(pool), score })),
    },
    startedMs: run.startMs,
    offer: number === 1 && job.offers ? offerTakenBy(run) : null,
  };
}

function freeGpuSlots({ job, held, pool }: Run, running: Iterable<NewAttempt>): number[] {
  const ofItsNodes = Math.floor((pool.size.gpus * held.cpus) / pool.size.cpus);
  // A cluster or a partner chooses the GPUs itself.
  const takesAll = job.request?.layout?.exclusive && !pool.site.foreignQueue;
  const count = Math.max(job.gpus, takesAll ? ofItsNodes : 0);
  if (count === 0) return [];
  const taken = new Set(
    [...running].flatMap((attempt) => (isPool(attempt, pool) ? attempt.gpuSlots : [])),
  );
  const slots: number[] = [];
  for (let slot = 0; slots.length < count; slot++) if (!taken.has(slot)) slots.push(slot);
  return slots;
}

export function launchNeeds(needs: Needs): Launch['needs'] {
  const { cpus, memoryBytes = 0, gpus = 0, nodes = 1, features = [], gpuType, layout } = needs;
  return { cpus, memoryBytes, gpus, nodes, features, gpuType, layout };
}

/** What a site is told of an attempt. It is made from records alone, so that a later broker can make the same. */
export function launchFor(
  job: JobRecord,
  attempt: NewAttempt,
  site: SiteSpec | undefined,
  store: Store,
  logDirectory: string,
): Launch {
  // A shell's variables describe this machine, and may hold secrets. A follower has its leader's.
  const isHere = site && usesBrokersAccount(site);
  const inherits = (isHere || job.sendsEnvironment) && !isFollower(attempt.tag);
  const script = store.script(job.submissionId);
  const stored = inherits || script ? store.environment(job.environmentId) : {};
  // A job may submit others, which must not be told that they are that job.
  const submitter = script || 'GRIDLARK_JOB_ID' in stored ? outsideAnyJob(stored) : stored;
  const inherited = !inherits ? {} : isHere ? submitter : portable(submitter);
  const run = script && scriptRunOf(job, attempt, script, site, submitter);
  const environment = {
    ...(run ? exportedEnvironment(run, inherited) : inherited),
    ...ownVariables(job),
    GRIDLARK_JOB_ID: String(job.submissionId),
    GRIDLARK_TASK: String(job.task ?? ''),
    GRIDLARK_ATTEMPT: String(attempt.number - attemptsNeverBegun(attempt, store)),
    GRIDLARK_CPUS: String(job.needs.cpus),
    ...sendersVariables(job, store),
  };
  const { signal, terminal } = job.needs;
  const command = run ? scriptCommand(run, environment) : commandOf(job);
  const { stdoutPath, stderrPath } = logPaths(logDirectory, attempt);
  return {
    stdoutPath,
    stderrPath,
    site: attempt.site,
    pool: attempt.pool,
    tag: attempt.tag,
    name: jobName(job),
    arrayId: job.task === null ? undefined : String(job.submissionId),
    command: afterOwnSetup(terminal ? serverCommand(terminal, command) : command, job),
    batchScript: run
      ? {
          place: job.needs.place ?? {},
          logsIn: run.logsIn,
          options: passedToSlurm(run.options, job.needs.features ?? []),
        }
      : undefined,
    directory: attempt.directory ?? job.directory,
    files: attempt.directory === null ? stagedFiles(job, attempt, store, logDirectory) : undefined,
    environment,
    ownVariables: job.needs.env && Object.keys(job.needs.env),
    umask: job.umask ?? undefined,
    needs: launchNeeds(job.needs),
    // A job may hold a whole node, and yet be given only the GPUs that it asked for.
    gpuSlots: attempt.gpuSlots.slice(0, run ? run.held.gpus : (job.needs.gpus ?? 0)),
    limitMs: run ? run.limitMs : (attempt.limitMs ?? undefined),
    askedLimitMs: job.needs.limitMs,
    warning: signal && { signal: signal.name, beforeMs: wholeMs(signal.secondsBefore * SECOND_MS) },
    askedGraceMs: graceMsOf(job.needs),
    priority: job.needs.priority,
    deadlineMs: job.needs.deadlineMs,
  };
}

/** Such as those that were taken back from a cluster's queue. They have left the job nothing to go on from. */
function attemptsNeverBegun({ jobId, number }: NewAttempt, store: Store): number {
  if (number === 1) return 0;
  return store.attempts
    .of(jobId)
    .filter(({ outcome, startedMs, endedMs }) => outcome === 'requeued' && startedMs === endedMs)
    .length;
}

/** What the broker that forwarded the job gave it, its own id among that. PATH and HOME are ours. */
function sendersVariables({ forwardedAs, environmentId }: JobRecord, store: Store) {
  const stored = forwardedAs === null ? [] : Object.entries(store.environment(environmentId));
  return Object.fromEntries(stored.filter(([name]) => name !== 'PATH' && name !== 'HOME'));
}

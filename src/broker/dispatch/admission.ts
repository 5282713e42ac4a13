/** Gives queued jobs to the engine. */
import type { Engine, Recovered } from '../../engine/engine.ts';
import type { Needs } from '../../job-options/stored.ts';
import type { Access, JobAccess } from '../access/access.ts';
import { poolNamed } from '../attempts/launch.ts';
import { fitsNoPool } from '../attempts/outcome.ts';
import { specOf } from '../engine-specs.ts';
import type { JobRecord } from '../store/records.ts';
import type { QueuedEnd } from '../store/store.ts';
import {
  dependencyStatus,
  reasonForDrop,
  waitsByTask,
  type DependencySources,
  type DependencyStatus,
} from './dependency-status.ts';

export interface AdmissionContext extends DependencySources {
  readonly engine: Engine;
  readonly access: Access;
  readonly nowMs: number;
  /** Records that a queued job can never run. */
  readonly end: (id: string, end: QueuedEnd, reason: string) => void;
}

/** What the tasks of an array have in common. */
interface Shared {
  readonly submissionId: number;
  /** Its tasks differ in their options only after one of them has been changed alone. */
  readonly placed: string;
  readonly access: JobAccess;
  readonly status: DependencyStatus | undefined;
}

/** Each job as the engine takes it, and why it can never run, if that is so. */
function* withSpecs(jobs: Iterable<JobRecord>, context: AdmissionContext) {
  let shared: Shared | undefined;
  for (const job of jobs) {
    const { submissionId } = job;
    const placed = job.task === null ? '' : placementKey(job.needs);
    if (shared?.submissionId !== submissionId || shared.placed !== placed) {
      const status = waitsByTask(job) ? undefined : dependencyStatus(job, context);
      shared = { submissionId, placed, access: context.access.of(job), status };
    }
    const status = shared.status ?? dependencyStatus(job, context);
    yield { job, spec: specOf(job, shared.access, status), drop: status.drop };
  }
}

function placementKey({ cpus, memoryBytes, gpus, gpuType, nodes, site }: Needs): string {
  return [cpus, memoryBytes, gpus, gpuType, nodes, site].join();
}

/** Takes the jobs in order, and ends those that can never run. */
export function admit(
  jobs: Iterable<JobRecord>,
  how: 'arrived' | 'recovered',
  context: AdmissionContext,
): void {
  const { engine, end, nowMs } = context;
  for (const { job, spec, drop } of withSpecs(jobs, context)) {
    if (drop) {
      end(job.id, drop.skipped ? 'skipped' : 'cancelled', reasonForDrop(drop));
      continue;
    }
    const refusal =
      how === 'arrived'
        ? engine.onArrival(spec, nowMs)
        : engine.onRecovered(spec, commitmentsTo(job, engine), nowMs);
    if (refusal) end(job.id, 'rejected', fitsNoPool(refusal));
  }
}

/** Tells the engine that the records of queued jobs have changed, and ends those that can no longer run. */
export function readmitQueued(jobs: readonly JobRecord[], context: AdmissionContext): void {
  const { engine, end, nowMs } = context;
  const changes = [];
  for (const { job, spec, drop } of withSpecs(jobs, context)) {
    if (drop) engine.onUnrunnable(job.id, drop.dependency, drop.skipped ? 'skipped' : 'failed');
    else changes.push({ spec, kept: commitmentsTo(job, engine) });
  }
  const refusals = engine.onChanged(changes, nowMs);
  for (const [id, refusal] of refusals) {
    // It may have been dropped with one before it.
    if (!engine.job(id)) continue;
    engine.onEnd(id, 'rejected', nowMs);
    end(id, 'rejected', fitsNoPool(refusal));
  }
}

/** The promise and the reservation that a job keeps in a new engine. */
export function commitmentsTo(
  { promise, reservation: held }: JobRecord,
  engine: Engine,
): Recovered {
  return {
    promise: promise ?? undefined,
    reservation: held ? { pool: poolNamed(held, engine), startMs: held.startMs } : undefined,
  };
}

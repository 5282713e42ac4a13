/** Gives queued jobs to the engine. */
import type { Engine, Recovered } from '../../engine/engine.ts';
import type { FinalState } from '../../model/job.ts';
import type { Access, JobAccess } from '../access/access.ts';
import { poolNamed } from '../attempts/launch.ts';
import { dependencyFailed, fitsNoPool } from '../attempts/outcome.ts';
import { specOf } from '../engine-specs.ts';
import type { JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

export interface AdmissionContext {
  readonly engine: Engine;
  readonly store: Store;
  readonly access: Access;
  readonly nowMs: number;
  /** Records that a queued job can never run. */
  readonly end: (id: string, state: FinalState, reason: string) => void;
  /** Whether a job or an array has been dropped, though the store may not say so yet. */
  readonly isDropped: (id: string) => boolean;
}

export interface DependencyStatus {
  readonly awaited: readonly string[];
  /** The first dependency that ended without completing. */
  readonly failed: string | undefined;
}

/** What the tasks of an array have in common. */
interface Shared extends DependencyStatus {
  readonly submissionId: number;
  readonly access: JobAccess;
}

export function dependencyStatus(
  after: readonly string[],
  { store, isDropped }: Pick<AdmissionContext, 'store' | 'isDropped'>,
): DependencyStatus {
  const open = store.progressOf(after);
  return {
    awaited: open.map(({ id }) => id),
    failed: open.find(({ id, unsuccessful }) => unsuccessful || isDropped(id))?.id,
  };
}

/** Each job as the engine takes it, and any dependency of it that has failed. */
function* withSpecs(jobs: Iterable<JobRecord>, context: AdmissionContext) {
  let shared: Shared | undefined;
  for (const job of jobs) {
    const { submissionId } = job;
    if (shared?.submissionId !== submissionId) {
      const access = context.access.of(job);
      shared = { submissionId, access, ...dependencyStatus(job.after, context) };
    }
    yield { job, spec: specOf(job, shared.access, shared.awaited), failed: shared.failed };
  }
}

/** Takes the jobs in order, and ends those that can never run. */
export function admit(
  jobs: Iterable<JobRecord>,
  how: 'arrived' | 'recovered',
  context: AdmissionContext,
): void {
  const { engine, end, nowMs } = context;
  for (const { job, spec, failed } of withSpecs(jobs, context)) {
    if (failed !== undefined) {
      end(job.id, 'cancelled', dependencyFailed(failed));
      continue;
    }
    const refusal =
      how === 'arrived'
        ? engine.onArrival(spec, nowMs)
        : engine.onRecovered(spec, commitmentsTo(job, engine), nowMs);
    if (refusal) end(job.id, 'rejected', fitsNoPool(refusal));
  }
}

/** Tells the engine that the records of queued jobs have changed, and ends those that now fit no pool. */
export function readmitQueued(jobs: readonly JobRecord[], context: AdmissionContext): void {
  const { engine, end, nowMs } = context;
  // One whose dependency has failed is about to be dropped.
  const changes = [...withSpecs(jobs, context)]
    .filter(({ failed }) => failed === undefined)
    .map(({ job, spec }) => ({ spec, kept: commitmentsTo(job, engine) }));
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

/** How far a job's dependencies have come, by the store. */
import {
  isCleanup,
  kindOfDependency,
  type Awaiting,
  type DependencyKind,
} from '../../model/dependencies.ts';
import type { JobRecord } from '../store/records.ts';
import { DROPPED, type Store } from '../store/store.ts';

/** Why a job can never run. */
export interface Drop {
  readonly dependency: string;
  readonly skipped?: true;
}

/** The jobs that have been dropped, though the store may not say so yet. Each takes the id of a job or an array. */
export interface KnownDrops {
  /** A failure goes before a skip. */
  resultOf(id: string): 'failed' | 'skipped' | undefined;
}

export interface DependencySources {
  readonly store: Store;
  readonly engine: { has(id: string): boolean };
  readonly drops: KnownDrops;
}

/** The dependencies that the job still waits for, as the engine takes them. */
export interface DependencyStatus extends Awaiting {
  readonly drop: Drop | undefined;
}

export type Dependant = Awaiting & Partial<Pick<JobRecord, 'task'>>;

export const NO_DEPENDENCIES: DependencyStatus = { after: [], drop: undefined };

/** Whether the tasks of one array may differ in what they wait for. */
export function waitsByTask({ afterKinds }: Awaiting): boolean {
  return Object.values(afterKinds ?? {}).includes('afterEach');
}

/** By id, what one job waits for. `afterEach` becomes `after`, for the task of the same number. */
export function dependenciesOf(job: Dependant, store: Store): Map<string, DependencyKind> {
  return new Map(
    job.after.map((id) => {
      const kind = kindOfDependency(job, id);
      if (kind !== 'afterEach') return [id, kind];
      const task = `${id}.${job.task ?? ''}`;
      return [typeof job.task === 'number' && store.has(task) ? task : id, 'after'];
    }),
  );
}

/** A cleanup of a job that was dropped also waits for the jobs before that one, since they may still run. */
function addBeforeDropped(
  kinds: Map<string, DependencyKind>,
  { store, drops }: DependencySources,
): void {
  const ids = new Set([...kinds].flatMap(([id, kind]) => (isCleanup(kind) ? [id] : [])));
  // The loop also visits what is added while it runs.
  for (const id of ids) {
    if (!kinds.has(id)) kinds.set(id, 'afterAny');
    if (!drops.resultOf(id) && !store.hasDropped(id)) continue;
    const [dropped] = store.jobs({ id, limit: 1 });
    const task = id.includes('.') ? dropped!.task : null;
    for (const other of dependenciesOf({ ...dropped!, task }, store).keys()) ids.add(other);
  }
}

export function dependencyStatus(job: Dependant, sources: DependencySources): DependencyStatus {
  if (job.after.length === 0) return NO_DEPENDENCIES;
  const { store, engine, drops } = sources;
  const kinds = dependenciesOf(job, store);
  addBeforeDropped(kinds, sources);
  const progress = new Map(store.progressOf([...kinds.keys()]).map((each) => [each.id, each]));
  const after: string[] = [];
  const afterKinds: Record<string, DependencyKind> = {};
  let drop: Drop | undefined;
  for (const [id, kind] of kinds) {
    const stored = progress.get(id);
    const dropped = stored && drops.resultOf(id);
    const hasFailed = stored?.failed === 1 || dropped === 'failed';
    const isOpen = stored?.unfinished === 1 && (!dropped || engine.has(id));
    const isSkipped =
      kind === 'after' ? stored?.unsuccessful === 1 || dropped : kind === 'afterFailure' && !isOpen;
    if (kind === 'after' && hasFailed && (!drop || drop.skipped)) drop = { dependency: id };
    if (isSkipped && !hasFailed) drop ??= { dependency: id, skipped: true };
    if (!isOpen) continue;
    after.push(id);
    // The engine knows only of the failures that it has seen.
    if (kind !== 'after') afterKinds[id] = hasFailed ? 'afterAny' : kind;
  }
  return { after, afterKinds: job.afterKinds && afterKinds, drop };
}

export function reasonForDrop({ dependency, skipped }: Drop): string {
  return skipped
    ? `it is not needed, since job ${dependency} did not fail`
    : `${DROPPED}${dependency}, did not complete`;
}

/** Whether the job was cancelled because a dependency did not complete. */
export function wasDropped({ state, reason }: JobRecord): boolean {
  return state === 'cancelled' && reason?.startsWith(DROPPED) === true;
}

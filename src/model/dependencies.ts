/** What a job may wait for in another. */
import { badInput } from './errors.ts';

/**
 * By the name of the list that asks for it.
 * - `after`: the job, or every task of the array, has completed.
 * - `afterAny`: it has ended, in any way.
 * - `afterFailure`: it has ended, and it or one of its tasks did not complete.
 * - `afterEach`: as `after`, but a task waits only for the task of the same number, if there is one.
 */
export const DEPENDENCY_KINDS = ['after', 'afterAny', 'afterFailure', 'afterEach'] as const;

export type DependencyKind = (typeof DEPENDENCY_KINDS)[number];

export type DependencyLists = { readonly [Kind in DependencyKind]?: readonly string[] };

export interface Awaiting {
  /** All that it waits for, of every kind. */
  readonly after: readonly string[];
  /** The kinds of those that are not plain `after`. */
  readonly afterKinds?: Readonly<Record<string, DependencyKind>> | null;
}

export function kindOfDependency({ afterKinds }: Awaiting, id: string): DependencyKind {
  return afterKinds && Object.hasOwn(afterKinds, id) ? afterKinds[id]! : 'after';
}

/** Whether a job of this kind may run though the other did not complete. */
export function isCleanup(kind: DependencyKind): boolean {
  return kind === 'afterAny' || kind === 'afterFailure';
}

export function awaitingOf(lists: DependencyLists): Required<Awaiting> {
  const kinds = new Map<string, DependencyKind>();
  for (const kind of DEPENDENCY_KINDS)
    for (const id of lists[kind] ?? []) kinds.set(id, stricter(kinds.get(id) ?? kind, kind, id));
  const others = [...kinds].filter(([, kind]) => kind !== 'after');
  return {
    after: [...kinds.keys()],
    afterKinds: others.length > 0 ? Object.fromEntries(others) : null,
  };
}

/** @param rename gives what stands for each entry, such as the id for a key. */
export function dependencyLists(
  awaiting: Awaiting,
  rename: (id: string) => string | readonly string[] = (id) => id,
): Record<DependencyKind, string[]> {
  const lists = { after: [], afterAny: [], afterFailure: [], afterEach: [] } as Record<
    DependencyKind,
    string[]
  >;
  for (const id of awaiting.after)
    lists[kindOfDependency(awaiting, id)].push(...[rename(id)].flat());
  return lists;
}

/** @param first comes no later than `second` in `DEPENDENCY_KINDS`. */
function stricter(first: DependencyKind, second: DependencyKind, id: string): DependencyKind {
  if (first === second || (first === 'after' && second !== 'afterFailure')) return first;
  if (first === 'afterAny' && second === 'afterFailure') return second;
  throw badInput(`${id} is awaited in two ways that do not go together; choose one`);
}

/** How a job ended, as far as its dependants care. A skipped job neither completed nor failed. */
export type Result = 'completed' | 'failed' | 'skipped';

import { submissionNumberOf } from '../../model/array.ts';
import {
  DEPENDENCY_KINDS,
  dependencyLists,
  type DependencyKind,
  type DependencyLists,
} from '../../model/dependencies.ts';
import { GridlarkError } from '../../model/errors.ts';
import type { BrokerParts } from '../broker.ts';
import type { Caller } from '../access/caller.ts';
import { lockOn } from '../changes/locks.ts';
import type { Sliced } from '../slices.ts';
import type { JobQuery } from '../store/job-query.ts';
import type { JobRecord } from '../store/records.ts';

/** The jobs that one caller may see: all for the owner, and their own for a member. */
export class Lookup {
  constructor(
    private readonly parts: Pick<BrokerParts, 'store' | 'arrivals'>,
    private readonly caller: Caller,
  ) {}

  restrict(query: Omit<JobQuery, 'member'>): JobQuery {
    return { ...query, member: this.caller.member ?? undefined };
  }

  /** The id as the engine knows it, with no leading zeros. Another's job is refused as an unknown one is. */
  canonicalId(id: string): string {
    const { store } = this.parts;
    const { member } = this.caller;
    const canonical = id.split('.').map(Number).join('.');
    if (
      store.has(canonical) &&
      (member === null || store.ownerOf(submissionNumberOf(id))?.member === member)
    )
      return canonical;
    throw new GridlarkError('not-found', `there is no job ${id}; "gridlark jobs" lists them`);
  }

  /** The same for jobs that are to be changed or waited for, once they have been taken in. */
  *settledIds(ids: readonly string[]): Sliced<string[]> {
    const canonical = [];
    for (const id of ids) {
      yield* this.parts.arrivals.settled(submissionNumberOf(id));
      canonical.push(this.canonicalId(id));
      yield 1;
    }
    return canonical;
  }

  *settledLists(lists: DependencyLists): Sliced<Record<DependencyKind, string[]>> {
    const settled = dependencyLists({ after: [] });
    for (const kind of DEPENDENCY_KINDS) settled[kind] = yield* this.settledIds(lists[kind] ?? []);
    return settled;
  }

  /** The locks on the submissions that canonical ids name. */
  *locksOn(ids: readonly string[]): Sliced<string[]> {
    const locks = new Set<string>();
    for (const id of ids) {
      const submission = this.parts.store.ownerOf(submissionNumberOf(id));
      if (submission) locks.add(lockOn(submission));
      yield 1;
    }
    return [...locks];
  }

  /** The jobs that canonical ids name, in the order of submission, each once, a page at a time. */
  *pages(ids: readonly string[], query: JobQuery = {}): Iterable<JobRecord[]> {
    const named = new Set(ids);
    const sorted = [...named]
      .map((id) => {
        const [submission = '', task] = id.split('.');
        const covered = task !== undefined && named.has(submission);
        return { id, covered, submissionId: Number(submission), task: Number(task ?? 0) };
      })
      .sort((a, b) => a.submissionId - b.submissionId || a.task - b.task);
    for (const { id, covered } of sorted)
      if (!covered) yield* this.parts.store.pages({ ...query, id });
  }
}

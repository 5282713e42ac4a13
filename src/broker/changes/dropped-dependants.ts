import { submissionNumberOf } from '../../model/array.ts';
import { groupBy } from '../../model/group-by.ts';
import { dependenciesOf, wasDropped } from '../dispatch/dependency-status.ts';
import { JOBS_A_SLICE, type Sliced } from '../slices.ts';
import type { JobQuery } from '../store/job-query.ts';
import { isUnsuccessful, type JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** The jobs that were cancelled because others did not complete, directly or not, and that could run if those were retried. */
export class DroppedDependants {
  private readonly found: string[] = [];
  /** The retried jobs and those found so far. */
  private readonly again: Set<string>;
  /** By the id of a job or an array, whether all that did not complete in it is among those. */
  private readonly covered = new Map<string, boolean>();

  /** @param retried in the order of submission. */
  constructor(
    retried: Iterable<string>,
    private readonly store: Store,
  ) {
    this.again = new Set(retried);
  }

  /** Their ids. An array stands for its tasks, if they are all that did not complete in it. */
  *find(visible: JobQuery): Sliced<string[]> {
    const related = new Set([...this.again].map(submissionNumberOf));
    const [first] = related;
    const query = { ...visible, after: String(first), state: 'cancelled' } as const;
    for (const page of first === undefined ? [] : this.store.pages(query)) {
      for (const job of page.filter((each) => wasDropped(each) && !this.again.has(each.id))) {
        const isRelated = job.after.some((other) => related.has(submissionNumberOf(other)));
        if (!isRelated || !(yield* this.couldRun(job))) continue;
        this.found.push(job.id);
        this.again.add(job.id);
        related.add(job.submissionId);
      }
      yield JOBS_A_SLICE;
    }
    const ids = [];
    for (const [number, tasks] of groupBy(this.found, submissionNumberOf))
      ids.push((yield* this.isCovered(String(number))) ? [String(number)] : tasks);
    return ids.flat();
  }

  private *couldRun(job: JobRecord): Sliced<boolean> {
    for (const [other, kind] of dependenciesOf(job, this.store))
      if (kind === 'after' && !(yield* this.isCovered(other))) return false;
    return true;
  }

  private *isCovered(id: string): Sliced<boolean> {
    const { covered, store, again } = this;
    if (!covered.has(id)) {
      covered.set(id, true);
      for (const page of store.progressOf([id])[0]?.unsuccessful ? store.pages({ id }) : []) {
        if (page.some((job) => isUnsuccessful(job) && !again.has(job.id))) covered.set(id, false);
        yield page.length;
      }
    }
    return covered.get(id)!;
  }
}

/** A new budget for a whole array also covers the tasks that are not changed: each keeps what it has spent or still may. */
import { isFinal } from '../../model/job.ts';
import type { Counted } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** What is left of the budget for the tasks that are changed. */
export function* budgetLeft(
  budget: number,
  arrayId: string,
  changed: ReadonlySet<string>,
  store: Store,
): Counted<number> {
  let left = budget;
  for (const others of othersIn(arrayId, changed, store)) {
    for (const job of others) left = Math.max(0, left - (budgetKeptBy(job) ?? 0));
    yield others.length;
  }
  return left;
}

/** Within steps. */
export function* fixOthersBudgets(
  arrayId: string,
  changed: ReadonlySet<string>,
  store: Store,
): Counted {
  for (const others of othersIn(arrayId, changed, store)) {
    for (const job of others)
      store.updateJob(job.id, { needs: { ...job.needs, budget: budgetKeptBy(job) } });
    yield others.length;
  }
}

function* othersIn(id: string, changed: ReadonlySet<string>, store: Store): Iterable<JobRecord[]> {
  for (const page of store.pages({ id })) yield page.filter((job) => !changed.has(job.id));
}

function budgetKeptBy({ state, cost, needs }: JobRecord): number | undefined {
  return isFinal(state) ? cost : needs.budget;
}

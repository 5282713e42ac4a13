/** A new budget for a whole array also covers the tasks that are not changed: each keeps what it has spent or still may. */
import type { Engine } from '../../engine/engine.ts';
import { costOf } from '../../engine/state/pool.ts';
import { isFinal } from '../../model/job.ts';
import type { BrokerParts } from '../broker.ts';
import type { Counted } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** What is left of the budget for the tasks that are changed. */
export function* budgetLeft(
  budget: number,
  arrayId: string,
  changed: ReadonlySet<string>,
  { store, scheduler }: BrokerParts,
): Counted<number> {
  let left = budget;
  for (const others of othersIn(arrayId, changed, store)) {
    for (const job of others) left = Math.max(0, left - (budgetKeptBy(job, scheduler.engine) ?? 0));
    yield others.length;
  }
  return left;
}

/** Within steps. */
export function* fixOthersBudgets(
  arrayId: string,
  changed: ReadonlySet<string>,
  { store, scheduler }: BrokerParts,
): Counted {
  for (const others of othersIn(arrayId, changed, store)) {
    for (const job of others)
      store.updateJob(job.id, {
        needs: { ...job.needs, budget: budgetKeptBy(job, scheduler.engine) },
      });
    scheduler.update(others.filter(({ state }) => state === 'running'));
    yield others.length;
  }
}

function* othersIn(id: string, changed: ReadonlySet<string>, store: Store): Iterable<JobRecord[]> {
  for (const page of store.pages({ id })) yield page.filter((job) => !changed.has(job.id));
}

/** A running task that had no budget keeps what it would cost at its limit, if it has one. */
function budgetKeptBy({ id, state, cost, needs }: JobRecord, engine: Engine): number | undefined {
  if (isFinal(state)) return cost;
  const run = engine.job(id)?.run;
  if (needs.budget !== undefined || !run) return needs.budget;
  const most = cost + costOf(run.price, run.pool.chargedCpus(run.job), run.allowedMs);
  return most < Infinity ? most : undefined;
}

/** Negotiates the terms of a batch's stored jobs, with nobody to ask if they are refused. All of it runs within steps. */
import { withChanges, type Changes } from '../../engine/quotes/negotiation.ts';
import { messageOf } from '../../model/errors.ts';
import { hasTerms, type OnRefusal } from '../../model/job.ts';
import type { BrokerParts } from '../broker.ts';
import type { Sliced } from '../slices.ts';
import { waitsByTask } from '../dispatch/dependency-status.ts';
import { specOf } from '../engine-specs.ts';
import { termsOf, type JobRecord } from '../store/records.ts';

type Parts = Pick<BrokerParts, 'scheduler' | 'quoter' | 'access' | 'store'>;

/** What becomes of a submission's tasks. With neither, they are admitted as they are. */
export interface TermsOutcome {
  readonly rejection?: string;
  readonly offer?: { readonly changes: Changes; readonly tasks: number };
}

/** @param first stands for all the tasks that are to be admitted. */
export function* negotiateTerms(
  first: JobRecord,
  countTasks: () => number,
  wanted: OnRefusal,
  { scheduler, quoter, access }: Parts,
): Sliced<TermsOutcome> {
  const { firm } = first.needs;
  const onRefusal = firm && wanted === 'best-effort' ? 'withdraw' : wanted;
  if (onRefusal === 'best-effort' || !hasTerms(first.needs)) return {};
  scheduler.answerArrivals();
  const status = scheduler.dependencyStatus({ ...first, task: null });
  if (status.drop && !waitsByTask(first)) return {};
  const tasks = first.task === null ? 1 : countTasks();
  const spec = { ...specOf(first, access.of(first), status), id: 'new' };
  try {
    const { answer, verdict, changes } = yield* quoter.negotiate({ spec, tasks }, { onRefusal });
    if (verdict === 'rejected' || (firm && verdict === 'best-effort'))
      return { rejection: answer.refusal! };
    return verdict === 'amended' ? { offer: { changes, tasks } } : {};
  } catch (error) {
    // The batch is stored, and another try might fail for ever.
    return { rejection: `its terms could not be checked: ${messageOf(error)}` };
  }
}

export function admitUnder(
  { rejection, offer }: TermsOutcome,
  jobs: readonly JobRecord[],
  { scheduler, store }: Parts,
): void {
  if (rejection !== undefined) {
    for (const { id } of jobs) store.endQueued(id, 'rejected', rejection, scheduler.stepMs);
    return;
  }
  if (!offer) return scheduler.admit(jobs);
  scheduler.admit(
    jobs.map((job) => {
      const agreed = withChanges(job.needs, offer.changes, offer.tasks);
      // An offered budget is for the run to come, and a stored one covers earlier attempts too.
      const budget = offer.changes.budget === undefined ? agreed.budget : agreed.budget! + job.cost;
      const change = { needs: { ...agreed, budget }, asked: termsOf(job.needs) };
      store.updateJob(job.id, change);
      return { ...job, ...change };
    }),
  );
}

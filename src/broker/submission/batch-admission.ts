/** Admits the jobs of a batch, with nobody to ask if their terms are refused. All of it runs within steps. */
import type { CounterOffer } from '../../api/schemas.ts';
import { messageOf } from '../../model/errors.ts';
import { hasTerms, type OnRefusal } from '../../model/job.ts';
import { endUnrun } from '../dispatch/admission.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { Answer, Quoter } from './quotes.ts';
import type { Sliced } from '../slices.ts';
import { amended, askedOf, specOf } from './specs.ts';
import type { JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** What becomes of a submission's tasks. With neither, they are admitted as they are. */
export interface Verdict {
  readonly rejection?: string;
  readonly offer?: { readonly changes: CounterOffer['changes']; readonly tasks: number };
}

/** @param first stands for all the tasks that are to be admitted. */
export function* verdictOn(
  first: JobRecord,
  countTasks: () => number,
  onRefusal: OnRefusal,
  dispatcher: Dispatcher,
  quoter: Quoter,
): Sliced<Verdict> {
  if (onRefusal === 'best-effort' || !hasTerms(first.needs)) return {};
  dispatcher.settleArrivals();
  const { awaited, failed } = dispatcher.dependencyStatus(first.after);
  if (failed !== undefined) return {};
  const tasks = first.task === null ? 1 : countTasks();
  const spec = specOf(first, dispatcher.access.circumstances(first), awaited);
  const wanted = { offers: onRefusal !== 'withdraw', forecast: false };
  let answer: Answer;
  try {
    answer = yield* quoter.answer({ spec, tasks }, dispatcher.stepMs, wanted);
  } catch (error) {
    // The batch is stored, and another try might fail for ever.
    return { rejection: `its terms could not be checked: ${messageOf(error)}` };
  }
  const { refusal, offers } = answer;
  if (refusal !== null && onRefusal === 'withdraw') return { rejection: refusal };
  return offers[0] ? { offer: { changes: offers[0].changes, tasks } } : {};
}

export function admitUnder(
  { rejection, offer }: Verdict,
  jobs: readonly JobRecord[],
  dispatcher: Dispatcher,
  store: Store,
): void {
  if (rejection !== undefined) {
    for (const { id } of jobs) endUnrun(id, 'rejected', rejection, store, dispatcher.stepMs);
    return;
  }
  if (!offer) return dispatcher.admit(jobs);
  dispatcher.admit(
    jobs.map((job) => {
      const agreed = amended(job.needs, offer.changes, offer.tasks);
      // An offered budget is for the run to come, and a stored one covers earlier attempts too.
      const budget = offer.changes.budget === undefined ? agreed.budget : agreed.budget! + job.cost;
      const change = { needs: { ...agreed, budget }, asked: askedOf(job.needs) };
      store.updateJob(job.id, change);
      return { ...job, ...change };
    }),
  );
}

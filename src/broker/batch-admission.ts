import { withChanges } from '../engine/negotiation.ts';
import { hasTerms, type OnRefusal } from '../model/job.ts';
import { dependencyStatus, endUnrun } from './admission.ts';
import type { Dispatcher } from './dispatcher.ts';
import { liveOffers, whyRefused } from './quotes.ts';
import { askedOf, specOf } from './specs.ts';
import type { JobRecord } from './store/records.ts';
import type { Store } from './store/store.ts';

/** Within a step: admits the newly queued jobs of one submission, with nobody to ask if they are refused. */
export function admitUnattended(
  jobs: readonly JobRecord[],
  onRefusal: OnRefusal,
  { dispatcher, store, nowMs }: { dispatcher: Dispatcher; store: Store; nowMs: number },
): void {
  const [first] = jobs;
  if (!first || onRefusal === 'best-effort' || !hasTerms(first.needs))
    return dispatcher.admit(jobs, nowMs);

  dispatcher.settleArrivals(nowMs);
  const { engine } = dispatcher;
  const { awaited, failed } = dependencyStatus(first.after, store);
  const circumstances = dispatcher.access.circumstances(first);
  const specs = jobs.map((job) => specOf(job, circumstances, awaited));
  const refusal = failed === undefined ? engine.quote(specs, nowMs).refusal : undefined;
  if (refusal && onRefusal === 'withdraw') {
    for (const { id } of jobs) endUnrun(id, 'rejected', whyRefused(refusal), store, nowMs);
    return;
  }
  const [offer] = refusal ? liveOffers(engine, specs, nowMs) : [];
  if (!offer) return dispatcher.admit(jobs, nowMs);
  for (const { id, needs, cost } of jobs) {
    const agreed = withChanges(needs, offer.changes, jobs.length);
    // An offered budget is for the run to come, and a stored one covers earlier attempts too.
    const budget = offer.changes.budget === undefined ? needs.budget : agreed.budget! + cost;
    store.updateJob(id, { needs: { ...agreed, budget }, asked: askedOf(needs) });
  }
  dispatcher.admit(
    jobs.map(({ id }) => store.job(id)!),
    nowMs,
  );
}

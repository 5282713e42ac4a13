import type { DeadlineRisk } from '../../api/schemas.ts';
import type { BrokerParts } from '../broker.ts';
import type { Sliced } from '../slices.ts';
import type { JobQuery } from '../store/job-query.ts';
import { jobName } from '../store/records.ts';
import { WorstRisks } from './worst-risks.ts';

/** The matching jobs and arrays that may miss their deadlines, promised or not. */
export function* deadlineRisks(
  query: JobQuery,
  { store, forecasts }: BrokerParts,
): Sliced<DeadlineRisk[]> {
  const view = forecasts.now();
  if (!view.hasDeadlines()) return [];
  const risks = new WorstRisks();
  for (const page of store.pages({ ...query, unfinished: true })) {
    for (const { id } of page) {
      risks.add(id, view.deadlineRisk(id));
      yield 1;
    }
  }
  const answer = [];
  for (const { id, reason, overdue = false, jobs } of risks.all()) {
    // It may have ended and been pruned since it was read.
    const job = store.job(id);
    const basis = view.basis(id) ?? null;
    if (job)
      answer.push({
        id,
        name: jobName(job),
        promised: !!job.promise,
        overdue,
        reason,
        basis,
        jobs,
      });
    yield 1;
  }
  return answer;
}

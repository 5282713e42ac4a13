import type { Needs } from '../../job-options/stored.ts';
import { withStatementClosed } from '../history/statements.ts';
import type { JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** Within a step: gives a waiting job new needs, and takes back what was said of its deadline, which is to be answered again. */
export function withNewNeeds(job: JobRecord, needs: Needs, store: Store, nowMs: number): JobRecord {
  const keepsTerms = needs.deadlineMs === job.needs.deadlineMs && needs.budget === job.needs.budget;
  const change = {
    needs,
    nextNeeds: null,
    asked: keepsTerms ? job.asked : null,
    promise: null,
    reservation: null,
    // A pool that refused the job as it was may take it as it is now.
    setbacks: job.setbacks && { ...job.setbacks, refusals: undefined },
    ...withStatementClosed(job, nowMs),
  };
  store.updateJob(job.id, change);
  return { ...job, ...change };
}

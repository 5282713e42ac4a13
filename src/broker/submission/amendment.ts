import { isDeepStrictEqual } from 'node:util';
import type { Needs } from '../../job-options/stored.ts';
import type { OnRefusal } from '../../model/job.ts';
import { withStatementClosed } from '../history/statements.ts';
import { termsOf, type JobRecord } from '../store/records.ts';

type Terms = Pick<JobRecord, 'needs' | 'asked' | 'promise' | 'reservation'>;

/**
 * What changes in a waiting job when its batch is resumed with `needs`. A job file's deadlines count from
 * the moment it is run, so a later deadline alone must leave a promise, and any offer behind it, in force.
 * A hold lasts until the job is released.
 */
export function amendment(
  job: JobRecord,
  needs: Needs,
  nowMs: number,
  onRefusal?: OnRefusal,
): Terms & Partial<ReturnType<typeof withStatementClosed>> {
  const terms = newTerms(job, job.needs.hold ? { ...needs, hold: true } : needs, onRefusal);
  const stands = terms.promise === job.promise && isDeepStrictEqual(terms.needs, job.needs);
  return stands ? terms : { ...terms, ...withStatementClosed(job, nowMs) };
}

function newTerms(job: JobRecord, needs: Needs, onRefusal?: OnRefusal): Terms {
  // A job with no promise of its own may hold a reservation for a dependant's.
  const { promise, reservation } = job;
  if (!(promise ?? reservation) || !isSameRequest(job, needs, onRefusal))
    return { needs, asked: null, promise: null, reservation: null };
  const agreed = withLaterDeadline(job.needs, needs);
  const asked = isDeepStrictEqual(agreed, needs) ? null : termsOf(needs);
  // To meet the later deadline must not count as keeping the promise that was made for the first.
  const renewed = promise && agreed !== job.needs ? { ...promise, atSubmission: false } : promise;
  return { needs: agreed, asked, promise: renewed, reservation };
}

/** Whether `needs` is what the job asked for before, apart from a later deadline. */
function isSameRequest(job: JobRecord, needs: Needs, onRefusal?: OnRefusal): boolean {
  const askedBefore = onRefusal === 'accept' ? { ...job.needs, ...job.asked } : job.needs;
  return isDeepStrictEqual(withLaterDeadline(askedBefore, needs), needs);
}

/** Gives `needs` the other's deadline, if both have one and the other's is later. */
function withLaterDeadline(needs: Needs, { deadlineMs = -Infinity }: Needs): Needs {
  return deadlineMs > (needs.deadlineMs ?? Infinity) ? { ...needs, deadlineMs } : needs;
}

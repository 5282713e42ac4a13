import type { BatchQuoteRequest, BatchRequest } from './schemas.ts';

/** What is asked of a batch as a whole. */
export type WholeTerms = Pick<BatchQuoteRequest, 'deadline' | 'firm'>;

type BatchJob = BatchRequest['jobs'][number];

/** The job with the batch's deadline, unless its own is earlier, and with the batch's demand for a firm promise. */
export function underTerms(job: BatchJob, { deadline, firm }: WholeTerms): BatchJob {
  const isEarlier =
    deadline !== undefined && !(Date.parse(job.deadline ?? '') < Date.parse(deadline));
  return Object.assign({}, job, isEarlier && { deadline }, firm && { firm });
}

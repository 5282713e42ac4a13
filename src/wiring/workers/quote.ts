/** The thread that quotes large arrays and batches, from a snapshot of the broker's store. */
import { quoteOnCopy } from '../../broker/submission/quote-on-copy.ts';
import type { QuoteResult, QuoteTask } from '../../broker/submission/quotes.ts';
import { Store } from '../../broker/store/store.ts';
import { policyFactory } from '../../create-policy.ts';
import { choosePolicy, type PolicyFlags } from '../policy-choice.ts';

export interface QuoteWorkerTask extends QuoteTask {
  readonly databasePath: string;
  readonly flags: PolicyFlags;
}

export default async function quote(task: QuoteWorkerTask): Promise<QuoteResult> {
  const choice = await choosePolicy(task.flags);
  const store = Store.snapshot(task.databasePath);
  try {
    return quoteOnCopy(task, policyFactory(choice.policy, choice)(), store);
  } finally {
    store.close();
  }
}

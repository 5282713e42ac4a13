import type { Policy } from '../../engine/policy.ts';
import { runToEnd } from '../../engine/quotes/search.ts';
import { Access } from '../access/access.ts';
import { restoreEngine } from '../dispatch/recovery.ts';
import { restoreConditions } from '../fleet/copied-conditions.ts';
import { tellEngine } from '../fleet/fleet.ts';
import type { Store } from '../store/store.ts';
import { negotiateOn, tasksIn, type QuoteResult, type QuoteTask } from './quotes.ts';
import { quoteWholeOn, remove } from './whole-quote.ts';

/** A large array takes time to store and admit, so it is quoted as of the moment when that will be over. */
const ADMISSION_MS_PER_TASK = 0.2;

/** Builds an engine as a restart would, and asks it. Nothing is written. */
export function quoteOnCopy(task: QuoteTask, policy: Policy, store: Store): QuoteResult {
  const { question, conditions, nowMs, probeRoot } = task;
  const access = new Access(task, store, probeRoot);
  const { engine } = restoreEngine({ ...task, policy, store, access });
  tellEngine(engine, restoreConditions(conditions), nowMs);
  const admittedMs = nowMs + Math.ceil(tasksIn(question) * ADMISSION_MS_PER_TASK);
  if (!('draft' in question)) return runToEnd(quoteWholeOn(engine, question, admittedMs));
  remove(question.replaced ?? [], engine, nowMs);
  return runToEnd(negotiateOn(engine, question.draft, question.options, admittedMs));
}

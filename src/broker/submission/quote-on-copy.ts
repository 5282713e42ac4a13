import { Engine } from '../../engine/engine.ts';
import type { Policy } from '../../engine/policy.ts';
import { Access } from '../access/access.ts';
import { restoreEngine } from '../dispatch/admission.ts';
import { tellEngine } from '../fleet/fleet.ts';
import { answerFrom, intakeMs, type Answer, type QuoteTask } from './quotes.ts';
import type { Store } from '../store/store.ts';

/** Builds an engine as a restart would, and asks it. Nothing is written. */
export function quoteOnCopy(
  { copy, draft, wanted }: QuoteTask,
  policy: Policy,
  store: Store,
  probeRoot: string,
): Answer {
  const { grid, seeingProbe, conditions, policyState, overheads, nowMs } = copy;
  if (policyState !== undefined) policy.restore?.(policyState);
  const fleet = { grid, seesProbe: (site: string) => seeingProbe.includes(site) };
  const access = new Access(fleet, store, probeRoot);
  const { engine } = restoreEngine(grid, (whole) => new Engine(whole, policy, overheads), {
    store,
    access,
    nowMs,
    end: () => undefined,
  });
  tellEngine(engine, conditions, nowMs);
  const work = answerFrom(engine, draft, nowMs + intakeMs(draft), wanted);
  for (let step = work.next(); ; step = work.next()) if (step.done) return step.value;
}

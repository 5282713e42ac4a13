import { withChanges, type CounterOffer } from '../engine/negotiation.ts';
import type { Quote, Refusal } from '../engine/policy.ts';
import { hasTerms, type JobSpec } from '../model/job.ts';
import type { Dispatcher } from './dispatcher.ts';
import type { CheckedWork } from './intake.ts';
import { liveOffers, refusalError } from './quotes.ts';
import { askedOf } from './specs.ts';

export interface Proposal {
  readonly work: CheckedWork;
  readonly bestEffort?: boolean;
  readonly acceptOffer?: boolean;
  readonly now: () => number;
  readonly draft: (work: CheckedWork, nowMs: number) => JobSpec[];
  /** Queues the work, within a step, and returns its id. */
  readonly add: (work: CheckedWork, nowMs: number) => string;
}

export interface Agreement {
  readonly id: string;
  readonly quote: Quote;
  /** Why the terms as asked were refused, and the offer that was taken in their place. */
  readonly amendment?: { readonly refusal: Refusal; readonly offer: CounterOffer };
}

/** Queues the work on terms that can be met, or throws a refusal with the counter-offers. */
export function agree(dispatcher: Dispatcher, proposal: Proposal): Agreement {
  const { work, draft } = proposal;
  // The quote and the round share one instant, so what the one grants the other can promise.
  const { id, quote } = dispatcher.step((nowMs): { id?: string; quote: Quote } => {
    const binding = hasTerms(work.needs) && !proposal.bestEffort;
    const answer = binding ? dispatcher.engine.quote(draft(work, nowMs), nowMs) : {};
    return { id: answer.refusal ? undefined : proposal.add(work, nowMs), quote: answer };
  });
  if (id !== undefined) return { id, quote };

  const refusal = quote.refusal!;
  const nowMs = proposal.now();
  const specs = draft(work, nowMs);
  const offers = liveOffers(dispatcher.engine, specs, nowMs);
  const [offer] = offers;
  if (!offer || !proposal.acceptOffer) throw refusalError(refusal, offers);
  const amended = {
    ...work,
    needs: withChanges(work.needs, offer.changes, specs.length),
    asked: askedOf(work.needs),
  };
  return {
    ...agree(dispatcher, { ...proposal, work: amended, acceptOffer: false }),
    amendment: { refusal, offer },
  };
}

import type { QuoteAnswer, QuoteRequest } from '../../api/schemas.ts';
import type { Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import { launchNeeds } from '../attempts/launch.ts';
import { needsOf } from '../../job-options/stored.ts';
import type { ReceivedOffer } from '../store/records.ts';
import { iso } from '../queries/job-views.ts';

/** Asks, all at once, the partners that are up and that the job could go to. */
export async function gatherOffers(
  request: QuoteRequest,
  caller: Caller,
  { fleet, access, clock }: BrokerParts,
): Promise<ReceivedOffer[]> {
  if (request.terminal) return [];
  const needs = needsOf(request, 1);
  const { limitMs, priority, deadlineMs } = needs;
  const deadlineInMs = deadlineMs === undefined ? undefined : deadlineMs - clock.now();
  const question = { needs: launchNeeds(needs), limitMs, priority, deadlineInMs };
  const offers = await Promise.all(
    access.openSites(caller).map(async ({ name: site, kind }) => {
      if (
        fleet.health(site)?.state !== 'up' ||
        fleet.faults.at(site) ||
        (needs.site ?? site) !== site
      )
        return [];
      const offer = await fleet.driver({ site, kind })?.offer?.(question);
      return offer ? [{ ...offer, site, deadlineMs }] : [];
    }),
  );
  return offers.flat();
}

export function partnerViews(
  offers: readonly ReceivedOffer[],
  nowMs: number,
): QuoteAnswer['partners'] {
  return offers.map(({ site, score, finishInMs, price, probability = null }) => ({
    site,
    score,
    expectedFinishAt: iso(nowMs + finishInMs),
    price,
    probability,
  }));
}

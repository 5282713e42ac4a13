import type { Entry } from './entry.ts';
import { eligiblePools } from '../refusals/filters.ts';
import type { PoolState } from './pool.ts';

type List = readonly PoolState[];

/**
 * Makes the lists for `Job.pools`. Jobs with the same pools share one list. A policy may sort a list in
 * place, so the lists are copies, and no check of the engine's depends on their order.
 */
export class PoolLists {
  private readonly all: List;
  /** By the pools' indices, in the order that the list was made in. */
  private readonly byIndices = new Map<string, List>();

  constructor(private readonly pools: List) {
    this.all = this.find(pools);
  }

  eligibleFor(job: Entry): List {
    return this.shared(eligiblePools(job, this.pools));
  }

  /** Sorts a job's pools: our own first, then partners by the scores of their offers. Policies break ties this way. */
  byOffer({ offers }: Entry, list: List): List {
    return offers.length === 0 ? list : this.shared(byScore(list, offers));
  }

  shared(pools: List): List {
    return pools === this.pools ? this.all : this.find(pools);
  }

  private find(pools: List): List {
    const key = pools.map(({ index }) => index).join();
    let list = this.byIndices.get(key);
    if (!list) this.byIndices.set(key, (list = [...pools]));
    return list;
  }
}

function byScore(list: List, offers: Entry['offers']): List {
  const scoreOf = ({ site }: PoolState) =>
    offers.find((offer) => offer.site === site.name)?.score ?? Number.MAX_VALUE;
  return list.toSorted((a, b) => scoreOf(b) - scoreOf(a));
}

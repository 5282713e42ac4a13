import type { Entry } from './entry.ts';
import { eligiblePools, filterAlike } from '../refusals/filters.ts';
import type { PoolState } from './pool.ts';

type List = readonly PoolState[];

/** With no more pools than this, there is too little filtering to save. */
const FEW_POOLS = 4;

/**
 * Makes the lists for `Job.pools`. Jobs with the same pools share one list. A policy may sort a list in
 * place, so the lists are copies, and no check of the engine's depends on their order.
 */
export class PoolLists {
  private readonly all: List;
  /** By the pools' indices, in the order that the list was made in. */
  private readonly byIndices = new Map<string, List>();
  /** By CPUs, the last job that was filtered. Jobs come in runs that are much alike. */
  private readonly lastFiltered = new Map<number, { job: Entry; list: List }>();
  private readonly timed: boolean;

  constructor(private readonly pools: List) {
    this.all = this.find(pools);
    this.timed = pools.some(({ rules }) => rules.maxTimeMs !== undefined);
  }

  eligibleFor(job: Entry): List {
    const { pools } = this;
    if (pools.length <= FEW_POOLS) return this.shared(eligiblePools(job, pools));
    const last = this.lastFiltered.get(job.cpus);
    if (last && filterAlike(job, last.job, this.timed)) return last.list;
    const list = this.shared(eligiblePools(job, pools));
    this.lastFiltered.set(job.cpus, { job, list });
    return list;
  }

  /** Ties go to the first of a job's pools, so partners come in the order of their scores, after our own. */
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

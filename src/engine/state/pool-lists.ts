import { frozenList, thawed } from '../../model/frozen-list.ts';
import type { Entry } from './entry.ts';
import { eligiblePools, filterAlike } from '../refusals/filters.ts';
import type { PoolState } from './pool.ts';

type List = readonly PoolState[];

/** With no more pools than this, there is too little filtering to save. */
const FEW_POOLS = 4;

/** Jobs with the same pools share one list. It is frozen, so that a policy cannot sort it by mistake. */
export class PoolLists {
  readonly all: List;
  private readonly byHash = new Map<number, List[]>();
  /** By CPUs, the last job that was filtered. Jobs come in runs that are much alike. */
  private readonly lastFiltered = new Map<number, { job: Entry; list: List }>();
  private readonly timed: boolean;

  constructor(pools: List) {
    this.all = this.find(pools);
    this.timed = pools.some(({ rules }) => rules.maxTimeMs !== undefined);
  }

  eligibleFor(job: Entry): List {
    const pools = thawed(this.all);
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
    return pools === thawed(this.all) ? this.all : this.find(pools);
  }

  private find(pools: List): List {
    const hash = pools.reduce((sofar, { index }) => (Math.imul(sofar, 31) + index + 1) | 0, 0);
    const alike = this.byHash.get(hash) ?? [];
    let list = alike.find((other) => areSame(thawed(other), pools));
    if (!list) this.byHash.set(hash, [...alike, (list = frozenList(pools))]);
    return list;
  }
}

function byScore(list: List, offers: Entry['offers']): List {
  const scoreOf = ({ site }: PoolState) =>
    offers.find((offer) => offer.site === site.name)?.score ?? Number.MAX_VALUE;
  return list.toSorted((a, b) => scoreOf(b) - scoreOf(a));
}

function areSame(a: List, b: List): boolean {
  return a.length === b.length && a.every((pool, at) => pool === b[at]);
}

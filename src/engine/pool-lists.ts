import { frozenList, thawed } from '../model/frozen-list.ts';
import type { PoolState } from './pool.ts';

type List = readonly PoolState[];

/** Jobs with the same pools share one list. It is frozen, so that a policy cannot sort it by mistake. */
export class PoolLists {
  readonly all: List;
  private readonly byHash = new Map<number, List[]>();

  constructor(pools: List) {
    this.all = this.find(pools);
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

function areSame(a: List, b: List): boolean {
  return a.length === b.length && a.every((pool, at) => pool === b[at]);
}

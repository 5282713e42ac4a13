import { JobMap, type Sequenced } from './job-map.ts';
import type { ListView } from './list-view.ts';
import { SortedList } from './sorted-list.ts';

interface Member<Item> {
  readonly item: Item;
  readonly rank: number;
  readonly turn: number;
}

/**
 * A set of jobs in order of rank, and then of addition. It may change during iteration. A built-in `Set` is slow as a
 * long queue, because iteration steps over the entries that were recently deleted.
 */
export class OrderedSet<Item extends Sequenced> implements Iterable<Item> {
  private readonly members = new JobMap<Item, Member<Item>>();
  private readonly list = new SortedList<Member<Item>>(
    (a, b) => a.rank - b.rank || a.turn - b.turn,
  );
  private turns = 0;

  get size(): number {
    return this.list.size;
  }

  get first(): Item | undefined {
    return this.list.first?.item;
  }

  /** The first `count` items. */
  front(count: number): Item[] {
    return this.list.front(count).map(({ item }) => item);
  }

  /** Adds the copies of another set's items, in their order. */
  copyFrom(original: OrderedSet<Item>, copies: ReadonlyMap<Item, Item>): void {
    const members = [...copies.keys()].flatMap((item) => original.members.get(item) ?? []);
    for (const { item, rank } of members.sort((a, b) => a.turn - b.turn))
      this.add(copies.get(item)!, rank);
  }

  has(item: Item): boolean {
    return this.members.get(item) !== undefined;
  }

  /** Adds an item. One that is already in the set keeps its place. */
  add(item: Item, rank = 0): void {
    if (this.has(item)) return;
    const member = { item, rank, turn: this.turns++ };
    this.members.set(item, member);
    this.list.add(member);
  }

  delete(item: Item): void {
    const member = this.members.get(item);
    if (!member) return;
    this.members.delete(item);
    this.list.delete(member);
  }

  snapshotView(): ListView<Item> {
    const snapshot = this.list.snapshot();
    return {
      length: snapshot.length,
      at: (position) => snapshot.at(position)?.item,
      indexOf: (item) => {
        const member = this.members.get(item);
        return member ? snapshot.indexOf(member) : -1;
      },
    };
  }

  *[Symbol.iterator](): Iterator<Item> {
    for (let member = this.list.first; member; member = this.list.after(member)) yield member.item;
  }
}

import { Snapshot } from './snapshot.ts';

/** Short enough that moving a chunk's items is cheap, long enough that there are few chunks. */
const MAX_CHUNK = 128;

interface Chunk<Item, Summary> {
  items: Item[];
  /** Whether a snapshot shares `items`, which must then be copied before they change. */
  shared: boolean;
  /** A subclass's summary of the items. A change clears it, unless `withItem` or `withoutItem` updates it. */
  summary: Summary | undefined;
}

/**
 * A sorted sequence kept in short chunks, so that a change moves few items and a search can skip whole
 * chunks. No two items may compare as equal, and an item's key must not change while it is in the list.
 */
export class SortedList<Item, Summary = never> {
  protected readonly chunks: Chunk<Item, Summary>[] = [];
  size = 0;
  private latest: Snapshot<Item> | undefined;
  /** Where a search looks first. One change is often next to the last, and each comparison may miss the cache. */
  private nearChunk = 0;
  private nearPosition = 0;

  constructor(private readonly compare: (a: Item, b: Item) => number) {}

  get first(): Item | undefined {
    return this.chunks[0]?.items[0];
  }

  add(item: Item): void {
    this.size++;
    this.latest = undefined;
    if (this.chunks.length === 0) {
      this.chunks.push(chunkOf([item]));
      return;
    }
    const chunkIndex = this.chunkFor(item);
    const chunk = this.chunks[chunkIndex]!;
    const items = itemsToChange(chunk);
    const position = this.countUpTo(items, item);
    // At these lengths a loop beats splice, which allocates.
    for (let index = items.length; index > position; index--) items[index] = items[index - 1]!;
    items[position] = item;
    this.nearPosition = position + 1;
    chunk.summary &&= this.withItem?.(chunk.summary, item);
    if (items.length > MAX_CHUNK) {
      chunk.summary = undefined;
      this.chunks.splice(chunkIndex + 1, 0, chunkOf(items.splice(MAX_CHUNK / 2)));
    }
  }

  delete(item: Item): void {
    const chunkIndex = this.chunkFor(item);
    const chunk = this.chunks[chunkIndex];
    const position = chunk?.items.indexOf(item) ?? -1;
    if (!chunk || position < 0) throw new Error('the item is not in the list, or its key changed');
    const items = itemsToChange(chunk);
    // The first is the one that leaves most often, and `shift` moves the rest at no cost.
    if (position === 0) items.shift();
    else {
      for (let index = position + 1; index < items.length; index++)
        items[index - 1] = items[index]!;
      items.pop();
    }
    this.nearPosition = position;
    chunk.summary &&= this.withoutItem?.(chunk.summary, item);
    if (items.length === 0) this.chunks.splice(chunkIndex, 1);
    this.size--;
    this.latest = undefined;
  }

  /** Sorts the list again, after keys have changed. */
  sort(): void {
    const items = [...this];
    this.chunks.length = this.size = 0;
    for (const item of items) this.add(item);
  }

  /** Deletes the items that pass the test, and returns them in order. */
  extract(test: (item: Item) => boolean): Item[] {
    const extracted: Item[] = [];
    for (const chunk of this.chunks.splice(0)) {
      const items = chunk.items.filter((item) => !(test(item) && extracted.push(item)));
      if (items.length > 0) this.chunks.push(chunkOf(items));
    }
    this.size -= extracted.length;
    this.latest = undefined;
    return extracted;
  }

  /** The first item that passes. The test must not change the list. */
  find(test: (item: Item) => boolean): Item | undefined {
    for (const { items } of this.chunks) for (const item of items) if (test(item)) return item;
    return undefined;
  }

  /** The first item that comes after this one, which need not be in the list. */
  after(item: Item): Item | undefined {
    const chunkIndex = this.chunkFor(item);
    const items = this.chunks[chunkIndex]?.items ?? [];
    return items[this.countUpTo(items, item)] ?? this.chunks[chunkIndex + 1]?.items[0];
  }

  /** The first `count` items. */
  front(count: number): Item[] {
    const front: Item[] = [];
    this.find((item) => front.push(item) >= count);
    return front;
  }

  /** Visits the items with no snapshot, so `visit` must not change the list. */
  forEach(visit: (item: Item) => void): void {
    for (const { items } of this.chunks) for (const item of items) visit(item);
  }

  snapshot(): Snapshot<Item> {
    if (this.latest) return this.latest;
    for (const chunk of this.chunks) chunk.shared = true;
    return (this.latest = new Snapshot(this.chunks.map(({ items }) => items)));
  }

  /** Iterates over a snapshot, so the list may change meanwhile. */
  [Symbol.iterator](): Iterator<Item> {
    return this.snapshot()[Symbol.iterator]();
  }

  protected withItem?(summary: Summary, added: Item): Summary;

  protected withoutItem?(summary: Summary, deleted: Item): Summary;

  /** The chunk where the item is, or would go. */
  protected chunkFor(item: Item): number {
    const { chunks } = this;
    let low = 0;
    let high = chunks.length - 1;
    if (high <= 0) return 0;
    const near = Math.min(this.nearChunk, high);
    if (near > 0 && this.compare(chunks[near]!.items[0]!, item) > 0) high = near - 1;
    else if (near < high && this.compare(chunks[near + 1]!.items[0]!, item) <= 0) low = near + 1;
    else return near;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.compare(chunks[middle]!.items[0]!, item) <= 0) low = middle;
      else high = middle - 1;
    }
    return (this.nearChunk = low);
  }

  /** How many of the items do not come after `item`. */
  protected countUpTo(items: readonly Item[], item: Item): number {
    let low = 0;
    let high = items.length;
    const near = Math.min(this.nearPosition, high);
    if (near > 0 && this.compare(items[near - 1]!, item) > 0) high = near - 1;
    else if (near < high && this.compare(items[near]!, item) <= 0) low = near + 1;
    else return near;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.compare(items[middle]!, item) <= 0) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}

function chunkOf<Item>(items: Item[]): Chunk<Item, never> {
  return { items, shared: false, summary: undefined };
}

function itemsToChange<Item>(chunk: Chunk<Item, unknown>): Item[] {
  if (chunk.shared) {
    chunk.items = chunk.items.slice();
    chunk.shared = false;
  }
  return chunk.items;
}

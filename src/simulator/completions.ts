export interface Completion {
  readonly atMs: number;
  /** The job's place in the file, which settles ties. */
  readonly index: number;
}

/** A binary heap, earliest first. It is ours because ties must break the same way in every run. */
export class Completions<Item extends Completion> {
  private readonly heap: Item[] = [];

  get nextMs(): number {
    return this.heap[0]?.atMs ?? Infinity;
  }

  add(item: Item): void {
    const { heap } = this;
    let at = heap.length;
    for (
      let parent = (at - 1) >> 1;
      at > 0 && precedes(item, heap[parent]!);
      parent = (at - 1) >> 1
    ) {
      heap[at] = heap[parent]!;
      at = parent;
    }
    heap[at] = item;
  }

  /** Removes and returns the earliest item, if it is due. */
  takeDue(nowMs: number): Item | undefined {
    const { heap } = this;
    const first = heap[0];
    if (!first || first.atMs > nowMs) return undefined;
    const last = heap.pop()!;
    if (heap.length === 0) return first;
    let at = 0;
    for (let child = 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && precedes(heap[child + 1]!, heap[child]!)) child++;
      if (!precedes(heap[child]!, last)) break;
      heap[at] = heap[child]!;
      at = child;
    }
    heap[at] = last;
    return first;
  }
}

function precedes(a: Completion, b: Completion): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.index < b.index);
}

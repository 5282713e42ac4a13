/** A list as it was at one moment. It shares the list's chunks, so it is cheap however long the list is. */
export class Snapshot<Item> {
  readonly length: number;
  /** The position of each chunk's first item. */
  private readonly starts: number[] = [];

  /** @param chunks are not empty, and must never change. */
  constructor(private readonly chunks: readonly (readonly Item[])[]) {
    let length = 0;
    for (const items of chunks) {
      this.starts.push(length);
      length += items.length;
    }
    this.length = length;
  }

  at(position: number): Item | undefined {
    const { chunks, starts } = this;
    let low = 0;
    let high = chunks.length - 1;
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (starts[middle]! <= position) low = middle;
      else high = middle - 1;
    }
    return chunks[low]?.[position - starts[low]!];
  }

  indexOf(item: Item): number {
    const index = this.chunks.findIndex((items) => items.includes(item));
    return index < 0 ? -1 : this.starts[index]! + this.chunks[index]!.indexOf(item);
  }

  /** A generator takes about twice as long. */
  [Symbol.iterator](): Iterator<Item> {
    const { chunks } = this;
    let chunkIndex = 0;
    let index = 0;
    return {
      next() {
        if (index === chunks[chunkIndex]?.length) [chunkIndex, index] = [chunkIndex + 1, 0];
        const items = chunks[chunkIndex];
        return items ? { done: false, value: items[index++]! } : { done: true, value: undefined };
      },
    };
  }
}

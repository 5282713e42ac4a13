const MOST = 5;

/** Keeps the first few of any number of items, and counts the rest. */
export class FirstFew {
  count = 0;
  private readonly first: string[] = [];

  add(item: string): void {
    if (this.count++ < MOST) this.first.push(item);
  }

  join(separator: string): string {
    const rest = this.count - MOST;
    return [...this.first, ...(rest > 0 ? [`and ${rest} more`] : [])].join(separator);
  }
}

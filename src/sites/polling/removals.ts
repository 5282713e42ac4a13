/** The tags whose records and files a site has yet to be told to remove. */
export class Removals {
  private readonly waiting = new Map<string, (() => void)[]>();

  get tags(): string[] {
    return [...this.waiting.keys()];
  }

  add(tag: string): Promise<void> {
    return new Promise((resolve) =>
      this.waiting.set(tag, [...(this.waiting.get(tag) ?? []), resolve]),
    );
  }

  done(tags: readonly string[]): void {
    for (const tag of tags) {
      for (const resolve of this.waiting.get(tag) ?? []) resolve();
      this.waiting.delete(tag);
    }
  }
}

/** A set of things that are not yet done, each of which can be waited for. */
export class Outstanding<Key> {
  private readonly waiting = new Map<Key, (() => void)[]>();

  get keys(): Key[] {
    return [...this.waiting.keys()];
  }

  /** Resolves once the key is `done`. */
  add(key: Key): Promise<void> {
    return new Promise((resolve) =>
      this.waiting.set(key, [...(this.waiting.get(key) ?? []), resolve]),
    );
  }

  done(key: Key): void {
    for (const resolve of this.waiting.get(key) ?? []) resolve();
    this.waiting.delete(key);
  }

  async allDone(): Promise<void> {
    for (const key of this.waiting.keys()) await this.add(key);
  }
}

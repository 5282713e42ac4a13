/** Runs the tasks that share a key one after another, in the order in which they came. */
export class Locks {
  private readonly last = new Map<string, Promise<unknown>>();

  async hold<T>(keys: readonly string[], task: () => Promise<T>): Promise<T> {
    const earlier = new Set(keys.flatMap((key) => this.last.get(key) ?? []));
    const result = earlier.size > 0 ? Promise.allSettled(earlier).then(task) : task();
    for (const key of keys) this.last.set(key, result);
    try {
      return await result;
    } finally {
      for (const key of keys) if (this.last.get(key) === result) this.last.delete(key);
    }
  }

  /** Resolves once the tasks that have come so far are over. */
  async drained(): Promise<void> {
    await Promise.allSettled(new Set(this.last.values()));
  }
}

/** The lock to hold while changing a submission's jobs in several steps. A batch has one for all its jobs. */
export function lockOn(of: { id?: number; member: string | null; batch: string | null }): string {
  return of.batch === null ? String(of.id) : JSON.stringify(['batch', of.member, of.batch]);
}

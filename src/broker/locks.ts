/** Runs the tasks that share a key one after another. */
export class Locks {
  private readonly last = new Map<string, Promise<unknown>>();

  /** With no key, the task waits for nothing. */
  async hold<T>(key: string | undefined, task: () => Promise<T>): Promise<T> {
    if (key === undefined) return task();
    const result = this.last.get(key)?.then(task, task) ?? task();
    this.last.set(key, result);
    try {
      return await result;
    } finally {
      if (this.last.get(key) === result) this.last.delete(key);
    }
  }
}

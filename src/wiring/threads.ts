import type { Piscina } from 'piscina';

/** Worker threads for one of the build's entry files. None is started, or even loaded, until needed. */
export class Threads<Task, Result> {
  private pool: Promise<Piscina<Task, Result>> | undefined;

  constructor(
    private readonly entry: string,
    private readonly maxThreads: number,
  ) {}

  async run(task: Task, signal?: AbortSignal): Promise<Result> {
    const filename = new URL(this.entry, import.meta.url).href;
    this.pool ??= import('piscina').then(
      ({ Piscina }) =>
        new Piscina({
          filename,
          minThreads: 1,
          maxThreads: this.maxThreads,
          idleTimeout: Infinity,
        }),
    );
    return (await this.pool).run(task, { signal });
  }

  /** Abandons any work under way. */
  close(): void {
    void this.pool?.then((pool) => pool.destroy());
  }
}

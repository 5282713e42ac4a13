import type { Entry } from './entry.ts';
import type { State } from './state.ts';

/** One failure can cancel any number of dependants. Those beyond this many wait for the next call. */
const DROPS_AT_ONCE = 2000;

/** Removes jobs that have ended, and drops those that can never run because a dependency did not complete. */
export class Drops {
  private readonly unrunnable: { job: Entry; dependency: string }[] = [];
  private dropped = 0;

  constructor(
    private readonly state: State,
    private readonly onDropped: (job: Entry) => void,
  ) {}

  get isPending(): boolean {
    return this.unrunnable.length > 0;
  }

  onEnd(job: Entry, completed: boolean): void {
    const wasPending = this.isPending;
    this.remove(job, completed);
    if (!wasPending) this.dropSome();
  }

  dropSome(): void {
    const { unrunnable } = this;
    if (!this.isPending) return;
    const end = this.dropped + DROPS_AT_ONCE;
    while (this.dropped < Math.min(end, unrunnable.length)) {
      const { job, dependency } = unrunnable[this.dropped++]!;
      if (job.phase === 'ended') continue;
      this.state.decisions.push({ type: 'drop', job, dependency });
      this.remove(job, false);
      this.onDropped(job);
    }
    if (this.dropped === unrunnable.length) this.dropped = unrunnable.length = 0;
  }

  private remove(job: Entry, completed: boolean): void {
    this.state.forget(job);
    const { ready, unrunnable } = this.state.dependencies.remove(job, completed);
    for (const freed of ready) this.state.ready(freed);
    for (const other of unrunnable) this.unrunnable.push({ job: other, dependency: job.id });
  }
}

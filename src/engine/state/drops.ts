import type { Result } from '../../model/dependencies.ts';
import type { Unrunnable } from './dependencies.ts';
import type { Entry } from './entry.ts';
import type { State } from './state.ts';

/** One failure can cancel any number of dependants. Those beyond this many wait for the next call. */
const DROPS_AT_ONCE = 2000;

/** Removes jobs that have ended, and drops those that can never run because of how a dependency ended. */
export class Drops {
  private readonly unrunnable: Unrunnable[] = [];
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
    this.remove(job, completed ? 'completed' : 'failed');
    if (!wasPending) this.dropSome();
  }

  add(unrunnable: Unrunnable): void {
    this.state.hold(unrunnable.job);
    this.state.dependencies.stopWaiting(unrunnable.job);
    this.unrunnable.push(unrunnable);
  }

  dropSome(): void {
    const { unrunnable } = this;
    if (!this.isPending) return;
    const end = this.dropped + DROPS_AT_ONCE;
    while (this.dropped < Math.min(end, unrunnable.length)) {
      const { job, dependency, result } = unrunnable[this.dropped++]!;
      if (job.phase === 'ended') continue;
      this.state.decisions.push({
        type: 'drop',
        job,
        dependency,
        ...(result === 'skipped' && { skipped: true }),
      });
      this.remove(job, result);
      this.onDropped(job);
    }
    if (this.dropped === unrunnable.length) this.dropped = unrunnable.length = 0;
  }

  private remove(job: Entry, result: Result): void {
    this.state.forget(job);
    const { ready, unrunnable } = this.state.dependencies.remove(job, result);
    for (const freed of ready) this.state.ready(freed);
    for (const other of unrunnable) this.unrunnable.push(other);
  }
}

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
  /** By the id of a job or an array that has just been dropped, the unfinished jobs that came before it. */
  private readonly unfinishedBefore = new Map<string, Set<string>>();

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

  add(drop: Omit<Unrunnable, 'awaited'>): void {
    this.state.hold(drop.job);
    this.unrunnable.push({ ...drop, awaited: this.state.dependencies.stopWaiting(drop.job) });
  }

  dropSome(): void {
    const { unrunnable } = this;
    if (!this.isPending) return;
    const end = this.dropped + DROPS_AT_ONCE;
    while (this.dropped < Math.min(end, unrunnable.length)) {
      const { job, dependency, result, awaited } = unrunnable[this.dropped++]!;
      if (job.phase === 'ended') continue;
      this.state.decisions.push({
        type: 'drop',
        job,
        dependency,
        ...(result === 'skipped' && { skipped: true }),
      });
      this.passOn(job, awaited);
      this.remove(job, result);
      this.onDropped(job);
    }
    if (this.dropped < unrunnable.length) return;
    this.dropped = unrunnable.length = 0;
    this.unfinishedBefore.clear();
  }

  private passOn(job: Entry, awaited: Iterable<string>): void {
    const { dependencies } = this.state;
    const before = new Set(awaited);
    // The loop also visits what is added while it runs.
    for (const id of before)
      for (const other of this.unfinishedBefore.get(id) ?? []) before.add(other);
    const unfinished = [...before].filter((id) => dependencies.isUnfinished(id));
    if (unfinished.length === 0) return;
    for (const name of [job.id, job.array?.id ?? job.id]) {
      const known = this.unfinishedBefore.get(name) ?? new Set();
      for (const id of unfinished) known.add(id);
      this.unfinishedBefore.set(name, known);
    }
    dependencies.passOn(job, unfinished);
  }

  private remove(job: Entry, result: Result): void {
    this.state.forget(job);
    const { ready, unrunnable } = this.state.dependencies.remove(job, result);
    for (const freed of ready) this.state.ready(freed);
    for (const other of unrunnable) this.unrunnable.push(other);
  }
}

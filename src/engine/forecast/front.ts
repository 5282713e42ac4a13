import type { Entry } from '../state/entry.ts';
import type { State } from '../state/state.ts';

/** The most jobs that are copied for a forecast. */
export const MOST_COPIED = 2000;
/** How many are taken from the head of each queue when there are more. */
const FRONT = 400;

/** The jobs to run ahead. */
export interface Front {
  /** In order of arrival. */
  readonly jobs: ReadonlySet<Entry>;
  /** How many of them can start before the jobs that were left out would matter. */
  readonly starts: number;
}

/** All jobs if they are few. Otherwise the running ones and the next to start, unless even those are too many. */
export function frontOf({ jobs, pools, queue, ledger }: State): Front | undefined {
  if (jobs.size <= MOST_COPIED) return { jobs: new Set(jobs.values()), starts: Infinity };
  const running = pools.flatMap((pool) => pool.running.front(MOST_COPIED).map(({ job }) => job));
  const waiting = new Set([
    ...queue.front(FRONT),
    ...ledger.reservations.front(FRONT).flatMap(({ job }) => (job.phase === 'held' ? [] : job)),
    ...pools.flatMap(({ assigned }) => assigned.front(Math.ceil(FRONT / pools.length))),
  ]);
  if (running.length + waiting.size >= MOST_COPIED) return undefined;
  const inOrder = [...running, ...waiting].sort((a, b) => a.sequence - b.sequence);
  return { jobs: new Set(inOrder), starts: waiting.size / 2 };
}

import {
  credit,
  debit,
  fitsWithin,
  tallyOf,
  type Resources,
  type Tally,
} from '../../model/resources.ts';
import type { ActiveRun } from './entry.ts';
import { SortedList } from '../containers/sorted-list.ts';

/** A pool's runs by expected end. Each chunk knows what its runs hold in total. */
export class RunningList extends SortedList<ActiveRun, Tally> {
  constructor() {
    super((a, b) => a.expectedEndMs - b.expectedEndMs || a.job.sequence - b.job.sequence);
  }

  /** When `need` first fits as runs end, and what is spare beside it then. Runs that end together all count. */
  firstRoom(
    need: Resources,
    free: Resources,
    nowMs: number,
  ): { atMs: number; spare: Tally } | undefined {
    const spare = tallyOf(free);
    let atMs = fitsWithin(need, spare) ? nowMs : Infinity;
    walk: for (const chunk of this.chunks) {
      if (atMs === Infinity && this.chunks.length > 1) {
        const held = (chunk.summary ??= totalHeld(chunk.items));
        credit(spare, held);
        if (!fitsWithin(need, spare)) continue;
        debit(spare, held);
      }
      for (const run of chunk.items) {
        if (run.expectedEndMs > atMs) break walk;
        credit(spare, run.held);
        if (atMs === Infinity && fitsWithin(need, spare)) atMs = run.expectedEndMs;
      }
    }
    if (atMs === Infinity) return undefined;
    debit(spare, need);
    return { atMs, spare };
  }

  /** What is free once the runs that should end by this time have. */
  freeBy(timeMs: number, free: Resources): Tally {
    const total = tallyOf(free);
    for (const chunk of this.chunks) {
      const { items } = chunk;
      if (items.at(-1)!.expectedEndMs > timeMs) {
        credit(total, totalHeld(items.filter((run) => run.expectedEndMs <= timeMs)));
        break;
      }
      credit(total, (chunk.summary ??= totalHeld(items)));
    }
    return total;
  }

  protected override withItem(total: Tally, { held }: ActiveRun): Tally {
    credit(total, held);
    return total;
  }

  protected override withoutItem(total: Tally, { held }: ActiveRun): Tally {
    debit(total, held);
    return total;
  }
}

function totalHeld(runs: readonly ActiveRun[]): Tally {
  const total = { cpus: 0, memoryBytes: 0, gpus: 0 };
  for (const run of runs) credit(total, run.held);
  return total;
}

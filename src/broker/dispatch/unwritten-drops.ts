import { submissionNumberOf } from '../../model/array.ts';
import { JOBS_A_SLICE } from '../slices.ts';
import type { Store } from '../store/store.ts';
import { reasonForDrop, type Drop, type KnownDrops } from './dependency-status.ts';

/**
 * The jobs that have been dropped because of how a dependency ended, until the store says so.
 * One failure can drop any number, so they are written a slice at a time. After a crash the rest are
 * found again from their dependencies.
 */
export class UnwrittenDrops implements KnownDrops {
  private readonly unwritten = new Map<string, Drop>();
  /** How many of each submission's jobs are among those. */
  private readonly counts = new Map<number, Record<'failed' | 'skipped', number>>();

  constructor(private readonly store: Store) {}

  get pending(): boolean {
    return this.unwritten.size > 0;
  }

  resultOf(id: string): 'failed' | 'skipped' | undefined {
    const drop = this.unwritten.get(id);
    if (id.includes('.')) return drop && resultOf(drop);
    const counts = this.counts.get(submissionNumberOf(id));
    return counts && (counts.failed > 0 ? 'failed' : 'skipped');
  }

  add(id: string, drop: Drop): void {
    this.unwritten.set(id, drop);
    this.count(id, drop, 1);
  }

  /** Within a step. */
  writeSome(nowMs: number): void {
    let left = JOBS_A_SLICE;
    for (const [id, drop] of this.unwritten) {
      if (left-- === 0) return;
      // Its user may have cancelled it meanwhile.
      if (this.store.job(id)?.state === 'queued')
        this.store.endQueued(
          id,
          drop.skipped ? 'skipped' : 'cancelled',
          reasonForDrop(drop),
          nowMs,
        );
      this.unwritten.delete(id);
      this.count(id, drop, -1);
    }
  }

  private count(id: string, drop: Drop, change: number): void {
    const submissionId = submissionNumberOf(id);
    const counts = this.counts.get(submissionId) ?? { failed: 0, skipped: 0 };
    counts[resultOf(drop)] += change;
    if (counts.failed + counts.skipped > 0) this.counts.set(submissionId, counts);
    else this.counts.delete(submissionId);
  }
}

const resultOf = ({ skipped }: Drop) => (skipped ? 'skipped' : 'failed');

import { submissionNumberOf } from '../../model/array.ts';
import { dependencyFailed } from '../attempts/outcome.ts';
import { JOBS_A_SLICE } from '../slices.ts';
import type { Store } from '../store/store.ts';

/**
 * The jobs that the engine has dropped because a dependency did not complete, until the store says so.
 * One failure can drop any number, so they are written a slice at a time. After a crash the rest are
 * found again from their dependencies.
 */
export class UnwrittenDrops {
  /** The dropped jobs by submission, whose tasks all have the same dependencies. */
  private readonly unwritten = new Map<number, { dependency: string; ids: string[] }>();

  constructor(private readonly store: Store) {}

  get pending(): boolean {
    return this.unwritten.size > 0;
  }

  /** @param id of a job or an array. */
  readonly has = (id: string): boolean => this.unwritten.has(submissionNumberOf(id));

  add(id: string, dependency: string): void {
    const submissionId = submissionNumberOf(id);
    const known = this.unwritten.get(submissionId);
    if (known) known.ids.push(id);
    else this.unwritten.set(submissionId, { dependency, ids: [id] });
  }

  /** Within a step. */
  writeSome(nowMs: number): void {
    let left = JOBS_A_SLICE;
    for (const [submissionId, { dependency, ids }] of this.unwritten) {
      for (const id of ids.splice(-left)) {
        left--;
        // Its user may have cancelled it meanwhile.
        if (this.store.job(id)?.state === 'queued')
          this.store.endQueued(id, 'cancelled', dependencyFailed(dependency), nowMs);
      }
      if (ids.length === 0) this.unwritten.delete(submissionId);
      if (left === 0) return;
    }
  }
}

import type { ChangeCursor, Cutoffs, PruneStore, SubmissionInBatch } from '../store/prune-store.ts';

const JOBS_IN_A_SLICE = 2000;

/**
 * What a prune must leave: a submission with a job that is unfinished or recent, or that still has something
 * at a site; whatever a kept one waits for; and the rest of a kept one's batch, which `--resume` reads.
 *
 * Jobs are read in the order of their last change, so one that is retried or submitted meanwhile is read too.
 */
export class Retention {
  private readonly ids = new Set<number>();
  private readonly batches = new Set<string>();
  /** Kept submissions whose dependencies have yet to be looked up. */
  private readonly unexplored: number[] = [];
  private cursor: ChangeCursor = { revision: -1, rowid: 0 };

  constructor(
    private readonly pruning: PruneStore,
    private readonly cutoffs: Cutoffs,
  ) {}

  /** Does one slice of reading. If it returns true, the answers below hold until the next `await`. */
  catchUp(): boolean {
    const changed = this.pruning.changedAfter(this.cursor, this.cutoffs, JOBS_IN_A_SLICE);
    this.cursor = changed.at(-1) ?? this.cursor;
    for (const { keeps } of changed) if (keeps !== null) this.add(keeps);
    for (let n = 0; n < JOBS_IN_A_SLICE && this.unexplored.length > 0; n++)
      this.explore(this.unexplored.pop()!);
    return changed.length < JOBS_IN_A_SLICE && this.unexplored.length === 0;
  }

  has({ id, batch }: SubmissionInBatch): boolean {
    return batch === null ? this.ids.has(id) : this.hasBatch(batch);
  }

  hasBatch(batch: string): boolean {
    return this.batches.has(batch);
  }

  private add(id: number): void {
    if (this.ids.has(id)) return;
    this.ids.add(id);
    this.unexplored.push(id);
  }

  /** Keeps what a kept submission needs. The jobs of a batch depend only on each other. */
  private explore(id: number): void {
    const batch = this.pruning.submission(id)?.batch ?? null;
    if (batch !== null) this.batches.add(batch);
    else for (const awaited of this.pruning.awaitedBy(id)) this.add(awaited);
  }
}

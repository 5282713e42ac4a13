/** Which of the files here a job's attempts have left. */
import { join } from 'node:path';
import { readOutputList } from '../../sites/files/output-list.ts';
import type { AttemptRecord, NewAttempt } from '../store/records.ts';
import type { Store } from '../store/store.ts';

/** An attempt that never began is recorded as taking no time. */
export const hasRun = ({ exitCode, startedMs, endedMs }: AttemptRecord) =>
  exitCode !== null || (endedMs ?? 0) > startedMs;

/** A tag begins with its job's id, so the list is pruned with the job's logs. */
export const outputListPath = (logDirectory: string, { tag }: NewAttempt) =>
  join(logDirectory, `${tag}.outputs`);

/** Each answer is a set of paths, or nothing where any file that is here may be the job's. */
export class LeftFiles {
  private readonly byJob = new Map<string, Promise<readonly string[] | undefined>>();

  constructor(
    private readonly store: Store,
    private readonly logDirectory: string,
  ) {}

  async byJobs(ids: readonly string[]): Promise<Set<string> | undefined> {
    const left = new Set<string>();
    for (const id of ids) {
      if (!this.byJob.has(id)) this.byJob.set(id, this.read(id));
      const paths = await this.byJob.get(id);
      if (!paths) return undefined;
      for (const path of paths) left.add(path);
    }
    return left;
  }

  /** Goes by the last of the attempts whose outputs came back. If there is none, the answer is `otherwise`. */
  async byAttempts(attempts: readonly AttemptRecord[], otherwise?: readonly string[]) {
    for (const attempt of attempts.toReversed()) {
      if (attempt.directory !== null) {
        // It ran in place, among whatever is here.
        if (hasRun(attempt)) return undefined;
        continue;
      }
      const paths = await readOutputList(outputListPath(this.logDirectory, attempt));
      if (paths || attempt.outcome === 'completed') return paths;
    }
    return otherwise;
  }

  private read(id: string) {
    return this.byAttempts(this.store.attempts.of(id), []);
  }
}

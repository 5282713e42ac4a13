import type { Sql } from './sql.ts';

/** The times after which an ended job is kept. A forwarded job has its own, since a partner may be slow to ask. */
export interface Cutoffs {
  readonly endedMs: number;
  readonly forwardedEndedMs: number;
}

/** A place in the order in which jobs last changed. */
export interface ChangeCursor {
  readonly revision: number;
  readonly rowid: number;
}

export interface ChangedJob extends ChangeCursor {
  /** Its submission, if the job is unfinished or recent, or still has something at a site. */
  readonly keeps: number | null;
}

export interface SubmissionInBatch {
  readonly id: number;
  readonly batch: string | null;
}

export interface IdRange {
  readonly firstId: number;
  readonly lastId: number;
}

/** SQL that hides a job while it is being pruned, so that part of an array or a batch is not taken for all of it. */
export const NOT_BEING_PRUNED = `NOT EXISTS (SELECT 1 FROM arrivals
  WHERE phase = 'pruning' AND submission_id BETWEEN first_id AND last_id)`;

const SELECT_CHANGED = `
  SELECT revision, j.rowid AS rowid,
    iif(finished_ms IS NULL OR finished_ms > :endedMs
          OR (forwarded_as IS NOT NULL AND finished_ms > :forwardedEndedMs)
          OR EXISTS (SELECT 1 FROM attempts WHERE job_id = j.id AND leftover IS NOT NULL),
        submission_id, NULL) AS keeps
  FROM jobs j CROSS JOIN submissions s ON s.id = submission_id
  WHERE (revision, j.rowid) > (:revision, :rowid) ORDER BY revision, j.rowid LIMIT :most`;

const OF_THESE = '(SELECT value FROM json_each(:ids))';

/** Finds and removes old history, a little at a time. */
export class PruneStore {
  constructor(private readonly sql: Sql) {}

  changedAfter({ revision, rowid }: ChangeCursor, cutoffs: Cutoffs, most: number): ChangedJob[] {
    return this.sql.rows(SELECT_CHANGED, { revision, rowid, ...cutoffs, most });
  }

  submission(id: number): SubmissionInBatch | undefined {
    const query = 'SELECT id, batch FROM submissions WHERE id = :id';
    return this.sql.rows<SubmissionInBatch>(query, { id })[0];
  }

  submissionBefore(id: number): SubmissionInBatch | undefined {
    const query = 'SELECT id, batch FROM submissions WHERE id < :id ORDER BY id DESC LIMIT 1';
    return this.sql.rows<SubmissionInBatch>(query, { id })[0];
  }

  /** The submissions that this one waits for, wholly or in part. */
  awaitedBy(id: number): number[] {
    const query = `SELECT CAST(value AS INTEGER) FROM submissions s, json_each(s.after) WHERE s.id = :id`;
    return this.sql.values(query, { id }) as number[];
  }

  /** The next batch, in the order of names. */
  batchAfter(batch: string): string | undefined {
    const query = 'SELECT batch FROM submissions WHERE batch > ? ORDER BY batch LIMIT 1';
    return this.sql.value(query, batch) as string | undefined;
  }

  submissionsIn(batch: string, except: IdRange = { firstId: 0, lastId: 0 }): number[] {
    const query =
      'SELECT id FROM submissions WHERE batch = :batch AND id NOT BETWEEN :firstId AND :lastId';
    return this.sql.values(query, { batch, ...except }) as number[];
  }

  countJobs(id: number): number {
    return this.sql.value('SELECT count(*) FROM jobs WHERE submission_id = ?', id) as number;
  }

  /** Deletes whole submissions. Call it within a transaction. */
  remove(ids: readonly number[], revision: number): void {
    for (const statement of [
      `DELETE FROM jobs WHERE submission_id IN ${OF_THESE}`,
      `DELETE FROM submissions WHERE id IN ${OF_THESE}`,
      'UPDATE pruned SET revision = :revision',
    ])
      this.sql.run(statement, { ids, revision });
  }

  /**
   * Records that submissions with too many jobs for one transaction are to go. A request
   * that names one waits until it has gone, and a restart deletes the rest.
   */
  beginRemoval(range: IdRange): void {
    this.sql.run(
      `INSERT INTO arrivals (first_id, last_id, phase) VALUES (:firstId, :lastId, 'pruning')`,
      range,
    );
  }

  environmentsAfter(id: number, most: number): number[] {
    const query = 'SELECT id FROM environments WHERE id > :id ORDER BY id LIMIT :most';
    return this.sql.values(query, { id, most }) as number[];
  }

  removeUnusedEnvironments(ids: readonly number[]): void {
    this.sql.run(
      `DELETE FROM environments WHERE id IN ${OF_THESE}
         AND NOT EXISTS (SELECT 1 FROM submissions WHERE environment_id = environments.id)`,
      { ids },
    );
  }
}

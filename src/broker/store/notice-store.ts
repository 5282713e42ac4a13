import type { EndCounts, Notice } from '../../model/notices.ts';
import { LATE_MS, type Sql } from './sql.ts';

/** The jobs that one notice speaks for: a whole batch, or else one submission. */
export interface Group {
  /** Any one of its submissions. */
  readonly submissionId: number;
  readonly batch: string | null;
  readonly member: string | null;
}

export interface EndTally {
  readonly state: keyof EndCounts;
  readonly jobs: number;
  readonly late: number;
  /** The one that ended first. */
  readonly firstId: string;
  readonly firstEndedMs: number;
}

export interface UnsentNotice {
  readonly id: number;
  readonly notice: Notice;
  readonly madeMs: number;
  readonly dueMs: number;
  readonly tries: number;
}

const HAS_UNFINISHED = `EXISTS (SELECT 1 FROM jobs
  WHERE submission_id = s.id AND state IN ('queued', 'running'))`;

const inGroup = ({ batch }: Group) =>
  batch === null ? 's.id = :submissionId' : 's.batch = :batch AND s.member IS :member';

/** The ends that have yet to be looked at, the risks that were announced, and the notices that have yet to be sent. */
export class NoticeStore {
  constructor(private readonly sql: Sql) {}

  /** From now on, notes each job's end. The trigger is this connection's alone, so a broker with no receivers pays nothing. */
  noteEnds(): void {
    this.sql.run(
      `CREATE TEMP TRIGGER IF NOT EXISTS note_ends AFTER UPDATE OF finished_ms ON main.jobs
         WHEN OLD.finished_ms IS NULL AND NEW.finished_ms IS NOT NULL
         BEGIN INSERT OR IGNORE INTO noted_ends VALUES (NEW.submission_id); END`,
      {},
    );
  }

  /** The groups in which a job has ended. A partner's jobs are left for the partner to announce. */
  groupsWithEnds(): Group[] {
    return this.sql.rows(
      `SELECT min(id) AS submissionId, batch, member
       FROM noted_ends CROSS JOIN submissions ON id = submission_id WHERE forwarded_as IS NULL
       GROUP BY coalesce(batch, id), member ORDER BY 1`,
    );
  }

  forgetEnds(except: readonly Group[]): void {
    this.sql.run(
      'DELETE FROM noted_ends WHERE submission_id NOT IN (SELECT value FROM json_each(:ids))',
      { ids: except.map(({ submissionId }) => submissionId) },
    );
  }

  /** One of the group's submissions that has an unfinished job. */
  unfinishedIn(group: Group): number | undefined {
    const query = `SELECT id FROM submissions s WHERE ${inGroup(group)} AND ${HAS_UNFINISHED}
      ORDER BY batch_key DESC LIMIT 1`;
    return this.sql.value(query, group) as number | undefined;
  }

  /** For a group that has ended. The state in which a job ended first comes first. */
  tally(group: Group): EndTally[] {
    return this.sql.rows(
      `SELECT iif(skipped, 'skipped', state) AS state, count(*) AS jobs,
         count(*) FILTER (WHERE NOT skipped AND ${LATE_MS} > 0) AS late,
         j.id AS firstId, min(finished_ms) AS firstEndedMs
       FROM submissions s CROSS JOIN jobs j ON submission_id = s.id WHERE ${inGroup(group)}
       GROUP BY 1 ORDER BY firstEndedMs`,
      group,
    );
  }

  /** The names of the group's submissions, in order. */
  names(group: Group): string[] {
    const query = `SELECT name FROM submissions s WHERE ${inGroup(group)} ORDER BY id`;
    return this.sql.values(query, group) as string[];
  }

  /** Returns whether this is the first risk to that deadline since the group was last queued. */
  addRisk(group: Group, deadlineMs: number): boolean {
    const statement = 'INSERT OR IGNORE INTO announced_risks VALUES (:key, :deadlineMs)';
    return this.sql.run(statement, { key: keyOf(group), deadlineMs }).changes > 0;
  }

  forgetRisks(group: Group): void {
    this.sql.run('DELETE FROM announced_risks WHERE group_key = :key', { key: keyOf(group) });
  }

  add(receiver: string, notice: Notice, nowMs: number): void {
    this.sql.run(
      `INSERT INTO unsent_notices (receiver, body, made_ms, due_ms)
       VALUES (:receiver, :body, :nowMs, :nowMs)`,
      { receiver, body: JSON.stringify(notice), nowMs },
    );
  }

  /** The receiver's notice that is due first. */
  next(receiver: string): UnsentNotice | undefined {
    const [row] = this.sql.rows<Omit<UnsentNotice, 'notice'> & { body: string }>(
      `SELECT id, body, made_ms AS madeMs, due_ms AS dueMs, tries FROM unsent_notices
       WHERE receiver = :receiver ORDER BY due_ms, id LIMIT 1`,
      { receiver },
    );
    return row && { ...row, notice: JSON.parse(row.body) as Notice };
  }

  postpone(id: number, dueMs: number): void {
    const statement = 'UPDATE unsent_notices SET due_ms = :dueMs, tries = tries + 1 WHERE id = :id';
    this.sql.run(statement, { id, dueMs });
  }

  makeAllDue(): void {
    this.sql.run('UPDATE unsent_notices SET due_ms = made_ms WHERE due_ms > made_ms', {});
  }

  remove(id: number): void {
    this.sql.run('DELETE FROM unsent_notices WHERE id = :id', { id });
  }

  /** Removes the old notices of receivers that are not among these. */
  removeOrphans(receivers: readonly string[], madeBeforeMs: number): void {
    this.sql.run(
      `DELETE FROM unsent_notices WHERE made_ms < :madeBeforeMs
         AND receiver NOT IN (SELECT value FROM json_each(:receivers))`,
      { receivers: JSON.stringify(receivers), madeBeforeMs },
    );
  }
}

export function keyOf({ submissionId, batch, member }: Group): string {
  return batch === null ? String(submissionId) : JSON.stringify([batch, member]);
}

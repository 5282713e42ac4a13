import type { OnRefusal } from '../../model/job.ts';
import { JOBS_A_SLICE } from '../slices.ts';
import type { ArrivalRecord } from './records.ts';
import type { Sql } from './sql.ts';

const SELECT = `
  SELECT id, first_id AS firstId, last_id AS lastId, on_refusal AS onRefusal, phase,
    coalesce((SELECT id FROM jobs WHERE position = admitted_position), CAST(first_id - 1 AS TEXT)) AS lastAdmitted
  FROM arrivals`;

/** The requests whose jobs are still being stored, or given to the engine. */
export class ArrivalStore {
  constructor(private readonly sql: Sql) {}

  /** Sets aside consecutive ids, one for each submission. */
  open(submissions: number, onRefusal: OnRefusal): ArrivalRecord {
    const lastId = this.sql.value(
      "UPDATE sqlite_sequence SET seq = seq + CAST(? AS INTEGER) WHERE name = 'submissions' RETURNING seq",
      submissions,
    ) as number;
    const firstId = lastId - submissions + 1;
    const { lastInsertRowid } = this.sql.run(
      `INSERT INTO arrivals (first_id, last_id, on_refusal, phase)
       VALUES (:firstId, :lastId, :onRefusal, 'storing')`,
      { firstId, lastId, onRefusal },
    );
    const lastAdmitted = String(firstId - 1);
    return {
      id: Number(lastInsertRowid),
      firstId,
      lastId,
      onRefusal,
      phase: 'storing',
      lastAdmitted,
    };
  }

  all(): ArrivalRecord[] {
    return this.sql.rows(SELECT);
  }

  /** The arrival that a submission is part of, if that is still under way. */
  of(submissionId: number): ArrivalRecord | undefined {
    const query = `${SELECT} WHERE :submissionId BETWEEN first_id AND last_id`;
    return this.sql.rows<ArrivalRecord>(query, { submissionId })[0];
  }

  setStored({ id }: ArrivalRecord): void {
    this.sql.run("UPDATE arrivals SET phase = 'admitting' WHERE id = :id", { id });
  }

  setAdmitted({ id }: ArrivalRecord, lastJobId: string): void {
    this.sql.run(
      'UPDATE arrivals SET admitted_position = (SELECT position FROM jobs WHERE id = :lastJobId) WHERE id = :id',
      { id, lastJobId },
    );
  }

  /** Deletes a slice of what it has stored. Returns whether there was any. */
  discardSome({ firstId, lastId }: ArrivalRecord): boolean {
    return ['jobs WHERE submission_id', 'submissions WHERE id'].some((source) => {
      const [table] = source.split(' ');
      const some = `SELECT rowid FROM ${source} BETWEEN :firstId AND :lastId LIMIT ${JOBS_A_SLICE}`;
      const statement = `DELETE FROM ${table!} WHERE rowid IN (${some})`;
      return this.sql.run(statement, { firstId, lastId }).changes > 0;
    });
  }

  close({ id }: ArrivalRecord): void {
    this.sql.run('DELETE FROM arrivals WHERE id = :id', { id });
  }
}

import Database from 'better-sqlite3';
import type { FinalState } from '../../model/job.ts';
import { NOT_BEING_PRUNED } from './prune-store.ts';
import type { JobRecord, PoolName, Source } from './records.ts';

/** A job that ran to an end, with its last attempt. */
export interface Ran
  extends
    Source,
    PoolName,
    Pick<
      JobRecord,
      'id' | 'name' | 'needs' | 'asked' | 'chance' | 'after' | 'cost' | 'submittedMs'
    > {
  readonly state: FinalState;
  readonly startedMs: number;
  readonly endedMs: number;
}

/** The jobs that ran. It leaves out those being pruned, and those with no known run time. */
const FROM_RAN = `
  FROM jobs j CROSS JOIN submissions s ON s.id = submission_id
    CROSS JOIN attempts a ON job_id = j.id AND number = attempt
  WHERE outcome = state AND ended_ms = finished_ms AND (exit_code IS NOT NULL OR outcome = 'timeout')
    AND (:member IS NULL OR member = :member)
    AND ${NOT_BEING_PRUNED}`;

const SELECT_RAN = `
  SELECT json_object(
    'id', j.id, 'name', name, 'user', user, 'member', member, 'directory', s.directory,
    'files', json(files), 'offers', json(offers), 'forwardedAs', forwarded_as, 'after', json(after),
    'needs', json(needs), 'asked', json(asked), 'chance', chance, 'state', state, 'cost', cost, 'site', site, 'pool', pool,
    'submittedMs', submitted_ms, 'startedMs', started_ms, 'endedMs', ended_ms)
  ${FROM_RAN} ORDER BY submission_id, task`;

const completed = (condition: string) => `
  SELECT j.id ${FROM_RAN} AND state = 'completed' AND ${condition}
  ORDER BY ended_ms DESC, task DESC LIMIT :most`;

/** Reads everyone's history, or one member's, as it was at one instant, while the broker goes on writing. */
export class PastStore {
  private readonly database: Database.Database;
  private readonly completedTask: Database.Statement;
  private readonly completedOfSubmission: Database.Statement;

  constructor(
    path: string,
    private readonly member: string | null,
  ) {
    this.database = new Database(path, { readonly: true }).exec('BEGIN');
    this.completedTask = this.column(completed('j.id = :id'));
    this.completedOfSubmission = this.column(completed('submission_id = CAST(:id AS INTEGER)'));
  }

  /** When the first job that ran was submitted, or null if none has run. */
  firstSubmittedMs(): number | null {
    const { member } = this;
    return this.column(`SELECT min(submitted_ms) ${FROM_RAN}`).get({ member }) as number | null;
  }

  /** The jobs that ran, in the order of submission. */
  *ran(): Iterable<Ran> {
    for (const row of this.column(SELECT_RAN).iterate({ member: this.member }))
      yield JSON.parse(row as string) as Ran;
  }

  /** The job if it completed, or the last `most` tasks of the array to complete, in that order. */
  lastCompleted(id: string, most: number): string[] {
    const statement = id.includes('.') ? this.completedTask : this.completedOfSubmission;
    return (statement.all({ id, most, member: this.member }) as string[]).reverse();
  }

  close(): void {
    this.database.close();
  }

  private column(query: string): Database.Statement {
    return this.database.prepare(query).pluck();
  }
}

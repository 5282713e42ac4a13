import type { BatchIdentity } from '../../sites/site.ts';
import type {
  AttemptEnd,
  AttemptRecord,
  JobRecord,
  Leftover,
  NewAttempt,
  PoolName,
  StopOutcome,
  TakenOffer,
} from './records.ts';
import { WAITS_AT_SITE, type Sql } from './sql.ts';

const SELECT = `
  SELECT job_id AS jobId, number, tag, site, pool, kind, directory, limit_ms AS limitMs,
    gpu_slots AS gpuSlots, price, rationale, started_ms AS startedMs, stop_as AS stopAs,
    ended_ms AS endedMs, outcome, exit_code AS exitCode, reason, usage, offer, batch_job AS batchJob
  FROM attempts`;
const SELECT_ONE = `${SELECT} WHERE job_id = :id AND number = :attempt`;

export class AttemptStore {
  constructor(private readonly sql: Sql) {}

  of(jobId: string): AttemptRecord[] {
    return this.sql.rows(`${SELECT} WHERE job_id = :jobId ORDER BY number`, { jobId });
  }

  latest({ id, attempt }: Pick<JobRecord, 'id' | 'attempt'>): AttemptRecord | undefined {
    if (attempt === 0) return undefined;
    return this.sql.rows<AttemptRecord>(SELECT_ONE, { id, attempt })[0];
  }

  leftOver(leftover: Leftover): AttemptRecord[] {
    return this.sql.rows(`${SELECT} WHERE leftover = :leftover`, { leftover });
  }

  /** How long the latest jobs to begin had waited, leaving out those that waited for other jobs. */
  recentWaits(sinceMs: number, most: number): (PoolName & { readonly waitMs: number })[] {
    return this.sql.rows(
      `SELECT site, pool, started_ms - submitted_ms AS waitMs
       FROM (SELECT * FROM jobs ORDER BY revision DESC LIMIT :most) j
         JOIN submissions s ON s.id = submission_id
         JOIN attempts ON job_id = j.id AND number = 1
       WHERE attempt = 1 AND started_ms >= max(:sinceMs, submitted_ms)
         AND (${WAITS_AT_SITE}) IS NOT TRUE AND after = '[]' AND max_running IS NULL`,
      { sinceMs, most },
    );
  }

  add(attempt: NewAttempt): void {
    this.sql.run(
      `INSERT INTO attempts
         (job_id, number, tag, site, pool, kind, directory, limit_ms, gpu_slots, price, rationale,
          started_ms, offer)
       VALUES
         (:jobId, :number, :tag, :site, :pool, :kind, :directory, :limitMs, :gpuSlots, :price,
          :rationale, :startedMs, :offer)`,
      attempt,
    );
  }

  begin(attempt: NewAttempt, startedMs: number): void {
    this.update(attempt, 'started_ms = :startedMs', { startedMs });
  }

  setOffer(attempt: NewAttempt, offer: TakenOffer | null): void {
    this.update(attempt, 'offer = :offer', { offer });
  }

  setBatchJob(attempt: NewAttempt, batchJob: BatchIdentity): void {
    this.update(attempt, 'batch_job = :batchJob', { batchJob });
  }

  requestStop(attempt: NewAttempt, stopAs: StopOutcome): void {
    this.update(attempt, 'stop_as = :stopAs', { stopAs });
  }

  end(attempt: NewAttempt, end: AttemptEnd): void {
    this.update(
      attempt,
      `started_ms = :startedMs, ended_ms = :endedMs, outcome = :outcome, exit_code = :exitCode,
       reason = :reason, usage = :usage`,
      end,
    );
  }

  remove({ jobId, number }: NewAttempt): void {
    this.sql.run('DELETE FROM attempts WHERE job_id = :jobId AND number = :number', {
      jobId,
      number,
    });
  }

  setLeftover(attempt: NewAttempt, leftover: Leftover | null): void {
    this.update(attempt, 'leftover = :leftover', { leftover });
  }

  private update({ jobId, number }: NewAttempt, assignments: string, values: object): void {
    this.sql.run(`UPDATE attempts SET ${assignments} WHERE job_id = :jobId AND number = :number`, {
      jobId,
      number,
      ...values,
    });
  }
}

import { createHash } from 'node:crypto';
import type { Database, Statement } from 'better-sqlite3';
import type { JobState } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { openDatabase } from './database.ts';
import type {
  AskedTerms,
  AttemptEnd,
  AttemptRecord,
  Environment,
  JobRecord,
  Needs,
  NewAttempt,
  StopOutcome,
  Submission,
} from './records.ts';

const SELECT_JOBS = `
  SELECT j.id, submission_id AS submissionId, task, needs, state, reason,
    submitted_ms AS submittedMs, finished_ms AS finishedMs, promise, asked, reservation, cost,
    attempt, revision, name, user, command, directory, environment_id AS environmentId, after,
    max_running AS maxRunning, batch, batch_key AS batchKey
  FROM jobs j JOIN submissions s ON s.id = submission_id`;

const SELECT_ATTEMPTS = `
  SELECT job_id AS jobId, number, tag, site, pool, gpu_slots AS gpuSlots, price, rationale,
    started_ms AS startedMs, stop_as AS stopAs, ended_ms AS endedMs, outcome, exit_code AS exitCode
  FROM attempts`;

const JSON_FIELDS = [
  'needs',
  'promise',
  'asked',
  'reservation',
  'command',
  'after',
  'gpuSlots',
  'rationale',
];

const JOB_COLUMNS = {
  needs: 'needs',
  state: 'state',
  reason: 'reason',
  submittedMs: 'submitted_ms',
  finishedMs: 'finished_ms',
  promise: 'promise',
  asked: 'asked',
  reservation: 'reservation',
  cost: 'cost',
  attempt: 'attempt',
} as const;

export type JobChange = Partial<Pick<JobRecord, keyof typeof JOB_COLUMNS>>;

export interface JobQuery {
  /** A job's id, or an array's for all its tasks. */
  readonly id?: string;
  readonly batch?: string;
  readonly state?: JobState;
  readonly changedAfter?: number;
}

type Row = Record<string, unknown>;

/** Everything the broker knows that must outlast it. All its SQL is here. */
export class Store {
  private readonly database: Database;
  private readonly statements = new Map<string, Statement>();
  private revision: number;

  constructor(path: string) {
    this.database = openDatabase(path);
    this.revision = this.value('SELECT coalesce(max(revision), 0) FROM jobs') as number;
  }

  /** When this returns, the change is on disk. If it throws, none of the change was made. */
  transaction<T>(change: () => T): T {
    return this.database.transaction(change)();
  }

  close(): void {
    this.database.close();
  }

  addEnvironment(environment: Environment): number {
    const variables = JSON.stringify(environment);
    const digest = createHash('sha256').update(variables).digest('hex');
    this.run(
      'INSERT OR IGNORE INTO environments (digest, variables) VALUES (:digest, :variables)',
      {
        digest,
        variables,
      },
    );
    return this.value('SELECT id FROM environments WHERE digest = ?', digest) as number;
  }

  environment(id: number): Environment {
    return JSON.parse(
      this.value('SELECT variables FROM environments WHERE id = ?', id) as string,
    ) as Environment;
  }

  /** Adds a queued job, or one for each task, and returns the submission's id. */
  addSubmission(
    submission: Submission,
    tasks: readonly number[] | undefined,
    { needs, asked = null }: { needs: Needs; asked?: AskedTerms | null },
    nowMs: number,
  ): string {
    const { lastInsertRowid: submissionId } = this.run(
      `INSERT INTO submissions
         (name, user, command, directory, environment_id, after, max_running, batch, batch_key)
       VALUES
         (:name, :user, :command, :directory, :environmentId, :after, :maxRunning, :batch, :batchKey)`,
      submission,
    );
    for (const task of tasks ?? [null]) {
      const id = task === null ? String(submissionId) : `${submissionId}.${task}`;
      this.run(
        `INSERT INTO jobs (id, submission_id, task, needs, asked, state, submitted_ms, revision)
         VALUES (:id, :submissionId, :task, :needs, :asked, 'queued', :nowMs, :revision)`,
        { id, submissionId, task, needs, asked, nowMs, revision: ++this.revision },
      );
    }
    return String(submissionId);
  }

  updateSubmission(
    id: number,
    change: Pick<Submission, 'name' | 'directory' | 'environmentId' | 'maxRunning'>,
  ): void {
    this.run(
      `UPDATE submissions
       SET name = :name, directory = :directory, environment_id = :environmentId, max_running = :maxRunning
       WHERE id = :id`,
      { ...change, id },
    );
  }

  job(id: string): JobRecord | undefined {
    return this.rows<JobRecord>(`${SELECT_JOBS} WHERE j.id = :id`, { id })[0];
  }

  /** In the order of submission, which puts every job after those it depends on. */
  jobs({ id, batch, state, changedAfter }: JobQuery = {}): JobRecord[] {
    // For a client that follows a large array or batch, the few recent changes are the better index.
    const unindexed = changedAfter ? '+' : '';
    const conditions = [
      id !== undefined && unindexed + idCondition(id),
      batch !== undefined && `${unindexed}batch = :batch`,
      state !== undefined && 'state = :state',
      changedAfter !== undefined && 'revision > :changedAfter',
    ].filter(Boolean);
    return this.rows<JobRecord>(
      `${SELECT_JOBS} WHERE ${conditions.join(' AND ') || 'TRUE'} ORDER BY +submission_id, task`,
      { id, batch, state, changedAfter },
    );
  }

  /** The distinct states of a job, or of an array's tasks. Empty if there is no such job. */
  states(id: string): JobState[] {
    return this.statement(`SELECT DISTINCT state FROM jobs j WHERE ${idCondition(id)}`)
      .pluck()
      .all({ id }) as JobState[];
  }

  updateJob(id: string, change: JobChange): void {
    const fields = Object.keys(change) as (keyof JobChange)[];
    const assignments = fields.map((field) => `${JOB_COLUMNS[field]} = :${field}, `).join('');
    this.run(`UPDATE jobs SET ${assignments} revision = :revision WHERE id = :id`, {
      ...change,
      id,
      revision: ++this.revision,
    });
  }

  addAttempt(attempt: NewAttempt): void {
    this.run(
      `INSERT INTO attempts (job_id, number, tag, site, pool, gpu_slots, price, rationale, started_ms)
       VALUES (:jobId, :number, :tag, :site, :pool, :gpuSlots, :price, :rationale, :startedMs)`,
      attempt,
    );
  }

  requestStop({ jobId, number }: NewAttempt, stopAs: StopOutcome): void {
    this.run('UPDATE attempts SET stop_as = :stopAs WHERE job_id = :jobId AND number = :number', {
      jobId,
      number,
      stopAs,
    });
  }

  endAttempt({ jobId, number }: NewAttempt, end: AttemptEnd): void {
    this.run(
      `UPDATE attempts
       SET started_ms = :startedMs, ended_ms = :endedMs, outcome = :outcome, exit_code = :exitCode
       WHERE job_id = :jobId AND number = :number`,
      { ...end, jobId, number },
    );
  }

  attempts(jobId: string): AttemptRecord[] {
    return this.rows<AttemptRecord>(`${SELECT_ATTEMPTS} WHERE job_id = :jobId ORDER BY number`, {
      jobId,
    });
  }

  latestAttempt({ id, attempt }: JobRecord): AttemptRecord | undefined {
    if (attempt === 0) return undefined;
    return this.rows<AttemptRecord>(`${SELECT_ATTEMPTS} WHERE job_id = :id AND number = :attempt`, {
      id,
      attempt,
    })[0];
  }

  policyState(policy: string): Json | undefined {
    const state = this.value('SELECT state FROM policy_states WHERE policy = ?', policy);
    return state === undefined ? undefined : (JSON.parse(state as string) as Json);
  }

  savePolicyState(policy: string, state: Json): void {
    this.run('INSERT OR REPLACE INTO policy_states VALUES (:policy, :state)', {
      policy,
      state: JSON.stringify(state),
    });
  }

  private statement(sql: string): Statement {
    let statement = this.statements.get(sql);
    if (!statement) this.statements.set(sql, (statement = this.database.prepare(sql)));
    return statement;
  }

  private run(sql: string, values: object) {
    return this.statement(sql).run(convertJson({ ...values }, JSON.stringify));
  }

  private value(sql: string, ...values: unknown[]): unknown {
    return this.statement(sql)
      .pluck()
      .get(...values);
  }

  private rows<T>(sql: string, values: object): T[] {
    const rows = this.statement(sql).all(values) as Row[];
    return rows.map((row) => convertJson(row, (text) => JSON.parse(text as string)) as T);
  }
}

function idCondition(id: string): string {
  return id.includes('.') ? 'j.id = :id' : 'submission_id = CAST(:id AS INTEGER)';
}

function convertJson(row: Row, convert: (value: unknown) => unknown): Row {
  for (const field of JSON_FIELDS) {
    if (row[field] !== undefined && row[field] !== null) row[field] = convert(row[field]);
  }
  return row;
}

import { createHash } from 'node:crypto';
import Sqlite, { type Database } from 'better-sqlite3';
import type { Awaiting } from '../../model/dependencies.ts';
import type { FinalState, JobState, PromiseKind } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { filled } from '../../model/sweep.ts';
import { totalOf } from '../../model/total.ts';
import { JOBS_A_SLICE } from '../slices.ts';
import { taskWork } from '../work/work.ts';
import { ArrivalStore } from './arrival-store.ts';
import { AttemptStore } from './attempt-store.ts';
import { openDatabase } from './database.ts';
import { ForwardStore } from './forward-store.ts';
import { JobFinder, type JobQuery } from './job-query.ts';
import { COLUMN_OF, INSERT_SUBMISSION, jobRecordOf, SELECT_JOBS } from './columns.ts';
import { ListStore } from './list-store.ts';
import { MemberStore } from './member-store.ts';
import { NoticeStore } from './notice-store.ts';
import { NOT_BEING_PRUNED, PruneStore } from './prune-store.ts';
import {
  taskAt,
  type ArrivalRecord,
  type Environment,
  type Forward,
  type JobRecord,
  type NewSubmission,
  type Script,
  type StatedJob,
  type Submission,
} from './records.ts';
import { SiteStore } from './site-store.ts';
import { LATE_MS, SHOWN_STATE, Sql } from './sql.ts';
import { SummaryStore } from './summary-store.ts';
import { WaitStore } from './wait-store.ts';

/** Far above the ids of plain jobs. A revision is added to it, since none is ever used twice. */
const FIRST_TASK_ID = 1_000_000_000;

const SELECT_JOB = `${SELECT_JOBS} WHERE j.id = :id`;

const IN_BATCH = "batch = :batch AND coalesce(member, '') = coalesce(:member, '')";

/** SQL for whether a job or any task of an array is like this. It uses an index, so size does not matter. */
const anyJob = (condition: string) => `iif(instr(value, '.'),
  EXISTS (SELECT 1 FROM jobs WHERE id = value AND ${condition}),
  EXISTS (SELECT 1 FROM jobs WHERE submission_id = CAST(value AS INTEGER) AND ${condition}))`;

const UNSUCCESSFUL = "state IN ('failed', 'timeout', 'cancelled', 'lost', 'rejected')";

const SELECT_PROGRESS = `
  SELECT value AS id, ${anyJob("state IN ('queued', 'running')")} AS unfinished,
    ${anyJob(UNSUCCESSFUL)} AS unsuccessful, ${anyJob(`${UNSUCCESSFUL} AND NOT skipped`)} AS failed
  FROM json_each(:ids) WHERE unfinished OR unsuccessful`;

/** How the reason begins for a job that is cancelled because a dependency did not complete. Nothing else records that. */
export const DROPPED = 'its dependency, job ';

export type QueuedEnd = FinalState | 'skipped';

export type JobChange = Partial<Omit<JobRecord, keyof Submission>>;

/** How far a job, or an array, is from having completed. */
export interface Progress {
  readonly id: string;
  readonly unfinished: 0 | 1;
  /** Whether it, or any of its tasks, ended without completing. */
  readonly unsuccessful: 0 | 1;
  /** The same, leaving out those that were skipped. */
  readonly failed: 0 | 1;
}

export interface JobTally {
  readonly state: JobState;
  readonly promise: PromiseKind | null;
  readonly outcome: 'open' | 'kept' | 'unmet';
  readonly jobs: number;
  readonly cost: number;
}

/** Everything the broker knows that must outlast it. All its SQL is in this folder. */
export class Store {
  readonly members: MemberStore;
  readonly sites: SiteStore;
  readonly waits: WaitStore;
  readonly attempts: AttemptStore;
  readonly arrivals: ArrivalStore;
  readonly forwards: ForwardStore;
  readonly lists: ListStore;
  readonly summaries: SummaryStore;
  readonly pruning: PruneStore;
  readonly notices: NoticeStore;
  private readonly database: Database;
  private readonly sql: Sql;
  private readonly atomically: (change: () => unknown) => unknown;
  private readonly finder: JobFinder;
  private lastRevision: number;

  constructor(source: string | Database) {
    this.database = typeof source === 'string' ? openDatabase(source) : source;
    this.sql = new Sql(this.database);
    this.atomically = this.database.transaction((change: () => unknown) => change());
    this.finder = new JobFinder(this.sql, () => this.revision);
    this.members = new MemberStore(this.sql);
    this.sites = new SiteStore(this.sql);
    this.waits = new WaitStore(this.sql);
    this.attempts = new AttemptStore(this.sql);
    this.arrivals = new ArrivalStore(this.sql);
    this.forwards = new ForwardStore(this.sql);
    this.lists = new ListStore(this.sql);
    this.summaries = new SummaryStore(this.sql, this.finder);
    this.pruning = new PruneStore(this.sql);
    this.notices = new NoticeStore(this.sql);
    this.lastRevision = this.lists.revision();
  }

  /** The store as it is now, for reading while the broker goes on writing. Close it soon. */
  static snapshot(path: string): Store {
    return new Store(new Sqlite(path, { readonly: true }).exec('BEGIN'));
  }

  /** Rises with every change to any job. */
  get revision(): number {
    return this.lastRevision;
  }

  get isOpen(): boolean {
    return this.database.open;
  }

  snapshot(): Store {
    return Store.snapshot(this.database.name);
  }

  /** When this returns, the change is on disk. If it throws, none of the change was made. */
  transaction<T>(change: () => T): T {
    return this.atomically(change) as T;
  }

  close(): void {
    this.database.close();
  }

  addEnvironment(environment: Environment): number {
    const variables = JSON.stringify(environment);
    const digest = createHash('sha256').update(variables).digest('hex');
    this.sql.run(
      'INSERT OR IGNORE INTO environments (digest, variables) VALUES (:digest, :variables)',
      {
        digest,
        variables,
      },
    );
    return this.sql.value('SELECT id FROM environments WHERE digest = ?', digest) as number;
  }

  environment(id: number): Environment {
    return JSON.parse(
      this.sql.value('SELECT variables FROM environments WHERE id = ?', id) as string,
    ) as Environment;
  }

  /** @param id is one that an arrival has set aside. */
  addSubmission(id: number, submission: NewSubmission, environmentId: number): void {
    const { key: idempotencyKey = null, digest: requestDigest = null } =
      submission.idempotency ?? {};
    const extra = { id, environmentId, idempotencyKey, requestDigest };
    this.sql.run(INSERT_SUBMISSION, Object.assign(extra, submission));
  }

  /** @param index of the task in its array, and 0 for a plain job. */
  addJob(submissionId: number, submission: NewSubmission, index: number, nowMs: number): void {
    const { needs, asked = null } = submission;
    const { task, argument, row } = taskAt(submission, index);
    const name = row && filled(submission.name, { task, row });
    const work = taskWork(submission, index);
    const id = task === null ? String(submissionId) : `${submissionId}.${task}`;
    const revision = ++this.lastRevision;
    const slurmId = task !== null && submission.script ? FIRST_TASK_ID + revision : null;
    this.sql.run(
      `INSERT INTO jobs (id, submission_id, task, argument, row, task_name, slurm_id, work, needs, asked, state, submitted_ms, revision)
       VALUES (:id, :submissionId, :task, :argument, :row, :taskName, :slurmId, :work, :needs, :asked, 'queued', :nowMs, :revision)`,
      {
        id,
        submissionId,
        task,
        argument,
        row,
        taskName: name === submission.name ? null : name,
        slurmId,
        work,
        needs,
        asked,
        nowMs,
        revision,
      },
    );
  }

  submissionByKey(member: string | null, key: string): { id: number; digest: string } | undefined {
    return this.sql.rows<{ id: number; digest: string }>(
      `SELECT id, request_digest AS digest FROM submissions
       WHERE idempotency_key = :key AND member IS :member`,
      { member, key },
    )[0];
  }

  /** The id of a batch's latest submission. */
  lastOfBatch(batch: string, member: string | null): number | undefined {
    const query = `SELECT max(id) FROM submissions WHERE ${IN_BATCH}`;
    return (this.sql.value(query, { batch, member }) as number | null) ?? undefined;
  }

  *keysOfBatch(batch: string, member: string | null): Iterable<{ key: string; id: number }[]> {
    const query = `SELECT batch_key AS key, id FROM submissions WHERE ${IN_BATCH} AND batch_key > :last
      ORDER BY batch_key LIMIT ${JOBS_A_SLICE}`;
    for (let last = ''; ;) {
      const page = this.sql.rows<{ key: string; id: number }>(query, { batch, member, last });
      if (page.length === 0) return;
      yield page;
      last = page.at(-1)!.key;
    }
  }

  updateSubmission(id: number, change: Submission): void {
    this.sql.run(
      `UPDATE submissions
       SET name = :name, directory = :directory, environment_id = :environmentId,
         sends_environment = :sendsEnvironment, max_running = :maxRunning, files = :files,
         umask = :umask
       WHERE id = :id`,
      { ...change, id },
    );
  }

  setDependencies(id: number, awaiting: Required<Awaiting>): void {
    const statement =
      'UPDATE submissions SET after = :after, after_kinds = :afterKinds WHERE id = :id';
    this.sql.run(statement, { ...awaiting, id });
  }

  /** The ids of a member's submissions that have this name and have not ended. */
  unfinishedNamed(name: string, member: string | null): string[] {
    const query = `SELECT DISTINCT CAST(submission_id AS TEXT)
      FROM jobs INDEXED BY unfinished_jobs CROSS JOIN submissions s ON s.id = submission_id
      WHERE finished_ms IS NULL AND name = :name AND member IS :member`;
    return this.sql.values(query, { name, member }) as string[];
  }

  /** The submissions after this one that have queued jobs, and dependencies of other kinds than `after`. */
  queuedWithKindsAfter(id: number): (Required<Awaiting> & { id: number })[] {
    const query = `SELECT id, after, after_kinds AS afterKinds FROM submissions s
      WHERE id > :id AND after_kinds IS NOT NULL
        AND EXISTS (SELECT 1 FROM jobs WHERE submission_id = s.id AND state = 'queued')`;
    return this.sql.rows(query, { id });
  }

  /** Forgets the partners' offers. Their times count from the submission, so they are no use to a retry. */
  dropOffers(submissionId: number): void {
    this.sql.run('UPDATE submissions SET offers = NULL WHERE id = :submissionId', { submissionId });
  }

  /** A submission's batch script. It is not part of a job's record, because it may be large. */
  script(submissionId: number): Script | null {
    const query = 'SELECT script FROM submissions WHERE id = :submissionId';
    return this.sql.rows<{ script: Script | null }>(query, { submissionId })[0]!.script;
  }

  job(id: string): JobRecord | undefined {
    return this.sql.values(SELECT_JOB, { id }).map(jobRecordOf)[0];
  }

  /** The matching jobs in the order of submission, so each follows its dependencies. Use `pages` for many. */
  jobs(query: JobQuery = {}): JobRecord[] {
    return [...this.eachJob(query)];
  }

  *eachJob(query: JobQuery): Iterable<JobRecord> {
    for (const page of this.pages(query)) yield* page;
  }

  /** The same jobs, a slice or less at a time. Each page is read when it is asked for, and may be empty. */
  pages(query: JobQuery): Iterable<JobRecord[]> {
    return this.finder.pages(query);
  }

  isOnePage(query: JobQuery): boolean {
    const [first] = this.finder.windows(query);
    return first!.isLast;
  }

  countJobs(query: JobQuery): number {
    return totalOf(
      [...this.finder.windows(query)],
      ({ sql, values }) => this.sql.value(`SELECT count(*) ${sql}`, values) as number,
    );
  }

  forwardedJob(forward: Forward): JobRecord | undefined {
    const query = `${SELECT_JOBS} WHERE forwarded_as = :tag AND member IS :member`;
    return this.sql.values(query, forward).map(jobRecordOf)[0];
  }

  /** The first `most` queued jobs. */
  waitingIds(most: number): string[] {
    const query = `SELECT id FROM jobs WHERE finished_ms IS NULL AND state = 'queued'
      ORDER BY position LIMIT :most`;
    return this.sql.values(query, { most }) as string[];
  }

  /** Whether there is such a job, task or array. */
  has(id: string): boolean {
    const query = `SELECT ${NOT_BEING_PRUNED} FROM jobs j WHERE ${idCondition(id)}`;
    return this.sql.value(query, { id }) === 1;
  }

  /** The numbers of an array's tasks, and their rows. */
  tasksOf(submissionId: number): Pick<JobRecord, 'task' | 'row'>[] {
    const query = 'SELECT task, row FROM jobs WHERE submission_id = :submissionId';
    return this.sql.rows(query, { submissionId });
  }

  /** The job itself. For an array: a running task, else a waiting one, else the first that did not complete or was late. */
  leadingTask(id: string): JobRecord {
    const query = `SELECT id FROM jobs j WHERE ${idCondition(id)}
      ORDER BY CASE ${SHOWN_STATE} WHEN 'running' THEN 0 WHEN 'queued' THEN 1 WHEN 'completed' THEN iif(${LATE_MS} > 0, 3, 4) ELSE 2 END, task
      LIMIT 1`;
    return this.job(this.sql.value(query, { id }) as string)!;
  }

  /** The progress of those of these jobs and arrays that have not completed. */
  progressOf(ids: readonly string[]): Progress[] {
    return ids.length === 0 ? [] : this.sql.rows(SELECT_PROGRESS, { ids: JSON.stringify(ids) });
  }

  /** Whether the job, or a task of the array, was cancelled or skipped because of how a dependency ended. */
  hasDropped(id: string): boolean {
    const query = `SELECT 1 FROM jobs WHERE ${id.includes('.') ? 'id' : 'submission_id'} = :id
      AND state = 'cancelled' AND (skipped OR instr(reason, :prefix) = 1) LIMIT 1`;
    return this.sql.values(query, { id, prefix: DROPPED }).length > 0;
  }

  /** Counts all jobs, or one member's, by state, promise and outcome. Each page of jobs has its own counts. */
  *tallies(member: string | null): Iterable<JobTally[]> {
    for (const { sql, values } of this.finder.windows({ member: member ?? undefined })) {
      yield this.sql.rows(
        `SELECT ${SHOWN_STATE} AS state, promise -> 'kind' AS promise,
           CASE WHEN finished_ms IS NULL THEN 'open'
                WHEN state = 'completed' AND finished_ms <= needs ->> 'deadlineMs' THEN 'kept'
                ELSE 'unmet' END AS outcome,
           count(*) AS jobs, sum(cost) AS cost
         ${sql} GROUP BY 1, 2, 3`,
        values,
      );
    }
  }

  /** The jobs for which a promise or odds were ever stated: all, or one member's. A page may be empty. */
  *statedJobs(member: string | null): Iterable<StatedJob[]> {
    for (const { sql, values } of this.finder.windows({ member: member ?? undefined })) {
      yield this.sql.rows(
        `SELECT j.id, needs, promise, chance, earlier_statements AS earlierStatements, state,
           finished_ms AS finishedMs
         ${sql} AND coalesce(promise, chance, earlier_statements) IS NOT NULL`,
        values,
      );
    }
  }

  /** For each page of an array's tasks: how many ended late, and by how much at most. */
  *lateness(id: string): Iterable<{ tasks: number; mostMs: number }> {
    for (const { sql, values } of this.finder.windows({ id, late: true }))
      yield* this.sql.rows<{ tasks: number; mostMs: number }>(
        `SELECT count(*) AS tasks, coalesce(max(${LATE_MS}), 0) AS mostMs ${sql}`,
        values,
      );
  }

  /** Whose a submission is, and in which batch. */
  ownerOf(id: number): ({ id: number } & Pick<Submission, 'member' | 'batch'>) | undefined {
    const query = 'SELECT id, member, batch FROM submissions WHERE id = :id';
    return this.sql.rows<{ id: number; member: string | null; batch: string | null }>(query, {
      id,
    })[0];
  }

  updateJob(id: string, change: JobChange): void {
    const fields = Object.keys(change) as (keyof JobChange)[];
    const assignments = fields.map((field) => `${COLUMN_OF.get(field)!} = :${field}, `).join('');
    this.sql.run(`UPDATE jobs SET ${assignments} revision = :revision WHERE id = :id`, {
      id,
      revision: ++this.lastRevision,
      ...change,
    });
  }

  /** Ends a job that is not at a site. */
  endQueued(id: string, end: QueuedEnd, reason: string, nowMs: number): void {
    const result =
      end === 'skipped' ? ({ state: 'cancelled', skipped: 1 } as const) : { state: end };
    this.updateJob(id, { ...result, reason, finishedMs: nowMs, reservation: null });
  }

  /** For a throwaway copy: ends every unfinished job, and leaves nothing to do at any site. */
  forgetWorkUnderWay(nowMs: number): void {
    for (const statement of [
      `UPDATE jobs SET state = 'cancelled', finished_ms = :nowMs, phase = NULL, reservation = NULL
       WHERE finished_ms IS NULL`,
      'UPDATE attempts SET leftover = NULL WHERE leftover IS NOT NULL',
      'DELETE FROM arrivals',
    ])
      this.sql.run(statement, { nowMs });
  }

  /** Forgets whole submissions. Their ids are never used again. */
  remove(submissionIds: readonly number[]): void {
    this.pruning.remove(submissionIds, ++this.lastRevision);
  }

  /** Deletes a slice of an arrival that is to go, or else the arrival itself. Returns whether there is more to do. */
  discardSome(arrival: ArrivalRecord): boolean {
    const more = this.arrivals.discardSome(arrival);
    if (!more) this.arrivals.close(arrival);
    // The revision must rise, because cached counts of jobs depend on it.
    this.pruning.remove([], ++this.lastRevision);
    return more;
  }

  policyState(policy: string): Json | undefined {
    const state = this.sql.value('SELECT state FROM policy_states WHERE policy = ?', policy);
    return state === undefined ? undefined : (JSON.parse(state as string) as Json);
  }

  savePolicyState(policy: string, state: Json): void {
    this.sql.run('INSERT OR REPLACE INTO policy_states VALUES (:policy, :state)', {
      policy,
      state: JSON.stringify(state),
    });
  }
}

function idCondition(id: string): string {
  return id.includes('.') ? 'j.id = :id' : 'submission_id = CAST(:id AS INTEGER)';
}

import { createHash } from 'node:crypto';
import type { Database } from 'better-sqlite3';
import type { JobState, PromiseKind } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { AttemptStore } from './attempt-store.ts';
import { openDatabase } from './database.ts';
import { ForwardStore } from './forward-store.ts';
import { jobRecordOf, SELECT_JOBS } from './job-row.ts';
import { ListStore } from './list-store.ts';
import { MemberStore } from './member-store.ts';
import { PruneStore } from './prune-store.ts';
import type {
  AskedTerms,
  Environment,
  Forward,
  JobRecord,
  Needs,
  Script,
  Submission,
} from './records.ts';
import { SiteStore } from './site-store.ts';
import { SHOWN_STATE, Sql } from './sql.ts';

const JSON_FIELDS = [
  'needs',
  'promise',
  'asked',
  'reservation',
  'command',
  'after',
  'files',
  'offers',
  'script',
  'redirect',
  'setbacks',
];

const SELECT_JOB = `${SELECT_JOBS} WHERE j.id = :id`;

const JOB_COLUMNS = {
  needs: 'needs',
  state: 'state',
  reason: 'reason',
  submittedMs: 'submitted_ms',
  finishedMs: 'finished_ms',
  promise: 'promise',
  asked: 'asked',
  reservation: 'reservation',
  pending: 'pending',
  setbacks: 'setbacks',
  cost: 'cost',
  attempt: 'attempt',
} as const;

export type JobChange = Partial<Pick<JobRecord, keyof typeof JOB_COLUMNS>>;

export interface JobQuery {
  /** A job's id, or an array's for all its tasks. */
  readonly id?: string;
  readonly batch?: string;
  readonly state?: JobState;
  /** The state as users see it, in which a job that a site's queue holds is queued. */
  readonly shownState?: JobState;
  readonly changedAfter?: number;
  /** Null for the owner's jobs alone. */
  readonly member?: string | null;
  readonly forwardedAs?: string;
}

interface NewJobs {
  readonly needs: Needs;
  readonly asked?: AskedTerms | null;
  readonly script?: Script | null;
  /** One for each task. */
  readonly arguments?: readonly string[];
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
  readonly attempts: AttemptStore;
  readonly forwards: ForwardStore;
  readonly lists: ListStore;
  readonly pruning: PruneStore;
  private readonly database: Database;
  private readonly sql: Sql;
  private readonly atomically: (change: () => unknown) => unknown;
  private revision: number;

  constructor(path: string) {
    this.database = openDatabase(path);
    this.sql = new Sql(this.database, JSON_FIELDS);
    this.atomically = this.database.transaction((change: () => unknown) => change());
    this.members = new MemberStore(this.database);
    this.sites = new SiteStore(this.database);
    this.attempts = new AttemptStore(this.database);
    this.forwards = new ForwardStore(this.database);
    this.lists = new ListStore(this.database);
    this.pruning = new PruneStore(this.database);
    this.revision = this.lists.revision();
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

  /** Adds a queued job, or one for each task, and returns the submission's id. */
  addSubmission(
    submission: Submission,
    tasks: readonly number[] | undefined,
    { needs, asked = null, script = null, arguments: own }: NewJobs,
    nowMs: number,
  ): string {
    const { lastInsertRowid: submissionId } = this.sql.run(
      `INSERT INTO submissions
         (name, user, member, command, directory, environment_id, after, max_running, batch,
          batch_key, files, offers, forwarded_as, script, redirect, umask)
       VALUES
         (:name, :user, :member, :command, :directory, :environmentId, :after, :maxRunning, :batch,
          :batchKey, :files, :offers, :forwardedAs, :script, :redirect, :umask)`,
      { script, ...submission },
    );
    for (const [index, task] of (tasks ?? [null]).entries()) {
      const argument = own?.[index] ?? null;
      const id = task === null ? String(submissionId) : `${submissionId}.${task}`;
      this.sql.run(
        `INSERT INTO jobs (id, submission_id, task, argument, needs, asked, state, submitted_ms, revision)
         VALUES (:id, :submissionId, :task, :argument, :needs, :asked, 'queued', :nowMs, :revision)`,
        { id, submissionId, task, argument, needs, asked, nowMs, revision: ++this.revision },
      );
    }
    return String(submissionId);
  }

  updateSubmission(
    id: number,
    change: Pick<
      Submission,
      'name' | 'directory' | 'environmentId' | 'umask' | 'maxRunning' | 'files'
    >,
  ): void {
    this.sql.run(
      `UPDATE submissions
       SET name = :name, directory = :directory, environment_id = :environmentId,
         max_running = :maxRunning, files = :files, umask = :umask
       WHERE id = :id`,
      { ...change, id },
    );
  }

  /** Offers count from the moment of submission, so they do not outlast a retry. */
  dropOffers(submissionId: number): void {
    this.sql.run('UPDATE submissions SET offers = NULL WHERE id = :submissionId', { submissionId });
  }

  /** Not part of a job's record, because it may be large. */
  script(submissionId: number): Script | null {
    const query = 'SELECT script FROM submissions WHERE id = :submissionId';
    return this.sql.rows<{ script: Script | null }>(query, { submissionId })[0]!.script;
  }

  job(id: string): JobRecord | undefined {
    return this.sql.values(SELECT_JOB, { id }).map(jobRecordOf)[0];
  }

  /** In the order of submission, which puts every job after those it depends on. */
  jobs(query: JobQuery = {}): JobRecord[] {
    return [...this.eachJob(query)];
  }

  /** The same jobs, as they were at the first, without all their records in memory at once. */
  *eachJob(query: JobQuery): Iterable<JobRecord> {
    const { id, batch, state, shownState, changedAfter, member, forwardedAs } = query;
    // For a client that follows a large array or batch, the few recent changes are the better index.
    const unindexed = changedAfter ? '+' : '';
    const conditions = [
      id !== undefined && unindexed + idCondition(id),
      batch !== undefined && `${unindexed}batch = :batch`,
      state !== undefined && 'state = :state',
      shownState !== undefined && `${SHOWN_STATE} = :shownState`,
      member !== undefined && 'member IS :member',
      forwardedAs !== undefined && 'forwarded_as = :forwardedAs',
      changedAfter !== undefined && 'revision > :changedAfter',
    ].filter(Boolean);
    const sql = `${SELECT_JOBS} WHERE ${conditions.join(' AND ') || 'TRUE'} ORDER BY +submission_id, task`;
    for (const row of this.sql.values(sql, query)) yield jobRecordOf(row);
  }

  forwardedJob({ member, tag }: Forward): JobRecord | undefined {
    return this.jobs({ member, forwardedAs: tag })[0];
  }

  /** The first so many queued jobs. */
  waitingIds(most: number): string[] {
    const query = "SELECT id FROM jobs WHERE state = 'queued' ORDER BY submission_id LIMIT :most";
    return this.sql.values(query, { most }) as string[];
  }

  /** The distinct states of a job, or of an array's tasks. Empty if there is no such job. */
  states(id: string): JobState[] {
    return this.sql.values(`SELECT DISTINCT state FROM jobs j WHERE ${idCondition(id)}`, {
      id,
    }) as JobState[];
  }

  /** Counts jobs, or one member's, by all that tells a tally apart. */
  tallies(member: string | null): JobTally[] {
    return this.sql.rows(
      `SELECT ${SHOWN_STATE} AS state, promise -> 'kind' AS promise,
         CASE WHEN finished_ms IS NULL THEN 'open'
              WHEN state = 'completed' AND finished_ms <= needs ->> 'deadlineMs' THEN 'kept'
              ELSE 'unmet' END AS outcome,
         count(*) AS jobs, sum(cost) AS cost
       FROM jobs j JOIN submissions s ON s.id = submission_id
       WHERE :member IS NULL OR member = :member GROUP BY 1, 2, 3`,
      { member },
    );
  }

  /** Who submitted a job or an array: a member, or null for the owner. */
  memberOf(id: string): string | null {
    return this.sql.value('SELECT member FROM submissions WHERE id = ?', Number.parseInt(id)) as
      string | null;
  }

  updateJob(id: string, change: JobChange): void {
    const fields = Object.keys(change) as (keyof JobChange)[];
    const assignments = fields.map((field) => `${JOB_COLUMNS[field]} = :${field}, `).join('');
    this.sql.run(`UPDATE jobs SET ${assignments} revision = :revision WHERE id = :id`, {
      id,
      revision: ++this.revision,
      ...change,
    });
  }

  /** Forgets whole submissions. Their ids are never used again. */
  remove(submissionIds: readonly number[]): void {
    this.pruning.remove(submissionIds, ++this.revision);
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

/** Sums up jobs in SQL, a page at a time, which is many times quicker than reading their records. */
import type { Outcome } from '../../engine/policy.ts';
import type { JobState } from '../../model/job.ts';
import { IS_HELD, type JobFinder, type JobQuery } from './job-query.ts';
import type { JobRecord, PoolName } from './records.ts';
import { LATE_MS, SHOWN_STATE, type Sql } from './sql.ts';

/** How many of the jobs that changed last are searched for like runs. */
const MOST_SEARCHED = 5000;

/** Those of a submission's jobs that are in one state. */
export interface Match {
  readonly submissionId: number;
  readonly state: JobState;
  readonly finishedMs: number | null;
  readonly revision: number;
}

/** Those of an array's tasks that are in one state at one site. */
export interface TaskGroup {
  readonly state: JobState;
  readonly site: string | null;
  readonly tasks: number;
  readonly firstTask: number;
  readonly held: number;
  readonly skipped: number;
  readonly promised: number;
  readonly firm: number;
  readonly probability: number | null;
  readonly late: number;
  readonly lateMs: number | null;
  readonly startedMs: number | null;
  readonly finishedMs: number | null;
}

/** The attempts that had one outcome in one pool. Those that are still running have none. */
export interface RunGroup extends PoolName {
  readonly outcome: Outcome | null;
  readonly runs: number;
  readonly longestMs: number;
  readonly withMemory: number;
  readonly peakMemoryBytes: number | null;
  readonly withCpu: number;
  /** The most CPUs that one of them kept busy on average. */
  readonly busyCpus: number | null;
}

/** The column of the attempt behind a job's state, as `presentAttempt` finds it. */
const ofPresentAttempt = (column: string) => `iif(state = 'queued', NULL, (
  SELECT ${column} FROM attempts WHERE job_id = j.id AND number = attempt
    AND (state = 'running' OR (outcome = state AND ended_ms = finished_ms))))`;

const RUN_MS = 'coalesce(ended_ms, :nowMs) - started_ms';
/** The CPU time of a shorter run says more about its start-up than about its work. */
const BUSY_CPUS = `iif(${RUN_MS} >= 5000, (usage ->> 'cpuSeconds') * 1000.0 / (${RUN_MS}), NULL)`;

const runsOf = (jobs: string) => `
  SELECT site, pool, outcome, count(*) AS runs, max(${RUN_MS}) AS longestMs,
    count(usage ->> 'peakMemoryBytes') AS withMemory,
    max(usage ->> 'peakMemoryBytes') AS peakMemoryBytes,
    count(${BUSY_CPUS}) AS withCpu, max(${BUSY_CPUS}) AS busyCpus
  FROM attempts WHERE job_id IN (${jobs}) GROUP BY 1, 2, 3`;

export class SummaryStore {
  constructor(
    private readonly sql: Sql,
    private readonly finder: JobFinder,
  ) {}

  /** In the order of submission. A submission may go on in the next page. */
  *matches(query: JobQuery): Iterable<Match[]> {
    for (const { sql, values } of this.finder.windows(query)) {
      yield this.sql.rows(
        `SELECT submission_id AS submissionId, ${SHOWN_STATE} AS state,
           max(finished_ms) AS finishedMs, max(revision) AS revision
         ${sql} GROUP BY 1, 2 ORDER BY 1`,
        values,
      );
    }
  }

  *taskGroups(id: string): Iterable<TaskGroup[]> {
    for (const { sql, values } of this.finder.windows({ id })) {
      yield this.sql.rows(
        `SELECT ${SHOWN_STATE} AS state, ${ofPresentAttempt('site')} AS site, count(*) AS tasks,
           min(task) AS firstTask, total(${IS_HELD}) AS held, total(skipped) AS skipped,
           count(promise) AS promised, total(promise ->> 'kind' = 'firm') AS firm,
           min(promise ->> 'probability') AS probability,
           total(${LATE_MS} > 0) AS late, max(${LATE_MS}) AS lateMs,
           min(${ofPresentAttempt('started_ms')}) AS startedMs, max(finished_ms) AS finishedMs
         ${sql} GROUP BY 1, 2`,
        values,
      );
    }
  }

  *unfinishedIds(id: string): Iterable<string[]> {
    for (const { sql, values } of this.finder.windows({ id, unfinished: true }))
      yield this.sql.values(`SELECT j.id ${sql} ORDER BY position`, values) as string[];
  }

  /** Every attempt of an array's tasks. */
  *runsOfArray(id: string, nowMs: number): Iterable<RunGroup[]> {
    for (const { sql, values } of this.finder.windows({ id }))
      yield this.sql.rows(runsOf(`SELECT j.id ${sql}`), { ...values, nowMs });
  }

  /** The job's own attempts, and its owner's recent ones of the same command on as many CPUs and GPUs. */
  runsLike({ id, member, work, needs }: JobRecord, nowMs: number): RunGroup[] {
    const jobs = `SELECT :id UNION ALL SELECT j.id
      FROM (SELECT id, submission_id, work, needs FROM jobs ORDER BY revision DESC LIMIT ${MOST_SEARCHED}) j
        CROSS JOIN submissions s ON s.id = submission_id
      WHERE member IS :member AND work ->> 'variant' = :variant AND work ->> 'program' = :program
        AND needs ->> 'cpus' = :cpus AND coalesce(needs ->> 'gpus', 0) = :gpus`;
    const { program = null, variant = null } = work ?? {};
    const { cpus, gpus = 0 } = needs;
    return this.sql.rows(runsOf(jobs), { id, member, program, variant, cpus, gpus, nowMs });
  }
}

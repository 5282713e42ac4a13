/** Finds jobs a page at a time, so that no one statement takes long however many there are. */
import type { JobState } from '../../model/job.ts';
import { JOBS_A_SLICE } from '../slices.ts';
import { JOB_FIELDS, jobRecordOf } from './columns.ts';
import { LAST_POSITION, positionBefore, positionOf } from './position.ts';
import { NOT_BEING_PRUNED } from './prune-store.ts';
import type { JobRecord } from './records.ts';
import { LATE_MS, SHOWN_STATE, type Sql } from './sql.ts';

/** Up to this many changes are found by their revisions, and sorted. */
const FEW_CHANGES = 2 * JOBS_A_SLICE;

export const IS_HELD = "(state = 'queued' AND needs ->> 'hold')";

/** To GLOB, a bracket would begin a set of characters. */
const NAME_PATTERN = "replace(:name, '[', '[[]')";

export interface JobQuery {
  /** A job's id, or an array's for all its tasks. */
  readonly id?: string;
  readonly batch?: string;
  /** The name of a job, a task or its array, in which `*` and `?` are wildcards. */
  readonly name?: string;
  readonly user?: string;
  readonly held?: boolean;
  readonly skipped?: boolean;
  readonly state?: JobState;
  /** The state as users see it, in which a job that a site's queue holds is queued. */
  readonly shownState?: JobState;
  readonly unfinished?: boolean;
  /** Only jobs that ended after their deadlines. */
  readonly late?: boolean;
  /** Leaves out the jobs of an arrival that the engine has yet to be given. */
  readonly admitted?: boolean;
  readonly changedAfter?: number;
  /** Null for the owner's jobs alone. */
  readonly member?: string | null;
  /** The id of a job or an array. Only later jobs are found. */
  readonly after?: string;
  /** The id of the last submission to look at. */
  readonly upTo?: number;
  readonly limit?: number;
}

/** Some consecutive jobs. `sql` is a FROM and a WHERE clause for those of them that match. */
export interface Window {
  readonly sql: string;
  readonly values: object;
  readonly isLast: boolean;
}

export class JobFinder {
  constructor(
    private readonly sql: Sql,
    private readonly revision: () => number,
  ) {}

  /** The matching jobs, in the order of submission. A page may be empty, and is read only when it is asked for. */
  *pages(query: JobQuery): Iterable<JobRecord[]> {
    let limit = query.limit ?? Infinity;
    for (const { sql, values } of this.windows(query)) {
      const select = `SELECT ${JOB_FIELDS} ${sql} ORDER BY position LIMIT :limit`;
      const page = this.sql.values(select, { ...values, limit: Math.min(limit, FEW_CHANGES) });
      yield page.map(jobRecordOf);
      if ((limit -= page.length) === 0) return;
    }
  }

  *windows(query: JobQuery): Generator<Window, void> {
    const { changedAfter, state = query.shownState } = query;
    const unfinished = query.unfinished || query.held || state === 'queued' || state === 'running';
    const few = changedAfter !== undefined && this.revision() - changedAfter <= FEW_CHANGES;
    const index = few ? 'jobs_by_revision' : unfinished ? 'unfinished_jobs' : 'jobs_in_order';
    const jobs = `jobs j INDEXED BY ${index}`;
    const within = `position > :from AND position <= :to${unfinished ? ' AND finished_ms IS NULL' : ''}`;
    const sql = `FROM ${jobs} CROSS JOIN submissions s ON s.id = submission_id
      WHERE ${[within, ...conditionsOf(query)].join(' AND ')}`;
    const findEnd = `SELECT id FROM ${jobs} WHERE ${within} ORDER BY position LIMIT 2 OFFSET ${JOBS_A_SLICE - 1}`;

    const range = this.rangeOf(query, few);
    for (let { from } = range, isLast = false; !isLast;) {
      const [end, next] = few ? [] : (this.sql.values(findEnd, { from, to: range.to }) as string[]);
      isLast = next === undefined;
      const to = isLast ? range.to : positionOf(end!);
      yield { sql, values: { ...query, from, to }, isLast };
      from = to;
    }
  }

  private rangeOf({ id, batch, after, upTo }: JobQuery, few: boolean) {
    const range = {
      from: after === undefined ? 0n : positionOf(after),
      to: upTo === undefined ? LAST_POSITION : positionBefore(upTo + 1),
    };
    const narrow = (from: bigint, to: bigint) => {
      if (from > range.from) range.from = from;
      if (to < range.to) range.to = to;
    };
    if (id !== undefined)
      narrow(id.includes('.') ? positionOf(id) - 1n : positionBefore(Number(id)), positionOf(id));
    if (batch !== undefined && !few) {
      const [ids] = this.sql.rows<{ first: number | null; last: number | null }>(
        'SELECT min(id) AS first, max(id) AS last FROM submissions WHERE batch = :batch',
        { batch },
      );
      narrow(positionBefore(ids?.first ?? 0), positionBefore((ids?.last ?? 0) + 1));
    }
    return range;
  }
}

function conditionsOf(query: JobQuery): string[] {
  const { id, batch, name, user, held, skipped, state, shownState, late } = query;
  const { admitted, changedAfter, member } = query;
  return [
    NOT_BEING_PRUNED,
    // A plain job has the position of a task 0.
    id?.includes('.') && 'j.id = :id',
    batch !== undefined && 'batch = :batch',
    name !== undefined && `(name GLOB ${NAME_PATTERN} OR task_name GLOB ${NAME_PATTERN})`,
    user !== undefined && 'user = :user',
    held && IS_HELD,
    skipped && 'skipped',
    state !== undefined && 'state = :state',
    shownState !== undefined && `${SHOWN_STATE} = :shownState`,
    late && `${LATE_MS} > 0`,
    member !== undefined && 'member IS :member',
    changedAfter !== undefined && 'revision > :changedAfter',
    admitted &&
      `NOT EXISTS (SELECT 1 FROM arrivals
         WHERE submission_id BETWEEN first_id AND last_id AND position > admitted_position)`,
  ].filter((condition) => typeof condition === 'string');
}

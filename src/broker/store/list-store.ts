import type { JobState } from '../../model/job.ts';
import type { Sliced } from '../slices.ts';
import { SHOWN_STATE, type Sql } from './sql.ts';

export interface Selection {
  /** Null for everyone's jobs. */
  readonly member: string | null;
  readonly array?: string;
  /** Words to search for. Each must be the id, or be found in the name, the user or the command. */
  readonly words?: readonly string[];
  readonly state?: JobState;
}

export interface StateCount {
  readonly state: JobState;
  readonly jobs: number;
  readonly revision: number;
}

/** How many rows one statement searches. */
const ROWS_A_WINDOW = 2000;
const IN_WINDOW = 'j.rowid BETWEEN :first AND :last';

const LIKE = {
  test: (parameter: string) => `LIKE ${parameter} ESCAPE '!'`,
  pattern: (text: string) => `%${text.replace(/[!%_]/g, '!$&')}%`,
};

/** A search that ignores case beyond ASCII, which LIKE does not. It is several times slower. */
const GLOB = {
  test: (parameter: string) => `GLOB ${parameter}`,
  pattern: (text: string) =>
    `*${text.replace(/[\p{L}*?[]/gu, (one) => `[${one}${one.toLowerCase()}${one.toUpperCase()}]`)}*`,
};

/** Counts and pages jobs without reading their records, so that a long history stays cheap to browse. */
export class ListStore {
  constructor(private readonly sql: Sql) {}

  /** Rises with every change to any job. */
  revision(): number {
    return this.sql.value(
      'SELECT max(revision, coalesce((SELECT max(revision) FROM jobs), 0)) FROM pruned',
    ) as number;
  }

  *counts(selection: Selection): Sliced<StateCount[]> {
    const { source, values } = sourceOf(selection);
    const query = `SELECT ${SHOWN_STATE} AS state, count(*) AS jobs, max(revision) AS revision
      FROM ${source} AND ${IN_WINDOW} GROUP BY 1`;
    const counts = new Map<JobState, StateCount>();
    for (const window of this.windows(selection)) {
      for (const { state, ...found } of this.sql.rows<StateCount>(query, {
        ...values,
        ...window,
      })) {
        const { jobs = 0, revision = 0 } = counts.get(state) ?? {};
        const sum = { jobs: jobs + found.jobs, revision: Math.max(revision, found.revision) };
        counts.set(state, { state, ...sum });
      }
      yield 0;
    }
    return [...counts.values()];
  }

  /** The ids of the selected jobs: newest first, but an array's tasks in their own order. */
  *ids(selection: Selection, offset = 0, limit = Infinity): Sliced<string[]> {
    const { source, values } = sourceOf(selection);
    const newestFirst = selection.array === undefined;
    const query = `SELECT j.id FROM ${source} AND ${IN_WINDOW} ORDER BY j.rowid ${newestFirst ? 'DESC' : ''}`;
    const windows = this.windows(selection);
    const ids: string[] = [];
    let skip = offset;
    for (const window of newestFirst ? windows.reverse() : windows) {
      const found = this.sql.values(query, { ...values, ...window }) as string[];
      ids.push(...found.slice(skip, skip + limit - ids.length));
      skip = Math.max(0, skip - found.length);
      if (ids.length >= limit) break;
      yield 0;
    }
    return ids;
  }

  lastChanged(selection: Selection, limit: number): string[] {
    const { source, values } = sourceOf(selection);
    const query = `SELECT j.id FROM ${source} ORDER BY revision DESC LIMIT :limit`;
    return this.sql.values(query, { ...values, limit }) as string[];
  }

  /** Ranges of rows, in order, that cover the selection. */
  private windows({ array }: Selection): { first: number; last: number }[] {
    const rows =
      array === undefined ? 'jobs' : 'jobs WHERE submission_id = CAST(:array AS INTEGER)';
    const bound = (which: string) =>
      this.sql.value(`SELECT ${which}(rowid) FROM ${rows}`, { array });
    const [least, most] = [bound('min'), bound('max')] as [number | null, number];
    const windows = [];
    for (let first = least ?? Infinity; first <= most; first += ROWS_A_WINDOW)
      windows.push({ first, last: first + ROWS_A_WINDOW - 1 });
    return windows;
  }
}

function sourceOf({ member, array, words = [], state }: Selection) {
  const values: Record<string, unknown> = { member, array, state };
  const matches = words.map((word, n) => {
    const { pattern, test } = /^\p{ASCII}*$/u.test(word) ? LIKE : GLOB;
    values[`word${n}`] = word;
    values[`text${n}`] = pattern(word);
    values[`json${n}`] = pattern(JSON.stringify(word).slice(1, -1));
    const [inText, inJson] = [test(`:text${n}`), test(`:json${n}`)];
    return `(:word${n} IN (j.id, CAST(submission_id AS TEXT)) OR name ${inText} OR user ${inText}
      OR task_name ${inText} OR argument ${inText} OR command ${inJson})`;
  });
  const ofSubmission = [...(member === null ? [] : ['member = :member']), ...matches];
  const conditions = [
    array !== undefined && '+submission_id = CAST(:array AS INTEGER)',
    state !== undefined && `${SHOWN_STATE} = :state`,
    ...ofSubmission,
  ].filter(Boolean);
  // CROSS keeps jobs in the outer loop, so a page needs no sort.
  const join = ofSubmission.length > 0 ? 'CROSS JOIN submissions s ON s.id = submission_id' : '';
  return { source: `jobs j ${join} WHERE ${conditions.join(' AND ') || 'TRUE'}`, values };
}

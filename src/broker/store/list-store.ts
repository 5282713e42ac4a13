import type { Database } from 'better-sqlite3';
import type { JobState } from '../../model/job.ts';
import { SHOWN_STATE, Sql } from './sql.ts';

export interface Selection {
  /** Null for everyone's jobs. */
  readonly member: string | null;
  readonly array?: string;
  /** Each must be the id, or be found in the name, the user or the command. */
  readonly words?: readonly string[];
  readonly state?: JobState;
}

export interface StateCount {
  readonly state: JobState;
  readonly jobs: number;
  readonly revision: number;
}

const LIKE = {
  test: (parameter: string) => `LIKE ${parameter} ESCAPE '!'`,
  pattern: (text: string) => `%${text.replace(/[!%_]/g, '!$&')}%`,
};

/** LIKE ignores case only in ASCII. This spells out both cases, and is several times slower. */
const GLOB = {
  test: (parameter: string) => `GLOB ${parameter}`,
  pattern: (text: string) =>
    `*${text.replace(/[\p{L}*?[]/gu, (one) => `[${one}${one.toLowerCase()}${one.toUpperCase()}]`)}*`,
};

/** Counts and pages jobs without reading their records, so that a long history stays cheap to browse. */
export class ListStore {
  private readonly sql: Sql;

  constructor(database: Database) {
    this.sql = new Sql(database, []);
  }

  /** Rises with every change to any job. */
  revision(): number {
    return this.sql.value(
      'SELECT max(revision, coalesce((SELECT max(revision) FROM jobs), 0)) FROM pruned',
    ) as number;
  }

  counts(selection: Selection): StateCount[] {
    const { source, values } = sourceOf(selection);
    return this.sql.rows(
      `SELECT ${SHOWN_STATE} AS state, count(*) AS jobs, max(revision) AS revision
       FROM ${source} GROUP BY 1`,
      values,
    );
  }

  /** Newest first, but an array's tasks in their own order. A negative limit is none. */
  ids(selection: Selection, offset = 0, limit = -1): string[] {
    const order = selection.array === undefined ? 'j.rowid DESC' : 'j.rowid';
    return this.select(selection, order, offset, limit);
  }

  lastChanged(selection: Selection, limit: number): string[] {
    return this.select(selection, 'revision DESC', 0, limit);
  }

  private select(selection: Selection, order: string, offset: number, limit: number): string[] {
    const { source, values } = sourceOf(selection);
    const query = `SELECT j.id FROM ${source} ORDER BY ${order} LIMIT :limit OFFSET :offset`;
    return this.sql.values(query, { ...values, offset, limit }) as string[];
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
      OR argument ${inText} OR command ${inJson})`;
  });
  const ofSubmission = [...(member === null ? [] : ['member = :member']), ...matches];
  const conditions = [
    array !== undefined && 'submission_id = CAST(:array AS INTEGER)',
    state !== undefined && `${SHOWN_STATE} = :state`,
    ...ofSubmission,
  ].filter(Boolean);
  // CROSS keeps jobs in the outer loop, so a page needs no sort.
  const join = ofSubmission.length > 0 ? 'CROSS JOIN submissions s ON s.id = submission_id' : '';
  return { source: `jobs j ${join} WHERE ${conditions.join(' AND ') || 'TRUE'}`, values };
}

/** The columns of jobs and submissions, from which their SQL is made. A column is its field's name in snake case. */
import type { JobRecord, Submission } from './records.ts';

type Columns<Fields extends string> = Record<Fields, 'plain' | 'json'>;

const SUBMISSION: Columns<keyof Submission> = {
  name: 'plain',
  user: 'plain',
  member: 'plain',
  command: 'json',
  directory: 'plain',
  environmentId: 'plain',
  sendsEnvironment: 'plain',
  umask: 'plain',
  after: 'json',
  afterKinds: 'json',
  maxRunning: 'plain',
  batch: 'plain',
  batchKey: 'plain',
  files: 'json',
  offers: 'json',
  redirect: 'json',
  forwardedAs: 'plain',
};

const JOB: Columns<keyof JobRecord> = {
  id: 'plain',
  submissionId: 'plain',
  task: 'plain',
  argument: 'plain',
  row: 'json',
  taskName: 'plain',
  slurmId: 'plain',
  work: 'json',
  needs: 'json',
  nextNeeds: 'json',
  state: 'plain',
  reason: 'plain',
  skipped: 'plain',
  submittedMs: 'plain',
  finishedMs: 'plain',
  promise: 'json',
  chance: 'plain',
  earlierStatements: 'json',
  asked: 'json',
  reservation: 'json',
  phase: 'plain',
  phaseReason: 'plain',
  setbacks: 'json',
  cost: 'plain',
  attempt: 'plain',
  revision: 'plain',
  ...SUBMISSION,
};

const FIELDS = Object.keys(JOB) as (keyof JobRecord)[];
const snakeCase = (field: string) =>
  field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const INSERTED = ['id', 'script', 'idempotencyKey', 'requestDigest', ...Object.keys(SUBMISSION)];

export const COLUMN_OF = new Map(FIELDS.map((field) => [field, snakeCase(field)]));

/** In all tables and statements. */
export const JSON_FIELDS = [
  ...FIELDS.filter((field) => JOB[field] === 'json'),
  ...['script', 'gpuSlots', 'rationale', 'groups', 'discovery', 'ids', 'history', 'offer'],
  ...['batchJob', 'usage'],
];

export const INSERT_SUBMISSION = `INSERT INTO submissions (${INSERTED.map(snakeCase).join()})
  VALUES (:${INSERTED.join(', :')})`;

/** A job with its submission comes as one JSON text, at half the cost of thirty columns. */
export const JOB_FIELDS = `json_array(${FIELDS.map(selected).join()})`;

export const SELECT_JOBS = `
  SELECT ${JOB_FIELDS} FROM jobs j JOIN submissions s ON s.id = submission_id`;

function selected(field: keyof JobRecord): string {
  if (field === 'id') return 'j.id';
  return JOB[field] === 'json' ? `json(${snakeCase(field)})` : snakeCase(field);
}

export function jobRecordOf(row: unknown): JobRecord {
  const values = JSON.parse(row as string) as unknown[];
  // An object that gains its fields one by one would become a hash table, at four times the size.
  const record: Record<string, unknown> = { ...JOB };
  FIELDS.forEach((field, index) => (record[field] = values[index]));
  return record as unknown as JobRecord;
}

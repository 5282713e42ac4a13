/** Reads a job with its submission. A row comes as one JSON text, at half the cost of thirty columns. */
import type { JobRecord } from './records.ts';

const SOURCES: Record<keyof JobRecord, string> = {
  id: 'j.id',
  submissionId: 'submission_id',
  task: 'task',
  argument: 'argument',
  needs: 'json(needs)',
  state: 'state',
  reason: 'reason',
  submittedMs: 'submitted_ms',
  finishedMs: 'finished_ms',
  promise: 'json(promise)',
  asked: 'json(asked)',
  reservation: 'json(reservation)',
  phase: 'phase',
  phaseReason: 'phase_reason',
  setbacks: 'json(setbacks)',
  cost: 'cost',
  attempt: 'attempt',
  revision: 'revision',
  name: 'name',
  user: 'user',
  member: 'member',
  command: 'json(command)',
  directory: 'directory',
  environmentId: 'environment_id',
  umask: 'umask',
  after: 'json(after)',
  maxRunning: 'max_running',
  batch: 'batch',
  batchKey: 'batch_key',
  files: 'json(files)',
  offers: 'json(offers)',
  redirect: 'json(redirect)',
  forwardedAs: 'forwarded_as',
};
const FIELDS = Object.keys(SOURCES);

export const JOB_FIELDS = `json_array(${Object.values(SOURCES).join()})`;

export const SELECT_JOBS = `
  SELECT ${JOB_FIELDS} FROM jobs j JOIN submissions s ON s.id = submission_id`;

export function jobRecordOf(row: unknown): JobRecord {
  const values = JSON.parse(row as string) as unknown[];
  // An object that gains its fields one by one would become a hash table, at four times the size.
  const record: Record<string, unknown> = { ...SOURCES };
  FIELDS.forEach((field, index) => (record[field] = values[index]));
  return record as unknown as JobRecord;
}

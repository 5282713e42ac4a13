import { expect, test } from 'vitest';
import { OWN_USER } from './reports.ts';
import { listedJobsOf, type WorkloadJob } from './workload.ts';

const row = (change: Partial<WorkloadJob>): WorkloadJob => ({
  id: '7',
  submitMs: 100,
  cpus: 2,
  runtimeMs: 50,
  recordedWaitMs: 20,
  ...change,
});

test('a listed job has the times that the log records, as dates', () => {
  const logged = row({ user: 'ada', limitMs: 30, recordedQueue: 'debug' });
  expect(listedJobsOf({ jobs: [logged], originMs: 5000 })).toEqual([
    {
      id: '0',
      user: 'ada',
      queue: 'debug',
      cpus: 2,
      limitMs: 30,
      submitMs: 5100,
      startMs: 5120,
      endMs: 5170,
      row: logged,
    },
  ]);
});

test('rows with one id, no user and no limit stay apart, belong to others and have no limit', () => {
  const listed = listedJobsOf({ jobs: [row({}), row({ user: OWN_USER })] });
  expect(new Set(listed.map((job) => job.id)).size).toBe(2);
  expect(listed.map((job) => job.user)).not.toContain(OWN_USER);
  expect(listed.map((job) => job.limitMs)).toEqual([undefined, undefined]);
});

test('a held job joins the queue when it becomes eligible, and one with no recorded wait never does', () => {
  const jobs = [
    row({ id: 'held', recordedHoldMs: 15 }),
    row({ id: 'unknown', recordedWaitMs: undefined }),
    row({ id: 'next', submitMs: 110 }),
  ];
  expect(listedJobsOf({ jobs })).toMatchObject([
    { row: { id: 'next' }, submitMs: 110, startMs: 130 },
    { row: { id: 'held' }, submitMs: 115, startMs: 120 },
  ]);
});

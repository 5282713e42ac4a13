import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { asSacctDump, campusReport, pastJobs } from '../../test/support/busy-cluster.ts';
import { scratch } from '../../test/support/scratch.ts';
import { sortLog } from '../broker/fleet/history-file.ts';
import { HOUR_MS } from '../model/units.ts';
import { readHistoryFile } from './history-files.ts';

const NOW = 1_700_000_000_000;

function sorted(content, more) {
  const history = join(scratch(), 'past');
  if (content !== undefined) writeFileSync(history, content);
  const file = readHistoryFile({ name: 'campus', reach: { history } });
  const { byPool, note } = sortLog(file, campusReport(more), NOW);
  const counts = Object.fromEntries([...byPool].map(([pool, { jobs }]) => [pool, jobs.length]));
  return { byPool, counts, note: note.replace(history, 'FILE') };
}

test('jobs go to the pool of their partition, and those of no pool are counted', () => {
  const jobs = [pastJobs(3, NOW), pastJobs(2, NOW, 'big'), pastJobs(1, NOW, 'old')].flat();
  expect(sorted(gzipSync(asSacctDump(jobs)))).toMatchObject({
    counts: { main: 3, big: 2 },
    note: 'its history is from FILE, but for 1 job in partitions that no pool has (old)',
  });
});

test('a log whose partitions match none, or that has none, is taken for the largest pool', () => {
  const foreign = sorted(asSacctDump([...pastJobs(1, NOW, 'x'), ...pastJobs(2, NOW, 'y')]));
  expect(foreign.note).toContain('(y, x) match no pool, so all of it is taken for big');
  expect(foreign.byPool.get('big').jobs.filter(({ queue }) => !queue)).toHaveLength(2);

  const swf = sorted('; MaxProcs: 100\n1 0 60 10 1 -1 -1 1 600 -1 1 3 1 1 1 -1 -1 -1\n');
  expect(swf.note).toContain('names no partitions');
  expect([...swf.byPool]).toMatchObject([['big', { cpus: 100, jobs: [{ startMs: 60_000 }] }]]);
});

test.for([
  ['Unix times', (ms) => ms / 1000],
  ['dates with a zone', (ms) => new Date(ms).toISOString()],
  ["the cluster's local dates", (ms) => new Date(ms + 9 * HOUR_MS).toISOString().slice(0, 19)],
])('%s line up with live times', ([, time]) => {
  const jobs = pastJobs(2, NOW);
  const { byPool } = sorted(asSacctDump(jobs, time), { utcOffsetMs: 9 * HOUR_MS });
  expect(byPool.get('main').jobs).toMatchObject(
    jobs.map(({ submitMs, startMs, endMs }) => ({ submitMs, startMs, endMs })),
  );
});

test("of several clusters' jobs, only this one's are taken", () => {
  const dump = asSacctDump(pastJobs(3, NOW), undefined, (index) => `c${index}`);
  expect(sorted(dump).counts.main).toBe(1);
  expect(sorted(dump, { name: 'z' }).note).toBe(
    'FILE is of no use: it has the clusters c0, c1, c2, and this one is z',
  );
});

test('a log of another cluster says so, and one from the future is not used', () => {
  const { counts, note } = sorted(asSacctDump(pastJobs(3, NOW)), { name: 'z' });
  expect([counts.main, note]).toEqual([3, expect.stringContaining('cluster c1, though this is z')]);
  expect(sorted(asSacctDump(pastJobs(3, 2 * NOW))).note).toContain('dates are in the future');
});

test("one user's jobs are not taken for all, where others' are hidden", () => {
  const { counts, note } = sorted(asSacctDump(pastJobs(3, NOW)), { hidesOthers: true });
  expect([counts, note]).toEqual([{}, expect.stringContaining('would seem empty')]);
});

test.for([
  [undefined, 'no such file'],
  ['', 'the file is empty'],
  ['7|main|someone|100|160\n', 'no header(?!.*(someone|--columns))'],
  ['submit,runtime\n0,60\n', 'no finished job whose wait is recorded'],
])('a file of %j is refused', ([content, message]) => {
  expect(() => sorted(content)).toThrow(new RegExp(`^the history of campus: .*past: .*${message}`));
});

import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { asSacct, asSwf, busyJobs } from './support/busy-log.ts';
import { expectRefusal, user } from './support/cli.ts';
import { dataPath, describeWithData, readCsv } from './support/reference-data.ts';

const JOBS = busyJobs(200);

test('a backtest writes a row for each job, and a summary and a report that agree with them', async () => {
  const { write, ok, path } = user();
  write('log.swf', asSwf(JOBS.with(0, { ...JOBS[0], id: '=1+1' }).toSpliced(0, 0, JOBS[0])));
  const printed = await ok('backtest', 'log.swf', '--out', 'out', '--jobs', '100');

  const rows = readCsv(path('out/waits.csv'));
  expect(Object.keys(rows[0])).toEqual(['job_id', 'wait', 'p50', 'p90', 'p95', 'p99']);
  expect(rows[1].job_id).toBe("'=1+1");
  expect(rows.toSpliced(1, 1).map((row) => [row.job_id, Number(row.wait)])).toEqual(
    JOBS.slice(0, 99).map(({ id, wait }) => [id, wait]),
  );
  const held = rows.slice(10).filter((row) => Number(row.wait) <= Number(row.p95)).length / 90;
  const { scored } = JSON.parse(readFileSync(path('out/summary.json'), 'utf8'));
  expect(scored.bounds[2]).toMatchObject({ level: 0.95, held });
  const headline = `The 95% bound held for ${Number((100 * held).toFixed(1))}% of 90 jobs`;
  expect(printed).toContain(headline);
  expect(readFileSync(path('out/report.html'), 'utf8')).toContain(`<h1>${headline}`);
});

test(
  'bounds that fail are said to, and the names of partitions stay text',
  { tags: 'slow' },
  async () => {
    const { write, ok, json, path } = user();
    // The last jobs wait for a year, and none starts in time to be learnt from.
    const jobs = JOBS.map((job, index) => ({
      ...job,
      partition: job.partition.replace('gpu', '<i>'),
      wait: index < 150 ? job.wait : 3e7,
    }));
    write('jobs.txt', asSacct(jobs));
    const printed = await ok('backtest', 'jobs.txt', '--out', 'out');
    const report = readFileSync(path('out/report.html'), 'utf8');
    for (const text of [printed, report]) {
      expect(text).toContain('of 180 jobs, which is less often than stated.');
      expect(text).toContain('The 99% bound held less often than stated');
    }
    expect(report).toContain('cluster/&#60;i&#62;');
    expect(report).not.toContain('<i>');
    expect(await json('backtest', 'jobs.txt')).toEqual(
      JSON.parse(readFileSync(path('out/summary.json'), 'utf8')),
    );
  },
);

test.each([
  [asSwf(JOBS.map((job) => ({ ...job, wait: -1 }))), 'log: the log records no waits'],
  ['submit,runtime\n0,10\n', 'log: the log records no waits'],
  [asSwf(JOBS.slice(0, 19)), 'at least 20 jobs with recorded waits, and this has 19 jobs'],
])('a log that cannot be tested is refused, and nothing is written (%#)', async (text, message) => {
  const { write, run, path } = user();
  write('log', text);
  expectRefusal(await run('backtest', 'log', '--out', 'out'), message);
  expect(existsSync(path('out'))).toBe(false);
});

describeWithData('on a production log', () => {
  test('the bounds hold about as often as stated', async () => {
    const log = dataPath('logs', 'KTH-SP2-1996-2.1-cln.swf.gz');
    const { scored } = await user().json('backtest', log, '--jobs', '10000');
    for (const { level, held } of scored.bounds) expect(Math.abs(held - level)).toBeLessThan(0.03);
  });
});

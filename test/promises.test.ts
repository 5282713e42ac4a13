/** What a user is told of promises and of late jobs, by the built program. */
import { readFileSync } from 'node:fs';
import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { until } from './support/processes.ts';

const PAST = ['--deadline', '2001-01-01T00:00:00Z'];

test('a promise that was kept is in the score', async () => {
  const { serve, submit, ok, json } = user();
  await serve('--cpus', '1');
  await submit('true', '--time', '1m', '--deadline', '1h', '--firm', '--wait');
  expect(await json('promises')).toMatchObject({ made: 1, firm: { kept: 1 }, latestBroken: [] });
  expect(await ok('promises')).toMatch(/firm +1 +1 +0 +0 +0\n[^]*100% +1 +100.0% +100.0%/);
});

test('a promise that a drain broke is named in the score', { tags: 'slow' }, async () => {
  const { serve, submit, ok, json } = user();
  await serve('--cpus', '1');
  await submit(until('never'), '--time', '5s');
  await submit('true', '--name', 'stranded', '--time', '1s', '--deadline', '16s');
  await ok('drain', 'local');
  await expect.poll(async () => (await json('promises')).broken, { interval: 500 }).toBe(1);
  await ok('cancel', '2');
  expect(await ok('promises')).toMatch(/LATEST BROKEN.*\n2 +firm .* cancelled +stranded/);
});

test('a job that ended late says so wherever it is shown', { tags: 'slow' }, async () => {
  const { serve, submit, run, ok, json } = user();
  await serve('--cpus', '1');
  expect(await run('submit', '--wait', '--best-effort', ...PAST, '--', 'true')).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/job 1 \(true\) ended \d+d.* late/),
  });
  await submit('true', '--best-effort', '--array', '1-101', ...PAST);
  expect((await run('wait', '2')).stderr).toMatch(
    /^(.* late: its deadline has passed.*\n)?.*job 2 .* 101 tasks late, by up to \d+d.*\n$/,
  );
  expect(await ok('jobs')).toMatch(/\n1 +completed .* \d+d.* late +true\n/);
  expect(await ok('show', '1')).toMatch(/Ended +\d+d.* late/);
  expect(await ok('show', '2')).toMatch(/Ended +101 tasks late/);
  expect(await ok('explain', '1')).toMatch(/^Job 1 \(completed, \d+d.* late\)/);
  expect((await json('show', '1')).lateSeconds).toBeGreaterThan(1e8);
});

test(
  "a run's summary, report and jobs.csv have the late jobs and the odds",
  { tags: 'slow' },
  async () => {
    const { write, ok, path } = user();
    write(
      'jobs.yaml',
      `jobs:
      - { name: sure, run: 'true', time: 1m, deadline: 1h }
      - { name: tardy, run: 'true', time: 1m, deadline: '${PAST[1]}' }
      - { name: free, run: 'true' }`,
    );
    expect(await ok('run', 'jobs.yaml', '--out', 'out')).toMatch(/Late: tardy by \d+d/);
    expect(readFileSync(path('out/report.html'), 'utf8')).toMatch(/Ended late[^]*tardy/);
    const [header, sure, , free] = parse(readFileSync(path('out/jobs.csv')));
    expect([header, sure, free].map((row) => row.at(-1))).toEqual(['chance', '1', '']);
  },
);

test('--firm is never advised to be best effort', { tags: 'slow' }, async () => {
  const { serve, run, submit, json } = user();
  await serve('--cpus', '1');
  const firm = (...flags) => run('submit', '--firm', ...flags, '--', 'true');
  expectRefusal(await firm('--time', '1m'), 'needs a deadline');
  expectRefusal(await firm('--best-effort'), 'cannot be used with');
  const refused = await firm('--time', '2h', '--deadline', '1h');
  expect(refused).toMatchObject({ status: 3, stderr: expect.stringContaining('--accept-offer') });
  expect(refused.stderr).not.toMatch(/best.effort/);
  expect(await json('jobs')).toEqual([]);

  await run('wait', await submit('false', '--firm', '--time', '1m', '--deadline', '1h'));
  expect(await run('retry', '1', '--time', '2h')).toMatchObject({
    status: 3,
    stderr: expect.stringMatching(/job 1 needs a firm promise[^]*offer 1[^]*--no-firm/),
  });
});

test(
  'every answer says what it rests on, and explain agrees with jobs',
  { tags: 'slow' },
  async () => {
    const { serve, run, ok, submit, json, write } = user();
    await serve('--cpus', '1');
    const basis = /based on +your limit/i;
    expect(await ok('quote', '--time', '1m')).toMatch(basis);
    expect((await run('quote', '--time', '2h', '--deadline', '1h')).stdout).toMatch(basis);
    expect((await run('submit', '--time', '2h', '--deadline', '1h', 'true')).stderr).toMatch(basis);
    await submit(until('go'), '--time', '1h');
    expect(await ok('submit', '--time', '1m', 'true')).toMatch(basis);
    expect(await ok('show', '2')).toMatch(basis);
    expect(await ok('explain', '2')).toMatch(
      /Expected start .*\n.*\nExpected place +local\/.*\nBased on/,
    );
    const { expectedStartAt } = (await json('jobs'))[1];
    expect(await json('explain', '2')).toMatchObject({ expectedStartAt, expectedSite: 'local' });
    write('go');
    await ok('wait', '2');
    expect(await json('show', '2')).toMatchObject({ basis: null });
  },
);

/** What commands say of a deadline that may be missed, or has no promise. */
import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { user } from './support/cli.ts';

const UNTIL_GO = 'until test -e go; do sleep 0.05; done';

/** Waits for the warning while the jobs are held, then lets them end. Gives the lines of standard error. */
async function warningsOf({ output, done }, { write }, warning) {
  await expect.poll(() => output.stderr).toMatch(warning);
  write('go');
  const { status, stderr } = await done;
  expect(status, stderr).toBe(0);
  return stderr.trimEnd().split('\n');
}

test('wait warns of a foreseen miss while it waits for another job, and jobs marks it', async () => {
  const me = user();
  await me.serve('--cpus', '1');
  await me.submit(UNTIL_GO, '--time', '1h');
  await me.submit('true', '--time', '1m', '--deadline', '10m', '--best-effort', '--name', 'plot');
  expect(await me.ok('jobs')).toMatch(/\n2 .* expected 5\dm.* late +plot/);
  expect(await me.ok('explain', '2')).toMatch(/^Job 2 \(queued, expected 5\dm.* late\)/);
  expect(await warningsOf(me.start(['wait', '1', '2']), me, /at risk/)).toEqual([
    expect.stringMatching(/deadline of job 2 \(plot\) is at risk: .* late \(based on your limit\)/),
  ]);
});

describe('a miss that comes into view later', { tags: 'slow' }, () => {
  test('is told once by submit --wait', async () => {
    const me = user();
    await me.serve('--cpus', '1');
    const flags = ['--wait', '--deadline', '2s', '--name', 'slow'];
    const submit = me.start(['submit', ...flags, '--', 'sh', '-c', UNTIL_GO]);
    const lines = await warningsOf(submit, me, /job 1 \(slow\) is late: its deadline has passed/);
    expect(lines.filter((line) => line.includes('(slow) is'))).toHaveLength(1);
  });

  test.for(['a broker of its own', "the user's broker"])(
    'is told once by run, before the deadline, with %s',
    async (which) => {
      const me = user();
      if (which === "the user's broker") await me.serve('--cpus', '2');
      const job = `{ name: fit, run: sh fit.sh, time: 1h, array: 1-40 }`;
      me.write('jobs.yaml', `jobs: [${job}]`);
      me.write('fit.sh', UNTIL_GO);
      me.write('go');
      await me.ok('run', 'jobs.yaml', '--no-report');
      me.write('jobs.yaml', `jobs: [${job.replace('1-40', '1-2')}]`);
      rmSync(me.path('go'));
      const run = me.start(['run', 'jobs.yaml', '--no-report', '--deadline', '5m']);
      await expect.poll(() => run.output.stdout).toMatch(/Promise +likely/);
      expect(await warningsOf(run, me, /at risk/)).toEqual([
        expect.stringMatching(
          /the promise to job fit\[\d\].* is at risk: it is expected to finish/,
        ),
      ]);
    },
  );
});

describe('a job file', { tags: 'slow' }, () => {
  function withOwnDeadline(deadline, first = 'true') {
    const me = user();
    me.write(
      'jobs.yaml',
      `jobs:
  - { name: index, run: '${first}', time: 10m }
  - { name: align, run: 'true', time: 10m, after: [index], deadline: ${deadline} }`,
    );
    return me;
  }

  test("is run with one warning if a job's own deadline is refused", async () => {
    const me = withOwnDeadline('15m', 'sleep 1');
    const { status, stderr } = await me.run('run', 'jobs.yaml', '--no-report');
    expect(status).toBe(0);
    expect(stderr).toMatch(/^gridlark: the deadline cannot be promised: for the job "align".*\n$/);
  });

  test('says which jobs its promise is for', async () => {
    expect(await withOwnDeadline('1h').ok('run', 'jobs.yaml', '--dry-run')).toMatch(
      /Deadline .* for align\nPromise +firm, only for the jobs that have deadlines\n/,
    );
  });

  test('that is refused says what its odds are of, and what an offer includes', async () => {
    const me = withOwnDeadline('1h');
    const { stdout } = await me.run('run', 'jobs.yaml', '--dry-run', '--deadline', '15m');
    expect(stdout).toMatch(/offer 1: a deadline of .*, including up to 30s for your answer/);
    expect(stdout).toMatch(/Odds +[\d.]+% that every job in the file is on time\n/);
  });

  test('with no limits says why it has no promise, and foresees no miss', async () => {
    const me = user();
    me.write('jobs.txt', 'sleep 1\n');
    for (const flag of ['--dry-run', '--no-report'])
      expect(await me.run('run', 'jobs.txt', '--deadline', '60s', flag)).toMatchObject({
        status: 0,
        stderr: expect.stringMatching(/^gridlark: the deadline is not promised: .*no limit.*\n$/),
      });
  });

  test('that fails counts void promises as the broker does', async () => {
    const me = withOwnDeadline('1h');
    await me.serve('--cpus', '1');
    me.write(
      'jobs.yaml',
      `jobs: [{ name: a, run: test $GRIDLARK_TASK = 1, time: 1m, array: 1-3 }]`,
    );
    const { stdout } = await me.run('run', 'jobs.yaml', '--deadline', '1h', '--no-report');
    expect(stdout).toContain('Firm promises kept: 1 of 1 (100.0%).\nVoid promises: 2,');
    expect(await me.json('promises')).toMatchObject({ kept: 1, broken: 0, void: 2 });
  });
});

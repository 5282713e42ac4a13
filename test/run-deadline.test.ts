/** One answer for a whole job file: `run --deadline`, `run --dry-run` and `quote FILE`. */
import { chmodSync, existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { lines } from './support/processes.ts';

const PIPELINE = `# It takes half an hour at its limits.
jobs:
  - { name: first, run: echo first >> ran, time: 10m }
  - { name: last, run: test ! -e broken && echo last >> ran, time: 20m, after: [first] }`;

function withPipeline() {
  const me = user();
  me.write('jobs.yaml', PIPELINE);
  return me;
}

const minutesTo = (iso) => Math.round((Date.parse(iso) - Date.now()) / 60_000);

/** Every file under a directory, with its size and the time of its last change. A keeper may still be tidying the spool. */
const filesIn = (directory) =>
  readdirSync(directory, { recursive: true })
    .filter((name) => !name.includes('spool'))
    .map((name) => {
      const { size, mtimeMs } = statSync(join(directory, name));
      return { name, size, mtimeMs };
    });

test('a dry run gives the end, the promise, the basis and the chain, and writes nothing', async () => {
  const { ok, directory } = withPipeline();
  const answer = await ok('run', 'jobs.yaml', '--dry-run', '--deadline', '1h');
  expect(answer).toMatch(/Promise +firm\n.*\nExpected finish .*\(in (30m|29m 5\ds)\)\n/);
  expect(answer).toMatch(/Based on +your limit\n\nDECIDING CHAIN.*\nfirst .* 10m .*\nlast .* 20m /);
  expect(readdirSync(directory)).toEqual(['jobs.yaml']);
});

test('the chain says how long a job waits for CPUs', async () => {
  const { ok, write } = user();
  write(
    'jobs.yaml',
    `jobs:
  - { name: prep, run: 'true', time: 3m }
  - { name: left, run: 'true', time: 9m, after: [prep] }
  - { name: right, run: 'true', time: 9m, after: [prep] }`,
  );
  expect(await ok('run', 'jobs.yaml', '--dry-run', '--cpus', '1')).toMatch(
    /PLACE +WAITS FIRST\nprep .*\nright .* 9m( \ds)? for CPUs$/m,
  );
});

test('a flag that a job file does not take is sent only to where it works', async () => {
  const { run } = withPipeline();
  const { stderr } = await run('quote', 'jobs.yaml', '--budget', '3');
  expect(stderr).toContain('not "--budget"; a YAML job file gives each job its own options');
  expectRefusal(
    await run('quote', 'jobs.yaml', '--grid', 'g'),
    '"gridlark run --dry-run" takes that',
  );
});

test(
  'quote and submit warn if like runs took longer than the limit',
  { tags: 'slow' },
  async () => {
    const { serve, ok, run } = user();
    await serve('--cpus', '1');
    const command = ['--', 'sleep', '1.5'];
    await ok('submit', '--time', '5s', '--wait', ...command);
    const warning =
      /like runs took about .*, so the job will probably be stopped at its limit of 1s/;
    expect((await run('quote', '--time', '5s', ...command)).stderr).toBe('');
    for (const words of [['quote'], ['submit', '--deadline', '1m'], ['submit']])
      expect((await run(...words, '--time', '1s', ...command)).stderr).toMatch(warning);
  },
);

describe.for(['a broker of its own', "the user's broker"])('with %s', { tags: 'slow' }, (which) => {
  async function ready() {
    const me = withPipeline();
    if (which === "the user's broker") await me.serve('--cpus', '1');
    return me;
  }

  test('quote gives the same answer as a dry run, and both exit 3 on a refusal', async () => {
    const { run, json } = await ready();
    const answer = await json('quote', 'jobs.yaml', '--deadline', '1h');
    expect(answer).toMatchObject({ promise: 'firm', chain: [{ name: 'first' }, { name: 'last' }] });
    expect(minutesTo(answer.expectedFinishAt)).toBe(30);
    for (const args of [
      ['quote', '--deadline', '25m', 'jobs.yaml'],
      ['run', 'jobs.yaml', '--dry-run', '--deadline', '25m'],
    ]) {
      expect(await run(...args)).toMatchObject({
        status: 3,
        stdout: expect.stringMatching(/^Refused: .*"last"[^]*offer 1: .*firm/),
      });
    }
  });

  test('a run prints the answer first, and then whether the deadline was met', async () => {
    const { ok } = await ready();
    expect(await ok('run', 'jobs.yaml', '--deadline', '1h', '--firm', '--no-report')).toMatch(
      /Promise +firm[^]*2 completed\.\nThe deadline of .* was met, with .* to spare[^]*kept: 2 of 2/,
    );
  });

  test('a dry run with --resume counts only what is left, and changes nothing', async () => {
    const { run, json, write, path } = await ready();
    write('broken');
    const { stdout } = await run('run', 'jobs.yaml', '--deadline', '1h', '--no-report');
    expect(stdout).toContain('was not met: 1 job did not complete');
    const before = filesIn(path('gridlark-runs'));
    const answer = await json('run', 'jobs.yaml', '--dry-run', '--resume');
    expect(answer).toMatchObject({ jobs: 1, chain: [{ name: 'last' }] });
    expect(minutesTo(answer.expectedFinishAt)).toBe(20);
    expect(filesIn(path('gridlark-runs'))).toEqual(before);
  });
});

test(
  'a dry run asks a remote site for its pools, and leaves nothing behind',
  { tags: 'slow' },
  async () => {
    const [me, partner] = [withPipeline(), user()];
    partner.write(
      'grid.yaml',
      'sites: [{ name: lab, allow: [us], pools: [{ name: ws, cpus: 2 }] }]',
    );
    const { url } = await partner.serve('--grid', 'grid.yaml');
    me.write('token', await partner.ok('member', 'add', 'us'));
    chmodSync(me.path('token'), 0o600);
    me.write('grid.yaml', `sites: [{ name: far, kind: peer, url: '${url}', tokenFile: token }]`);
    const answer = await me.json('run', 'jobs.yaml', '--grid', 'grid.yaml', '--dry-run');
    expect(answer.chain).toMatchObject([{ site: 'far' }, { site: 'far' }]);
    expect(readdirSync(me.directory).sort()).toEqual(['grid.yaml', 'jobs.yaml', 'token']);
    expect(await partner.json('jobs')).toEqual([]);
  },
);

describe('a deadline that is refused for the file', { tags: 'slow' }, () => {
  const refused = (me, ...flags) =>
    me.run('run', 'jobs.yaml', '--no-report', '--deadline', '2001-01-01T00:00', ...flags);

  test.for([[['--on-refusal', 'withdraw']], [['--firm']]])(
    'runs nothing with %j',
    async ([flags]) => {
      const me = withPipeline();
      const { status, stderr } = await refused(me, ...flags);
      expect({ status, stderr }).toEqual({
        status: 3,
        stderr: expect.stringContaining('nothing was run'),
      });
      expect(stderr).not.toMatch(/best.effort/);
      expect(readdirSync(me.directory)).toEqual(['jobs.yaml']);
    },
  );

  test('runs as best effort by default, and says so', async () => {
    const me = withPipeline();
    expect(await refused(me)).toEqual({
      status: 0,
      stdout: expect.stringMatching(/^Refused[^]*was missed by \d+d/),
      stderr: expect.stringContaining('runs as best effort'),
    });
    expect(lines(me.path('ran'))).toEqual(['first', 'last']);
  });

  test('is replaced by the offer with accept', async () => {
    expect(await refused(withPipeline(), '--on-refusal', 'accept')).toEqual({
      status: 0,
      stdout: expect.stringMatching(/was met[^]*Firm promises kept: 2 of 2/),
      stderr: expect.stringContaining('took the offer of a deadline'),
    });
  });
});

test('quote tells a job file from a script and a program', { tags: 'slow' }, async () => {
  const { serve, write, json, run, path } = user();
  await serve('--cpus', '1');
  const files = {
    'jobs.txt': '# two jobs\ntrue\ntrue\n',
    'plain.sh': 'true\n',
    slurm: '#SBATCH --time=5\ntrue\n',
    shebang: '#!/bin/sh\ntrue\n',
    program: 'true\n',
  };
  for (const [name, text] of Object.entries(files)) write(name, text);
  chmodSync(path('program'), 0o755);
  const jobs = [];
  for (const name of Object.keys(files))
    jobs.push((await json('quote', '--json', `./${name}`)).jobs);
  expect(jobs).toEqual([2, undefined, undefined, undefined, undefined]);
  expectRefusal(await run('quote', 'jobs.txt', '--cpus', '2'), 'jobs.txt is a job file');
  expectRefusal(await run('run', 'jobs.txt', '--firm', '--deadline', '1h'), 'needs a limit');
  expect(existsSync(path('gridlark-runs'))).toBe(false);
});

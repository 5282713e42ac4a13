/** Holds, updates, sweeps and variables, as a user meets them. */
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Client } from '../src/api/client.ts';
import { expectRefusal, user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';
import { partner } from './support/partner.ts';
import { slurmLab } from './support/slurm.ts';
import { sshd } from './support/sshd.ts';

const AWKWARD = `it's "$(touch pwned)" \`id\`, *`;
const SHEET = `\ufeffn;text\r\n1;"${AWKWARD.replaceAll('"', '""')}"\r\n2;=1+1\r\n`;

test('a job is held, changed and released', async () => {
  const { serve, ok, run, json } = user();
  await serve();
  expect(await ok('submit', '--hold', '--time', '1m', '--', 'printenv', 'A')).toContain(
    'held until',
  );
  await ok('update', '1', '--env', 'A=b', '--deadline', '1h');
  expect((await run('update', '1', '--cpus', '9999')).status).toBe(2);
  expect(await json('show', '1')).toMatchObject({ state: 'queued', cpus: 1, promise: null });
  expect(await ok('release', '1')).toMatch(/Released job 1\nPromise +firm/);
  await ok('wait', '1');
  expect(await ok('logs', '1')).toBe('b\n');
  expectRefusal(await run('hold', '1'), 'has ended', 1);
});

test('tasks that were changed alone, and jobs that were skipped, can be told from the rest', async () => {
  const { ok, json, submit, serve } = user();
  await serve('--cpus', '2');
  await submit('true', '--array', '1-2', '--time', '1h', '--hold');
  await submit('true', '--after-failure', '1');
  await ok('update', '1.2', '--cpus', '2');
  expect(await ok('show', '1')).toMatch(
    /CPUs:? +1 for some tasks; others differ\nLimit:? +1h for each/,
  );
  await ok('release', '1');
  await ok('wait', '1', '2');
  expect((await json('jobs', '--state', 'skipped')).map(({ id }) => id)).toEqual(['2']);
});

test('a run says which of its jobs is held', async () => {
  const { serve, write, start, ok } = user();
  await serve();
  write('jobs.yaml', JSON.stringify({ jobs: [{ run: 'true', hold: true }] }));
  const run = start(['run', 'jobs.yaml', '--no-report']);
  await expect.poll(() => run.output.stderr).toContain('job 1 is held');
  await ok('release', '1');
  expect((await run.done).status).toBe(0);
});

test('a retry takes variables, answers the deadline again, and offers the dependants', async () => {
  const { serve, submit, run, ok } = user();
  await serve();
  await submit('test "$A" = b', '--time', '1m', '--deadline', '1h');
  await submit('true', '--after', '1');
  await run('wait', '--all');
  const { stdout, stderr } = await run('retry', '1');
  expect(stdout).toContain('Job 1 is promised for');
  expect(stderr).toContain('gridlark retry 2');
  await run('wait', '1');
  await ok('retry', '1', '--env', 'A=b', '--dependants');
  await ok('wait', '--all');
});

test('a misspelt column and a job file are not submitted', async () => {
  const { write, run } = user();
  write('runs.csv', 'lr\n1\n');
  write('pipeline.yaml', 'jobs: [{ run: "true" }]');
  expectRefusal(
    await run('submit', '--sweep', 'runs.csv', '--', 'echo', '{rate}'),
    'has no column "rate"',
  );
  expectRefusal(await run('submit', 'pipeline.yaml'), 'gridlark run pipeline.yaml');
});

test("a column is filled in any case, and into the names of a script's files", async () => {
  const { write, run, serve, path } = user();
  await serve();
  write('runs.csv', 'Batch Size,id\n16,a\n32,b\n');
  write('fit.sh', '#!/bin/sh\n#SBATCH -o out-{ID}.log\necho "$@" {id}\n');
  const words = ['fit.sh', '{batch size}', '{Batch Size}'];
  const { stderr } = await run('submit', '--wait', '--sweep', 'runs.csv', ...words);
  expect(stderr).toContain("{id} is not filled into the script's text");
  expect(['out-a.log', 'out-b.log'].map((name) => readFileSync(path(name), 'utf8'))).toEqual([
    '16 16 {id}\n',
    '32 32 {id}\n',
  ]);
});

test('a job file is warned of checkpoints that cannot work, and a hold needs a broker', async () => {
  const { write, run } = user();
  write(
    'jobs.yaml',
    `jobs:
  - { name: early, run: "true", time: 10s, signal: USR1@60, hold: true }
  - { name: endless, run: "true", continue: 2, input: jobs.yaml }`,
  );
  const { stdout, stderr } = await run('run', 'jobs.yaml', '--dry-run');
  expect(stdout).toContain('since a job is held');
  expect(stderr).toMatch(
    /"early": .* comes as it starts.*\n.*no time limit.*\n.*declares no output/,
  );
  expect(await run('run', 'jobs.yaml')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('nothing could release it'),
  });
});

test("a sheet's rows of units and totals are pointed out", async () => {
  const { write, run } = user();
  write('runs.csv', 'sample,size\n,mm\na,1\nTotal,1\n');
  const { stderr } = await run('quote', '--sweep', 'runs.csv', '--', 'echo', '{sample}');
  expect(stderr).toContain('{sample} is empty for task 1');
  expect(stderr).toContain('its last row, "Total", is run as a task too');
});

describeWith(['slurm', 'sshd'], 'at every kind of site', () => {
  let lab, server;
  beforeAll(async () => {
    [lab, server] = await Promise.all([slurmLab(1, { cpus: 2 }), sshd()]);
  }, 120_000);
  afterAll(() => Promise.all([lab?.close(), server?.close()]), 60_000);

  async function grid() {
    const pools = [{ name: 'main', cpus: 2 }];
    const peer = await partner();
    const sites = [
      { name: 'here', pools },
      { name: 'box', kind: 'ssh', pools, shares: [], ...server.reach },
      { name: 'cluster', kind: 'slurm', env: lab.clusters[0].env, shares: [], ...server.reach },
      { name: 'peer', kind: 'peer', shares: [], ...peer.reach },
    ];
    const me = user();
    me.write(
      'grid.json',
      JSON.stringify({ sites: sites.map((site) => ({ reportEvery: site.kind && '1s', ...site })) }),
    );
    const broker = await me.serve('--grid', 'grid.json');
    await expect
      .poll(async () => (await me.json('sites')).every(({ state }) => state === 'up'))
      .toBe(true);
    return { ...me, broker, peer, names: sites.map(({ name }) => name) };
  }

  test("a sweep's values, and a job's variables and setup, arrive as text", async () => {
    const { write, ok, path, names, json } = await grid();
    write('runs.csv', SHEET);
    const jobs = names.map((site) => ({
      name: `${site} {n}`,
      site,
      sweep: 'runs.csv',
      env: { OWN: '<{text}>' },
      setup: 'export SET="$SET+{n}"',
      run: `printf '%s\\n' {text} "$OWN" "$ALL" "$SET" > ${site}-{n}.txt`,
      output: `${site}-{n}.txt`,
    }));
    write('jobs.yaml', JSON.stringify({ env: { ALL: AWKWARD }, setup: 'SET=file', jobs }));
    await ok('run', 'jobs.yaml', '--no-report');
    for (const site of names) {
      for (const [n, text] of [
        [1, AWKWARD],
        [2, '=1+1'],
      ])
        expect(readFileSync(path(`${site}-${n}.txt`), 'utf8')).toBe(
          `${text}\n<${text}>\n${AWKWARD}\nfile+${n}\n`,
        );
    }
    expect((await json('show', '2.1')).name).toBe('box 1');
    expect(await ok('results', '1', '--csv')).toContain("\n2,'=1+1,2,completed,0,");
  });

  test("the API's environment reaches each, and a shell's variables stay here with a warning", async () => {
    const { names, broker, home, ok, start, directory } = await grid();
    const client = new Client({
      url: broker.url,
      token: readFileSync(`${home}/token`, 'utf8').trim(),
    });
    const command = [
      'sh',
      '-c',
      'echo "$A" > out; cat out; test "$HOME" = /nowhere || echo own home',
    ];
    for (const site of names) {
      const environment = { A: AWKWARD, HOME: '/nowhere', PATH: process.env.PATH };
      const { id } = await client.submit({
        command,
        site,
        directory,
        environment,
        outputs: ['out'],
      });
      await ok('wait', id);
      expect(await ok('logs', id)).toBe(`${AWKWARD}\n${site === 'here' ? '' : 'own home\n'}`);
    }
    const { stderr } = await start(
      ['submit', '--wait', '--site', 'box', '--output', 'out', '--', ...command],
      { A: 'secret' },
    ).done;
    expect(stderr).toContain('pass --env A');
    expect(await ok('logs', '5')).toBe('\nown home\n');
  });

  test("a job in Slurm's queue is taken back to be held, and runs as it was changed", async () => {
    const { ok, json, submit } = await grid();
    const [cluster] = lab.clusters;
    const others = await cluster.run(
      'sbatch',
      '--parsable',
      '-c2',
      '-t60',
      '-o/dev/null',
      '--wrap',
      'sleep 3600',
    );
    onTestFinished(() => cluster.run('scancel', others));
    await submit('echo $SLURM_CPUS_ON_NODE > out; cat out', '--site', 'cluster', '--output', 'out');
    await expect.poll(async () => (await json('show', '1')).batchJobId).toBeTruthy();
    expect(await ok('hold', '1')).toBe('Held job 1\n');
    await expect.poll(() => cluster.run('squeue', '-h', '-o%i')).toBe(others);
    await ok('update', '1', '--cpus', '2');
    await ok('release', '1');
    await cluster.run('scancel', others);
    await ok('wait', '1');
    expect(await ok('logs', '1')).toBe('2\n');
  });

  test("a new priority reaches a job in a partner's queue", async () => {
    const { ok, submit, peer } = await grid();
    const queuedThere = async () =>
      (await peer.owner.json('jobs', '--state', 'queued')).map(({ priority }) => priority);
    await peer.owner.submit('sleep 3600', '--cpus', '4');
    await submit('touch out', '--site', 'peer', '--output', 'out', '--priority', '10');
    await expect.poll(queuedThere).toEqual([10]);
    await ok('update', '1', '--priority', '20');
    await expect.poll(queuedThere).toEqual([20]);
    await peer.owner.ok('cancel', '1');
    await ok('wait', '1');
  });
});

import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';
import { slurmLab } from './support/slurm.ts';
import { sshd } from './support/sshd.ts';

const AWKWARD = `it's "$(touch pwned)" %j \`id\`\nsecond line`;
const UNTIL_GO = 'until [ -e go ]; do sleep 0.1; done';

const lines = (path) => (existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n') : []);
const eventually = (read) => expect.poll(read, { timeout: 90_000 });

function userWith(...sites) {
  const me = user();
  me.write(
    'grid.json',
    JSON.stringify({ sites: sites.map((site) => ({ reportEvery: '1s', ...site })) }),
  );
  return {
    ...me,
    serve: () => me.serve('--grid', 'grid.json'),
    column: async (field) => (await me.json('jobs')).map((job) => job[field]),
  };
}

describeWith(['slurm', 'sshd'], 'two Slurm clusters, one of them over SSH', () => {
  let lab, server, c1, c2, near, far;
  beforeAll(async () => {
    [lab, server] = await Promise.all([slurmLab(2, { cpus: 2 }), sshd()]);
    [c1, c2] = lab.clusters;
    near = { name: 'near', kind: 'slurm', env: c1.env, workdir: 'work' };
    far = { name: 'far', kind: 'slurm', env: c2.env, ...server.reach };
  }, 120_000);
  afterAll(() => Promise.all([lab?.close(), server?.close()]), 60_000);

  test('are discovered and both used, under a promise that is only likely', async () => {
    const { serve, json, submit, ok, write, column } = userWith(near, far);
    await serve();
    expect(await json('sites')).toMatchObject([
      { name: 'near', state: 'up', load: 0, pools: [{ name: 'main', cpus: 2 }] },
      { name: 'far', state: 'up', load: 0, pools: [{ name: 'main', cpus: 2 }] },
    ]);
    expect((await json('quote', '--time', '1m', '--deadline', '10m')).promise).toBe('likely');
    await submit(`echo $SLURM_CLUSTER_NAME; ${UNTIL_GO}`, '--array', '1-4');
    await eventually(() => column('state')).toEqual(Array(4).fill('running'));
    const sites = await column('site');
    expect(sites.toSorted()).toEqual(['far', 'far', 'near', 'near']);
    await eventually(() => ok('logs', `1.${sites.indexOf('far') + 1}`)).toBe('c2\n');
    write('go');
    await ok('wait', '--all');
  });

  test("show gives Slurm's id and the node, as the job saw them", async () => {
    const { serve, json, submit, ok } = userWith(far);
    await serve();
    await submit('echo $SLURM_JOB_ID $SLURMD_NODENAME', '--array', '1-2', '--wait');
    const [batchJobId, node] = (await ok('logs', '1.1')).trim().split(' ');
    const seen = { batchJobId, node };
    expect(await json('show', '1.1')).toMatchObject({ ...seen, attempts: [seen] });
    expect(await ok('show', '1.1')).toMatch(
      new RegExp(`Slurm job:? +${batchJobId}\\nNode:? +c2-n1`),
    );
  });

  test('the cheaper is chosen, and avoided while it is busy', async () => {
    const { serve, json, submit, ok, column } = userWith(near, { ...far, price: 1 });
    await serve();
    const terms = ['--time', '1m', '--deadline', '10m', '--wait'];
    await submit('true', ...terms);
    const others = await c1.run(
      'sbatch',
      '--parsable',
      '-c2',
      '-t60',
      '-o/dev/null',
      '--wrap',
      'sleep 3600',
    );
    onTestFinished(() => c1.run('scancel', others));
    await eventually(async () => (await json('sites'))[0].load).toBe(1);
    await submit('true', ...terms);
    await submit('true');
    await ok('wait', '--all');
    expect(await column('site')).toEqual(['near', 'far', 'far']);
  });

  test('a job that is stuck pending moves, and runs once', async () => {
    const { serve, json, submit, ok, path } = userWith(near, far);
    const others = await c1.run(
      'sbatch',
      '--parsable',
      '-c2',
      '-t60',
      '-o/dev/null',
      '--wrap',
      'sleep 3600',
    );
    onTestFinished(() => c1.run('scancel', others));
    await serve();
    await ok('drain', 'far');
    await submit('echo ran >> runs');
    await eventually(async () => (await json('show', '1')).reason).toMatch(
      /queue at near: .*Resources/,
    );
    await ok('resume', 'far');
    await ok('wait', '1');
    expect((await json('show', '1')).attempts.map(({ site }) => site)).toEqual(['near', 'far']);
    expect(await c1.run('squeue', '-h', '-o%i')).toBe(others);
    expect(lines(path('runs'))).toEqual(['ran']);
  });

  test('a lost sbatch reply and a killed broker duplicate nothing', async () => {
    const { serve, json, submit, ok, path, write, column } = userWith(
      { ...near, reportEvery: '30s' },
      far,
    );
    const broker = await serve();
    await submit(`echo 1 >> runs; ${UNTIL_GO}`, '--site', 'far');
    c1.pause();
    onTestFinished(() => c1.resume());
    await submit(`echo 2 >> runs; ${UNTIL_GO}`, '--site', 'near');
    await eventually(async () => (await json('sites'))[0].problem).toContain('timed out');
    await broker.kill();
    c1.resume();
    await serve();
    await eventually(() => column('state')).toEqual(['running', 'running']);
    await eventually(() => c1.run('squeue', '-h', '-o%T')).toBe('RUNNING');
    write('go');
    await ok('wait', '--all');
    expect(lines(path('runs')).sort()).toEqual(['1', '2']);
  });

  test.for(['near', 'far'])('at %s exit 255 is 255, and text stays text', async (site) => {
    const { serve, json, ok, run, path, write, directory } = userWith(near, far);
    await serve();
    write(AWKWARD, 'in');
    const files = ['--input', AWKWARD, '--output', `${AWKWARD}.out`];
    const script = 'printf %s "$0"; cp "$0" "$0.out"; exit 255';
    await ok(
      'submit',
      '--site',
      site,
      '--name',
      AWKWARD,
      ...files,
      '--',
      'sh',
      '-c',
      script,
      AWKWARD,
    );
    expect((await run('wait', '1')).status).toBe(1);
    expect(await json('show', '1')).toMatchObject({
      name: AWKWARD,
      state: 'failed',
      exitCode: 255,
    });
    expect(await ok('logs', '1')).toBe(AWKWARD);
    expect(readFileSync(path(`${AWKWARD}.out`), 'utf8')).toBe('in');
    const everything = [directory, server.home].flatMap((root) =>
      readdirSync(root, { recursive: true }),
    );
    expect(everything.filter((name) => name.endsWith('pwned'))).toEqual([]);
  });

  test('doctor passes a good site, and names the fault of each bad one', async () => {
    const { run } = userWith(
      near,
      { ...far, name: 'setup', setup: 'echo no such module >&2; false' },
      { ...far, name: 'share', shares: [{ here: '/data', there: '/no/such/mount' }] },
      { ...far, name: 'mount', shares: [{ here: '/not/mounted', there: '/' }] },
      { ...near, name: 'flag', flags: ['--no-such-flag'] },
    );
    const { status, stdout } = await run('doctor', '--grid', 'grid.json', '--json');
    expect([status, ...JSON.parse(stdout)]).toEqual([
      1,
      { site: 'near', ok: true, detail: expect.stringContaining('2 CPUs in 1 pool') },
      { site: 'setup', ok: false, detail: expect.stringContaining('no such module') },
      { site: 'share', ok: false, detail: expect.stringContaining('/no/such/mount') },
      { site: 'mount', ok: false, detail: expect.stringContaining('/not/mounted') },
      { site: 'flag', ok: false, detail: expect.stringContaining('--no-such-flag') },
    ]);
  });

  test('when one is stopped mid-run, its jobs finish at the other', async () => {
    const { serve, json, submit, ok, write, column } = userWith({ ...near, grace: '5s' }, far);
    await serve();
    await submit(UNTIL_GO, '--array', '1-4');
    await eventually(() => column('state')).toEqual(Array(4).fill('running'));
    await c1.stop();
    await eventually(async () => (await json('sites'))[0].state).toBe('down');
    write('go');
    await ok('wait', '--all');
    expect(await column('site')).toEqual(Array(4).fill('far'));
  });
});

describeWith(['sshd'], 'a plain machine', () => {
  async function machine(more = {}) {
    const server = await sshd();
    onTestFinished(() => server.close());
    return { server, ...userWith({ name: 'box', kind: 'ssh', ...server.reach, ...more }) };
  }

  test('that shares nothing runs a pipeline on carried files, and is left clean', async () => {
    const { server, run, ok, write, path } = await machine({
      shares: [],
      workdir: 'jobs',
      setup: 'export WHO=setup',
    });
    write('seed', 'seed\n');
    write(
      'jobs.yaml',
      `jobs:
  - { name: parts, array: 1-2, input: seed, output: "part-{task}", run: "(cat seed; echo $WHO) > part-$GRIDLARK_TASK" }
  - { name: whole, after: parts, output: whole, run: "cat part-* > whole; echo stray > stray" }`,
    );
    await ok('run', 'jobs.yaml', '--grid', 'grid.json');
    expect(lines(path('whole'))).toEqual(['seed', 'setup', 'seed', 'setup']);
    expect(existsSync(path('stray'))).toBe(false);
    const left = readdirSync(join(server.home, 'jobs'), { recursive: true, withFileTypes: true });
    expect(left.filter((entry) => entry.isFile()).map(({ name }) => name)).toEqual([]);
    write('bare.txt', 'true');
    expectRefusal(await run('run', 'bare.txt', '--grid', 'grid.json'), '--input and --output');
  });

  test('keeps its job through a dropped connection', async () => {
    const { server, serve, json, submit, ok, write, path } = await machine();
    await serve();
    await submit(`echo ran >> runs; ${UNTIL_GO}; echo done`);
    await eventually(() => lines(path('runs'))).toEqual(['ran']);
    await server.stop();
    await eventually(async () => (await json('sites'))[0].state).toBe('stale');
    write('go');
    await server.start();
    await ok('wait', '1');
    expect([await ok('logs', '1'), lines(path('runs'))]).toEqual(['done\n', ['ran']]);
  });

  test('that is out of reach holds up no cancel, and stops the job when it is back', async () => {
    const { server, serve, json, submit, run, path } = await machine();
    await serve();
    await submit(`echo ran >> runs; ${UNTIL_GO}`);
    await eventually(() => lines(path('runs'))).toEqual(['ran']);
    await server.stop();
    const stderr = expect.stringContaining('box is out of reach');
    expect(await run('cancel', '1')).toMatchObject({ status: 0, stderr });
    await server.start();
    await eventually(() => json('show', '1')).toMatchObject({ state: 'cancelled', exitCode: 143 });
  });

  test('with an unknown host key gets no work until "connect" has accepted it', async () => {
    const { server, serve, json, submit, startInTerminal } = await machine();
    server.trust(undefined);
    await serve();
    expect((await json('sites'))[0].problem).toContain('gridlark connect box');
    const terminal = startInTerminal(['connect', 'box']);
    await eventually(() => terminal.output.stdout).toContain('continue connecting');
    terminal.type('yes\n');
    await eventually(() => terminal.output.stdout).toContain('Connected to box');
    await eventually(async () => (await json('sites'))[0].state).toBe('up');
    await submit('true', '--wait');
  });
});

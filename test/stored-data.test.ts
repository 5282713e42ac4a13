/** What a release stored, every later one must open. Fixtures are only ever added. */
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { launchFor } from '../src/broker/attempts/launch.ts';
import { MIGRATIONS } from '../src/broker/store/migrations.ts';
import { Store } from '../src/broker/store/store.ts';
import { createPolicy } from '../src/create-policy.ts';
import { formatExperience } from '../src/formats/experience-file.ts';
import { SlurmSite } from '../src/sites/slurm/slurm-site.ts';
import { SshSite } from '../src/sites/ssh/ssh-site.ts';
import { FIXTURE_GRID } from './fixtures/grid.ts';
import { CAMPUS, campusReport } from './support/busy-cluster.ts';
import { expectRefusal, user } from './support/cli.ts';
import { fakeWorld } from './support/fake-world.ts';
import { fixture, fixturePath, fixtureText, unpack } from './support/fixtures.ts';
import { describeWith } from './support/needs.ts';
import { lines } from './support/processes.ts';
import { scratch } from './support/scratch.ts';
import { openSite } from './support/site-harness.ts';
import { slurmLab } from './support/slurm.ts';

test.for(MIGRATIONS.map((_, index) => index + 1))(
  'a database of format %d shows the same jobs, and its unfinished ones go on',
  async (format) => {
    const { nowMs, jobs, promises = {} } = fixture(`format-${format}.json`);
    const world = Object.assign(fakeWorld(), { nowMs });
    new Database(world.databasePath).exec(fixtureText(`format-${format}.sql`)).close();

    const service = world.boot({ grid: FIXTURE_GRID, create: () => createPolicy('auto') });
    expect(await Promise.all(world.store.jobs().map(({ id }) => service.job(id)))).toMatchObject(
      jobs,
    );
    expect(await service.promises()).toMatchObject(promises);
    expect(world.broker.members.list()).toMatchObject([{ name: 'ada', groups: ['physics'] }]);
    expect(service.sites().map(({ draining }) => draining)).toEqual([false, true]);

    for (const tag of world.recoveries) world.listener.onEnd(tag, { how: 'exited', exitCode: 0 });
    for (const { id, hold } of jobs)
      if (hold) await service.update(id, { changes: { hold: false } });
    world.advance(0);
    for (let index = 0; index < world.launches.length; index++) world.end(index);
    const queued = jobs.filter(({ state }) => state === 'queued');
    expect(queued.length).toBeGreaterThan(0);
    expect(world.launches.map(({ command }) => command)).toEqual(
      queued.map(({ command }) => command),
    );
    expect((await service.submit({ command: ['next'] })).id).toBe(
      `${parseInt(jobs.at(-1).id) + 1}`,
    );
  },
);

test('the waits that format 4 had learnt are kept, and the accounting is not read again', async () => {
  const { nowMs, waits } = fixture('format-4.json');
  const world = Object.assign(fakeWorld(), { nowMs, driverExtras: { readAccounting: vi.fn() } });
  new Database(world.databasePath).exec(fixtureText('format-4.sql')).close();
  const service = world.boot({ grid: { sites: [...FIXTURE_GRID.sites, CAMPUS] } });
  world.listener.onReport('campus', campusReport());
  world.advance(0);
  await world.broker.parts.fleet.historyLearnt();
  expect(service.sites().at(-1)).toMatchObject(waits);
  const quote = await service.quote({ site: 'campus', limitSeconds: 3600 });
  // Every job in its past had waited for half an hour, at a cluster as idle as this.
  const { usualSeconds } = quote.waits.find(({ pool }) => pool === 'main');
  expect(Math.abs(usualSeconds - 1800)).toBeLessThan(300);
  expect(world.driverExtras.readAccounting).not.toHaveBeenCalled();
});

/** Runs a launch as a site would, in a directory of its own. */
function outputOf({ command: [program, ...args], environment }) {
  const cwd = scratch();
  const env = { PATH: process.env.PATH, ...environment };
  return { cwd, stdout: execFileSync(program, args, { cwd, env, encoding: 'utf8' }) };
}

test("a script's array from format 4 is given its bounds, and an integer for each task", () => {
  const world = Object.assign(fakeWorld(), { nowMs: fixture('format-4.json').nowMs });
  const text =
    'echo $SLURM_JOB_ID $SLURM_ARRAY_TASK_ID of $SLURM_ARRAY_TASK_COUNT to $SLURM_ARRAY_TASK_MAX $SLURM_NTASKS';
  const database = new Database(world.databasePath).exec(fixtureText('format-4.sql'));
  database.prepare('UPDATE submissions SET script = ? WHERE id = 5').run(JSON.stringify({ text }));
  database.close();
  world.boot({ grid: FIXTURE_GRID });
  for (const tag of world.recoveries) world.listener.onEnd(tag, { how: 'exited', exitCode: 0 });
  world.advance(0);
  for (let index = 0; index < world.launches.length; index++) world.end(index);
  const tasks = world.launches.filter(({ arrayId }) => arrayId === '5');
  const said = tasks.map((launch) => outputOf(launch).stdout.split(/(?<=^\d{10}) /));
  expect(said.map(([, rest]) => rest)).toEqual(['1 of 2 to 2 1\n', '2 of 2 to 2 1\n']);
  expect(said[0][0]).not.toBe(said[1][0]);
});

test('a script that format 4 had sent keeps the name of its output file', () => {
  const world = Object.assign(fakeWorld(), { nowMs: fixture('format-4.json').nowMs });
  new Database(world.databasePath)
    .exec(fixtureText('format-4.sql'))
    .exec(
      `UPDATE submissions SET script = '{"text":"true"}', redirect = '{"stdout":"%j-%N.out"}' WHERE id = 4`,
    )
    .close();
  world.boot({ grid: FIXTURE_GRID });
  const { files } = launchFor(
    world.store.job('4.2'),
    { ...world.store.attempts.of('4.2')[0], directory: null },
    undefined,
    world.store,
    '/logs',
  );
  expect(files).toEqual({ inputs: [], outputs: ['4_2-node.out'] });
});

test('a script of format 5 runs again with its options, and its cluster keeps its rules', async () => {
  const { nowMs, scriptId } = fixture('format-5.json');
  const world = Object.assign(fakeWorld(), { nowMs });
  new Database(world.databasePath).exec(fixtureText('format-5.sql')).close();
  const service = world.boot({ grid: { sites: [...FIXTURE_GRID.sites, CAMPUS] } });
  const refused = service.quote({
    command: ['x'],
    script: { text: 'true', options: ['-p', 'none'] },
  });
  await expect(refused).rejects.toThrow('all, whole, gpu, paid');
  await service.retry([`${scriptId}.4`]);
  for (const tag of world.recoveries) world.listener.onEnd(tag, { how: 'exited', exitCode: 0 });
  world.advance(0);
  for (let index = 0; index < world.launches.length; index++) world.end(index);
  const { cwd } = outputOf(world.launches.find(({ arrayId }) => arrayId === scriptId));
  expect(readFileSync(join(cwd, 'fit-4.out'), 'utf8')).toBe('4 2 100 a\n');
});

test('a name that format 1 had given again does not keep the jobs of its first holder', async () => {
  const world = fakeWorld();
  new Database(world.databasePath)
    .exec(fixtureText('format-1.sql'))
    .exec(`UPDATE submissions SET member = 'ada' WHERE id = 1`)
    .exec('UPDATE members SET added_ms = added_ms + 1')
    .close();
  const service = world.boot({ grid: FIXTURE_GRID });
  const ada = world.broker.serviceFor(world.broker.members.withId('ada'));
  expect((await ada.jobs()).map(({ id }) => id)).toEqual(['7.1', '7.2']);
  expect((await service.job('1')).state).toBe('completed');
});

test.for([
  ['series-1', '', ['following', 'running']],
  ['format-1', '', ['running']],
  ['format-1', `UPDATE jobs SET pending = 'Priority' WHERE state = 'running'`, ['pending']],
])('the running jobs of %s get their phases, after "%s"', ([name, change, phases]) => {
  const path = join(scratch(), 'gridlark.db');
  new Database(path)
    .exec(fixtureText(`${name}.sql`))
    .exec(change)
    .close();
  const store = new Store(path);
  onTestFinished(() => store.close());
  const jobs = store.jobs();
  expect([...new Set(jobs.flatMap(({ phase }) => phase ?? []))].sort()).toEqual(phases);
  expect(jobs.filter(({ phase }) => phase)).toEqual(store.jobs({ state: 'running' }));
});

test.for([
  ['auto', 1],
  ['auto', 2],
  ['sla-learn', 1],
  ['sla-learn', 2],
])('experience from %s of version %i is imported, and restored', async ([policy, version]) => {
  const { ok } = user();
  const name = `experience-${version}-${policy}.json`;
  const { state } = fixture(name);
  await ok('experience', 'import', fixturePath(name));
  expect(JSON.parse(await ok('experience', 'export', '--policy', policy)).state).toEqual(state);

  const instance = createPolicy(policy);
  instance.restore(state);
  const promiserOf = (saved) => saved.promiser ?? saved.promises;
  const { predictor, runs = [] } = promiserOf(state);
  expect(instance.save().version).toBe(2);
  expect(promiserOf(instance.save())).toMatchObject({ predictor, runs });
  expect(runs.length > 0).toBe(version === 2);
});

/** By default, one that was killed after `early`. Then `good` and `bad` ended, which only the spool records. */
function killedRun(name = 'run-1', file = 'jobs.yaml') {
  const me = user();
  unpack(fixture(`${name}.json`, me.directory), me.directory);
  new Database(me.path('out/gridlark.db')).exec(fixtureText(`${name}.sql`, me.directory)).close();
  return { ...me, resume: () => me.run('run', file, '--out', 'out', '--resume') };
}

test('a run that was killed resumes, and repeats nothing that completed', async () => {
  const { resume, write, path } = killedRun();
  write('mended');
  expect(await resume()).toMatchObject({ status: 0 });
  expect(lines(path('ran')).sort()).toEqual(['bad', 'late']);
  const store = new Store(path('out/gridlark.db'));
  onTestFinished(() => store.close());
  expect(store.attempts.of('3').map(({ exitCode }) => exitCode)).toEqual([3, 0]);
});

test('so does one that was killed during a series, in which line 14 then failed', async () => {
  const { resume, path } = killedRun('series-1', 'jobs.txt');
  expect(await resume()).toMatchObject({ status: 1 });
  expect(lines(path('ran')).map(Number).sort()).toEqual(
    Array.from({ length: 26 }, (_, index) => 14 + index),
  );
});

/** The work directory of a broker that was killed. Its sites' scripts run here, with no ssh between. */
function abandonedSite(Site, name, env) {
  const directory = scratch();
  const { probe, ...rest } = fixture('remote-1.json', directory);
  unpack(rest.files, directory);
  const spec = { name, pools: [], reach: { directory, workdir: 'jobs', env } };
  const create = (options, listener) =>
    new Site(spec, { ...options, probePath: join(directory, probe) }, listener);
  return { ...rest, ...openSite(create, directory) };
}

test("a remote attempt's directory gives its end, its logs and its outputs", async () => {
  const { tags, recover, ended, read } = abandonedSite(SshSite, 'box');
  recover(tags.exited, { files: { inputs: [], outputs: ['result'] } });
  recover(tags.limit);
  expect(await ended(tags.exited)).toMatchObject({ how: 'exited', exitCode: 3 });
  expect(await ended(tags.limit)).toMatchObject({ how: 'limit', exitCode: 143 });
  const files = [`${tags.exited}.out`, `${tags.exited}.err`, 'result'];
  expect(files.map(read)).toEqual(['said\n', 'warned\n', '42\n']);
});

describeWith(['slurm'], 'a job that waits in Slurm through an upgrade', () => {
  test('is found, and runs by the scripts that it was sent with', async () => {
    const { clusters, close } = await slurmLab();
    onTestFinished(close);
    const [{ env, run }] = clusters;
    const { tags, slurmJobName, files, recover, heard, ended, read, path } = abandonedSite(
      SlurmSite,
      'campus',
      env,
    );
    const batch = path(Object.keys(files).find((name) => name.endsWith('/batch')));
    const flags = ['--parsable', '--hold', '--output=/dev/null', `--job-name=${slurmJobName}`];
    const id = await run('sbatch', ...flags, batch, path('jobs'));
    recover(tags.waiting);
    await expect.poll(() => heard.pending.get(tags.waiting)).toBe('JobHeldUser');
    await run('scontrol', 'release', id);
    expect(await ended(tags.waiting)).toMatchObject({ how: 'exited', exitCode: 4 });
    expect(read(`${tags.waiting}.out`)).toBe('waited\n');
  });
});

describe('what a later release stored is refused, untouched', { tags: 'slow' }, () => {
  test("a run's database", async () => {
    const { resume, path } = killedRun();
    new Database(path('out/gridlark.db')).exec('PRAGMA user_version = 1000').close();
    const stored = () =>
      ['out/gridlark.db', 'out/run.json'].map((name) => readFileSync(path(name)));
    const before = stored();
    expectRefusal(await resume(), 'upgrade Gridlark');
    expect(stored()).toEqual(before);
  });

  test('a file of experience', async () => {
    const { run, write } = user();
    write('later.json', JSON.stringify({ ...fixture('experience-1-auto.json'), version: 2 }));
    expectRefusal(await run('experience', 'import', 'later.json'), 'upgrade Gridlark');
    expectRefusal(await run('experience', 'export'), 'holds no experience');
  });

  test.for(['auto', 'sla-learn'])('the saved state of %s', async (policy) => {
    const { run, write, home } = user();
    const state = { ...fixture(`experience-1-${policy}.json`).state, version: 1000 };
    write('later.json', formatExperience({ policy, state }));
    expectRefusal(await run('experience', 'import', 'later.json'), 'upgrade Gridlark');

    mkdirSync(home);
    const store = new Store(join(home, 'gridlark.db'));
    onTestFinished(() => store.close());
    store.savePolicyState(policy, state);
    expectRefusal(await run('serve', '--policy', policy), 'upgrade Gridlark');
    expectRefusal(await run('experience', 'show', '--policy', policy), 'upgrade Gridlark');
    expect(store.policyState(policy)).toEqual(state);
  });
});

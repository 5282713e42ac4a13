/** The built broker learns the waits of a real Slurm. */
import { mkdirSync, readdirSync, readFileSync, lstatSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { asSacctDump, pastJobs, STRANGER } from './support/busy-cluster.ts';
import { expectRefusal, user } from './support/cli.ts';
import { describeWith, findProgram } from './support/needs.ts';
import { lines } from './support/processes.ts';
import { slurmLab } from './support/slurm.ts';

/** Only root can act as another user. */
const asRoot = test.runIf(process.getuid() === 0);
const NOBODY = '65534';
const eventually = (read) => expect.poll(read, { timeout: 60_000 });

/** `scripts` stand in for commands, and have the real one in `$real`. */
function userAt(cluster, scripts = {}, keys = {}) {
  const me = user();
  mkdirSync(me.path('bin'));
  for (const [name, script] of Object.entries(scripts))
    writeFileSync(me.path('bin', name), `#!/bin/sh\nreal=${findProgram(name)}\n${script}`, {
      mode: 0o755,
    });
  const env = { ...cluster?.env, PATH: `${me.path('bin')}:${process.env.PATH}` };
  const site = { name: 'campus', kind: 'slurm', reportEvery: 0.3, workdir: 'work', env, ...keys };
  me.write('grid.json', JSON.stringify({ sites: [site] }));
  return {
    ...me,
    serve: () => me.serve('--grid', 'grid.json', '--log-level', 'debug'),
    doctor: () => me.run('doctor', '--grid', 'grid.json'),
    waits: async () => (await me.ok('sites')).split('\n').at(-2),
  };
}

const allUnder = (directory) =>
  readdirSync(directory, { recursive: true })
    .map((name) => join(directory, name))
    .filter((path) => lstatSync(path).isFile())
    .map((path) => readFileSync(path, 'latin1'))
    .join('\n');

/** As a whole word, and not as some digits of a number. */
const mention = (...words) => new RegExp(`(?<![\\w.])(${words.join('|')})(?![\\w.])`);

const strangersJob = (cluster, ...flags) =>
  cluster.run(
    'sbatch',
    `--uid=${NOBODY}`,
    `--gid=${NOBODY}`,
    '-D/',
    '-o/dev/null',
    '-Jtheirs',
    ...flags,
  );

test('a history file that cannot be read stops serve, and fails doctor', async () => {
  const { run, doctor, path } = userAt(undefined, {}, { history: 'past.txt' });
  const message = `the history of campus: ${path('past.txt')}: no such file`;
  expectRefusal(await run('serve', '--grid', 'grid.json'), message);
  expect(await doctor()).toMatchObject({ status: 1, stdout: expect.stringContaining(message) });
});

describeWith(['slurm'], 'a cluster', () => {
  let lab, cluster;
  beforeAll(async () => ([cluster] = (lab = await slurmLab()).clusters));
  afterAll(() => lab?.close());

  asRoot(
    "with no accounting is learnt from others' jobs, through a kill, and names nobody",
    async () => {
      const { serve, waits, doctor, home } = userAt(cluster);
      const first = await serve();
      expect(await waits()).toBe(
        'campus: waits: guessing, from 0 jobs (the cluster keeps no accounting)',
      );
      await strangersJob(cluster, '--array=1-3', '-c8', '--wrap=true');
      await eventually(waits).toContain('from 3 jobs');
      const saved = async () => Number(/from (\d+) job/.exec((await doctor()).stdout)[1]);
      await eventually(saved).toBeGreaterThanOrEqual(3);
      const { stderr } = await first.kill();

      const second = await serve();
      expect(Number(/from (\d+) job/.exec(await waits())[1])).toBeGreaterThanOrEqual(3);
      const written = allUnder(home) + stderr + second.output.stderr;
      expect(written).toContain('"waitsByKind"');
      expect(written).not.toMatch(mention(NOBODY, 'nobody', 'theirs'));
    },
  );

  test('with a history file forecasts by it', async () => {
    const { serve, waits, doctor, write, json, home } = userAt(
      cluster,
      {},
      { history: 'past.txt' },
    );
    write('past.txt', asSacctDump(pastJobs(300, Date.now())));
    expect((await doctor()).stdout).toContain('once the broker has read it, its history is from');
    const broker = await serve();
    await eventually(waits).toMatch(/learnt from 300 jobs \(its history is from .*past.txt\)/);
    const { expectedStartAt } = await json('quote', '--time', '1h');
    expect(Date.parse(expectedStartAt) - Date.now()).toBeGreaterThan(60_000);
    expect((await doctor()).stdout).toContain('learnt from 300 jobs');
    expect(allUnder(home) + broker.output.stderr).not.toContain(STRANGER);
  });
});

describeWith(['slurm', 'accounting'], 'a cluster with accounting', () => {
  let lab;
  beforeAll(async () => (lab = await slurmLab(1, { accounting: true })), 120_000);
  afterAll(() => lab?.close());

  asRoot('is asked for it once, and a slow answer holds up no job', async () => {
    const [cluster] = lab.clusters;
    await strangersJob(cluster, '--array=1-16', '--wrap=true');
    await eventually(() => cluster.run('sacct', '-aXnP', '-oState')).toMatch(
      /^(COMPLETED\s*){16}$/,
    );
    const { serve, waits, submit, write, path, home } = userAt(cluster, {
      // As it would be once the controller had forgotten them.
      squeue: `$real "$@" | sed '/|${NOBODY}|/d'`,
      sacct: 'echo "$*" >> asked; until [ -e go ]; do sleep 0.1; done; exec $real "$@"',
    });
    const first = await serve();
    await submit('true', '--wait');
    expect(await waits()).toContain('its accounting is being read');
    write('go');
    const learnt = /from 1[678] jobs \(its history is from its accounting/;
    await eventually(waits).toMatch(learnt);
    const { stderr } = await first.kill();
    const asked = lines(path('asked'));
    expect(asked.join()).not.toMatch(/[=,](User|JobName)/);

    await serve();
    await submit('true', '--wait');
    expect(await waits()).toMatch(learnt);
    expect(lines(path('asked'))).toEqual(asked);
    expect(allUnder(home) + stderr).not.toMatch(mention(NOBODY, 'nobody', 'theirs'));
  });
});

describeWith(['slurm'], 'a cluster with PrivateData', () => {
  let lab;
  beforeAll(async () => (lab = await slurmLab(1, { conf: 'PrivateData=jobs' })));
  afterAll(() => lab?.close());

  asRoot(
    'shows an ordinary account its load and no jobs, so the broker says that it guesses',
    async () => {
      const [cluster] = lab.clusters;
      const asOrdinary = 'exec setpriv --reuid=1 --regid=1 --clear-groups $real "$@"';
      const { serve, waits, json } = userAt(cluster, { id: asOrdinary, squeue: asOrdinary });
      await serve();
      await strangersJob(cluster, '-c8', '--wrap=sleep 300');
      await eventually(async () => (await json('sites'))[0].load).toBe(1);
      expect(await waits()).toBe(
        "campus: waits: guessing, from 0 jobs (PrivateData hides other users' jobs)",
      );
      const { expectedStartAt } = await json('quote', '--time', '1h');
      expect(Date.parse(expectedStartAt) - Date.now()).toBeGreaterThan(60_000);
    },
  );
});

describeWith(['slurm'], 'a cluster with idle CPUs', () => {
  let lab;
  beforeAll(async () => (lab = await slurmLab(1, { gpu: true })));
  afterAll(() => lab?.close());

  test.for(['--gres=gpu:1', '--gpus=1'])(
    'makes a GPU job wait while one with %s runs',
    async (flag) => {
      const [cluster] = lab.clusters;
      const { serve, json } = userAt(cluster);
      await serve();
      const usual = async (...flags) =>
        (await json('quote', '--time', '1h', ...flags)).waits[0].usualSeconds;
      await eventually(() => usual('--gpus', '1')).toBeLessThan(10);
      const id = await cluster.run(
        'sbatch',
        '--parsable',
        '-o/dev/null',
        '-t60',
        flag,
        '--wrap=sleep 300',
      );
      await eventually(() => usual('--gpus', '1')).toBeGreaterThan(300);
      expect(await usual()).toBeLessThan(10);
      await cluster.run('scancel', id);
    },
  );
});

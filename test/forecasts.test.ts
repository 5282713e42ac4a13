// @module-tag slow
import { afterAll, beforeAll, expect, test } from 'vitest';
import { user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';
import { partner } from './support/partner.ts';
import { slurmLab } from './support/slurm.ts';
import { sshd } from './support/sshd.ts';

const ONE_CPU = [{ name: 'main', cpus: 1 }];

/**
 * Queues two long jobs with deadlines and three short ones without, behind a running job, and compares their
 * forecasts with what happens. The order must be exact. The times need only be near, since a site's launches vary.
 */
async function expectForecastsToHold(site, { seconds, policy = 'auto' }) {
  const { write, serve, json, ok, run } = user();
  write('grid.json', JSON.stringify({ sites: [{ name: 'only', ...site }] }));
  await serve('--grid', 'grid.json', '--policy', policy);
  await expect.poll(async () => (await json('sites'))[0].pools.length).toBe(1);
  const job = (name, length, rest = '') =>
    `  - { name: ${name}, run: 'sleep ${length} # ${name}', time: ${length + 0.3}s${rest} }`;
  const long = ['long1', 'long2'].map((name) => job(name, 2 * seconds, ', deadline: 1h'));
  const short = ['short1', 'short2', 'short3'].map((name) => job(name, seconds));
  await ok('submit', '--time', `${seconds + 0.3}s`, '--', 'sleep', `${seconds}`);
  write('jobs.yaml', ['jobs:', ...long, ...short].join('\n'));
  const ended = run('run', 'jobs.yaml');
  let forecast;
  await expect.poll(async () => (forecast = await json('jobs')).length).toBe(6);
  await ended;

  const real = await json('jobs');
  const waited = forecast.filter(({ expectedStartAt }) => expectedStartAt);
  const inOrder = (jobs, field) =>
    jobs.toSorted((a, b) => Date.parse(a[field]) - Date.parse(b[field])).map(({ name }) => name);
  const started = waited.map(({ id }) => real.find((each) => each.id === id));
  expect(waited.length).toBeGreaterThanOrEqual(4);
  expect(inOrder(started, 'startedAt')).toEqual(inOrder(waited, 'expectedStartAt'));
  for (const [index, { expectedStartAt, submittedAt }] of waited.entries()) {
    const errorMs = Date.parse(started[index].startedAt) - Date.parse(expectedStartAt);
    const waitMs = Date.parse(expectedStartAt) - Date.parse(submittedAt);
    expect(Math.abs(errorMs)).toBeLessThan(1000 * seconds + waitMs / 3);
  }
}

test.each(['auto', 'edf'])('jobs start as forecast on this machine, under %s', (policy) =>
  expectForecastsToHold({ pools: ONE_CPU }, { seconds: 3, policy }),
);

test('jobs start as forecast at a partner', { timeout: 120_000 }, async () => {
  const far = await partner({ sites: [{ name: 'lab', allow: ['sender'], pools: ONE_CPU }] });
  await expectForecastsToHold({ kind: 'peer', reportEvery: '1s', ...far.reach }, { seconds: 6 });
});

describeWith(['sshd'], 'over SSH', () => {
  let server;
  beforeAll(async () => (server = await sshd()));
  afterAll(() => server?.close());

  test('jobs start as forecast', { timeout: 120_000 }, () =>
    expectForecastsToHold(
      { kind: 'ssh', reportEvery: '1s', pools: ONE_CPU, ...server.reach },
      { seconds: 6 },
    ),
  );
});

describeWith(['slurm'], 'at a Slurm cluster', () => {
  let lab;
  beforeAll(async () => (lab = await slurmLab(1, { cpus: 1 })), 120_000);
  afterAll(() => lab?.close(), 60_000);

  test('jobs start as forecast', { timeout: 150_000 }, () =>
    expectForecastsToHold(
      { kind: 'slurm', reportEvery: '1s', env: lab.clusters[0].env, workdir: 'work' },
      { seconds: 6 },
    ),
  );
});

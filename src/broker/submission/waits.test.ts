/** The waits that a quote lists. */
import { expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { Random } from '../../methods/random.ts';
import { HOUR_MS, MINUTE_MS } from '../../model/units.ts';

const command = ['true'];
const pools = [{ name: 'all', cpus: 64 }];

/** `busy` has no idle CPU, and `idle`, which is not open to members, has nothing else. */
function booted() {
  const world = fakeWorld();
  const sites = [
    { name: 'own', pools, allow: ['ada'] },
    { name: 'busy', kind: 'slurm', pools, allow: ['ada'] },
    { name: 'idle', kind: 'slurm', pools },
  ];
  const broker = world.boot({ grid: { sites } });
  const report = (site, idleCpus, jobs = []) =>
    world.listener.onReport(site, {
      load: 0,
      seesProbe: true,
      queues: { all: { idleCpus, jobs } },
    });
  report('busy', 0);
  report('idle', 64);
  world.advance(0);
  return { world, broker, report };
}

test('each cluster is listed, shortest wait first, even if the job is refused', async () => {
  const { world, broker } = booted();
  const deadline = new Date(world.nowMs + MINUTE_MS).toISOString();
  const { refusal, waits } = await broker.quote({ limitSeconds: 7200, deadline });
  expect(refusal).toContain('deadline');
  expect(waits).toMatchObject([
    { site: 'idle', pool: 'all', guessing: true, jobsLearnt: 0 },
    { site: 'busy', pool: 'all', guessing: true, jobsLearnt: 0 },
  ]);
  for (const wait of waits) expect(wait.boundSeconds).toBeGreaterThan(wait.usualSeconds);
});

test('only the pools that the caller and the job may use are listed', async () => {
  const { world, broker } = booted();
  const { token } = await world.broker.members.add({ name: 'ada', groups: [] });
  const ada = world.broker.serviceFor(world.broker.members.identify(token));
  expect((await ada.quote({})).waits).toMatchObject([{ site: 'busy' }]);
  expect((await broker.quote({ site: 'idle' })).waits).toMatchObject([{ site: 'idle' }]);
  expect((await broker.quote({ site: 'own' })).waits).toEqual([]);
});

test("an array has its first task's waits, and a submission has none", async () => {
  const { broker } = booted();
  const { waits } = await broker.quote({ command, cpus: 4 });
  expect(waits).toHaveLength(2);
  expect((await broker.quote({ command, cpus: 4, array: '1-5000' })).waits).toEqual(waits);
  expect((await broker.submit({ command })).answer).not.toHaveProperty('waits');
});

test(
  'where short jobs have started far sooner, a shorter limit is advised',
  { tags: 'slow' },
  async () => {
    const { world, broker, report } = booted();
    const random = new Random(1);
    let jobs = [];
    for (let minute = 0; minute < 800; minute++) {
      const { nowMs } = world;
      const [limitMs, waitMs] = random.below(2) ? [HOUR_MS, MINUTE_MS] : [12 * HOUR_MS, HOUR_MS];
      const job = { id: `${minute}`, user: `u${minute % 7}`, cpus: 1, limitMs, submitMs: nowMs };
      jobs = [...jobs.filter(({ dueMs }) => dueMs >= nowMs), { job, dueMs: nowMs + waitMs }];
      const listed = jobs.map(({ job, dueMs }) =>
        dueMs > nowMs ? job : { ...job, startMs: dueMs },
      );
      report('busy', 0, listed);
      world.advance(MINUTE_MS);
    }
    const [wait] = (await broker.quote({ site: 'busy', limitSeconds: 12 * 3600 })).waits;
    expect(wait.guessing).toBe(false);
    expect(wait.usualSeconds).toBeGreaterThan(1200);
    const [{ changes, usualSeconds }] = wait.sooner;
    expect(usualSeconds).toBeLessThan(wait.usualSeconds / 2);
    expect(changes.limitSeconds).toBeLessThan(12 * 3600);
    const [advised] = (await broker.quote({ site: 'busy', ...changes })).waits;
    expect(advised.usualSeconds).toBe(usualSeconds);
  },
);

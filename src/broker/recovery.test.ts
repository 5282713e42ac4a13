import { describe, expect, test } from 'vitest';
import { fakeWorld } from '../../test/support/fake-world.ts';
import { MAX_REQUEUES } from '../model/recovery.ts';

const command = ['true'];
const LOST = { how: 'lost', detail: 'the node failed' };
const FAILED = { how: 'exited', exitCode: 2 };
const GRACE_SECONDS = 60;

const machine = (name, more = {}) => ({
  name,
  kind: 'ssh',
  pools: [{ name: 'all', cpus: 1 }],
  reach: { graceMs: GRACE_SECONDS * 1000 },
  ...more,
});

/** A broker over remote sites that have each reported once. */
function remoteWorld(...sites) {
  const world = fakeWorld();
  const report = (site, more = {}) => {
    world.listener.onReport(site, { load: 0.25, seesProbe: true, ...more });
    world.advance(0);
  };
  const boot = () => world.boot({ grid: { sites } });
  const desk = boot();
  for (const { name, kind } of sites) if (kind === 'ssh') report(name);
  /** Lets time pass, with only the named sites reporting. */
  const pass = (seconds, ...heard) => {
    for (let second = 0; second < seconds; second++) {
      world.advance(1000);
      for (const site of heard) report(site);
    }
    world.advance(0);
  };
  const places = () => world.launches.map(({ site }) => site);
  return { world, desk, boot, report, pass, places };
}

describe('a site that falls silent', () => {
  test('gets no work, keeps its jobs for the grace, and shows the age of its report', async () => {
    const { world, desk, pass, places, report } = remoteWorld(
      machine('a', { pools: [{ name: 'all', cpus: 2 }] }),
    );
    const reportedAt = new Date(world.nowMs).toISOString();
    await desk.submit({ command });
    pass(GRACE_SECONDS - 1);
    await desk.submit({ command });
    expect(desk.sites()).toMatchObject([{ state: 'stale', load: 0.25, reportedAt }]);
    expect([(await desk.job('1')).state, (await desk.job('2')).state]).toEqual([
      'running',
      'queued',
    ]);
    report('a');
    expect(places()).toEqual(['a', 'a']);
    expect(world.abandoned).toEqual([]);
  });

  test('loses its jobs to another site, and its late result is discarded even after a restart', async () => {
    const { world, desk, boot, pass, places } = remoteWorld(machine('a'), machine('b'));
    await desk.submit({ command });
    pass(GRACE_SECONDS + 1, 'b');
    const { tag } = world.launches[0];
    expect([places(), world.abandoned]).toEqual([['a', 'b'], [tag]]);

    const restarted = boot();
    expect(world.abandoned).toEqual([tag, tag]);
    world.end(0, FAILED);
    expect((await restarted.job('1')).state).toBe('running');
    world.end(1);
    expect(await restarted.job('1')).toMatchObject({
      state: 'completed',
      attempts: [
        { site: 'a', outcome: 'lost', exitCode: null, reason: 'the site a was silent for 1m' },
        { site: 'b', outcome: 'completed' },
      ],
    });
    await world.broker.tidyUp();
    boot();
    expect([world.abandoned.length, world.forgotten.length]).toEqual([2, 2]);
  });

  test('does not have a job repeated that forbids it, or that was cancelled', async () => {
    const { desk, pass, places } = remoteWorld(
      machine('a', { pools: [{ name: 'all', cpus: 2 }] }),
      machine('b'),
    );
    await desk.submit({ command, requeue: false, cpus: 1 });
    await desk.cancel([(await desk.submit({ command, site: 'a' })).id]);
    pass(GRACE_SECONDS + 1, 'b');
    expect([(await desk.job('1')).state, (await desk.job('2')).state]).toEqual([
      'lost',
      'cancelled',
    ]);
    expect(places()).toEqual(['a', 'a']);
  });

  test("is not blamed for the broker's own sleep", async () => {
    const { world, desk } = remoteWorld(machine('a'));
    await desk.submit({ command });
    world.advance(8 * 3_600_000);
    world.listener.onTrouble('a', 'the network is unreachable');
    world.advance(1000);
    expect((await desk.job('1')).state).toBe('running');
    expect(desk.sites()).toMatchObject([{ state: 'stale', problem: 'the network is unreachable' }]);
  });
});

test('what a killed broker left at a site is removed by the next', async () => {
  const { world, desk, boot } = remoteWorld(machine('a'));
  await desk.submit({ command });
  world.end(0);
  boot();
  expect(world.forgotten).toEqual(Array(2).fill(world.launches[0].tag));
});

test('a stalled job moves to another site, and one with no limit is left alone', async () => {
  const { world, desk, report, places } = remoteWorld(machine('a'), machine('b'), machine('c'));
  const reportRunning = (seconds) => {
    for (const { site, tag } of world.launches)
      report(site, { runTimesMs: new Map([[tag, seconds * 1000]]) });
  };
  await desk.submit({ command, limitSeconds: 600 });
  await desk.submit({ command });
  reportRunning(900);
  expect(places()).toEqual(['a', 'b']);
  report('a', { runTimesMs: new Map([[world.launches[0].tag, 901_000]]) });
  report('b', { runTimesMs: new Map([[world.launches[1].tag, 1e9]]) });
  expect(places()).toEqual(['a', 'b', 'c']);
  expect((await desk.job('1')).attempts[0].reason).toContain('stalled');
});

test('faults are repeated a bounded number of times, and failures only on request', async () => {
  const world = fakeWorld();
  const desk = world.boot();
  const attemptsOf = async (request, report) => {
    const { id } = await desk.submit({ command, ...request });
    while ((await desk.job(id)).state === 'running') world.end(world.launches.length - 1, report);
    return [(await desk.job(id)).state, (await desk.job(id)).attempt];
  };
  expect(await attemptsOf({}, LOST)).toEqual(['lost', 1 + MAX_REQUEUES]);
  expect(await attemptsOf({}, FAILED)).toEqual(['failed', 1]);
  expect(await attemptsOf({ retries: 2 }, FAILED)).toEqual(['failed', 3]);
  expect(await attemptsOf({ retries: 2, limitSeconds: 1 }, { how: 'limit' })).toEqual([
    'timeout',
    1,
  ]);
});

test('a dependant waits while its predecessor is retried', async () => {
  const world = fakeWorld();
  const desk = world.boot();
  await desk.submit({ command, after: [(await desk.submit({ command, retries: 1 })).id] });
  world.end(0, FAILED);
  world.end(1);
  expect((await desk.job('2')).state).toBe('running');
});

test('a drained site stays drained over a restart, and its jobs finish', async () => {
  const world = fakeWorld();
  const first = world.boot();
  const [{ name }] = first.sites();
  await first.submit({ command, array: '1-2' });
  first.setDrained(name, true);
  const desk = world.boot();
  world.end(0);
  expect([(await desk.job('1.1')).state, (await desk.job('1.2')).state]).toEqual([
    'completed',
    'queued',
  ]);
  desk.setDrained(name, false);
  expect((await desk.job('1.2')).state).toBe('running');
});

describe('a cluster', () => {
  const campus = { name: 'campus', kind: 'slurm', pools: [] };
  const idle = {
    pools: [{ name: 'main', cpus: 8 }],
    queues: { main: { idleCpus: 8, waitsMs: [] } },
  };

  test('is remembered, so that its jobs wait while it is out of reach at a restart', async () => {
    const { world, desk, boot, report, places } = remoteWorld(campus);
    world.listener.onTrouble('campus', 'no route to host');
    await expect(desk.submit({ command })).rejects.toThrow(
      'campus has not told its pools (no route to host)',
    );
    report('campus', idle);
    const restarted = boot();
    expect((await restarted.submit({ command })).state).toBe('queued');
    expect(places()).toEqual([]);
    report('campus', idle);
    expect(places()).toEqual(['campus']);
  });

  test('that has purged the records of a begun job has lost it', async () => {
    const { world, desk, report } = remoteWorld(campus);
    report('campus', idle);
    await desk.submit({ command, requeue: false });
    world.listener.onBegin(world.launches[0].tag, world.nowMs);
    world.end(0, { how: 'unstarted' });
    expect((await desk.job('1')).state).toBe('lost');
  });

  test('holds a job as queued until it begins, and charges only the run', async () => {
    const { world, desk, report } = remoteWorld({ ...campus, price: 1 });
    report('campus', idle);
    await desk.submit({ command });
    const { tag } = world.launches[0];
    world.listener.onPending(tag, 'Resources');
    world.advance(0);
    expect(await desk.jobs({ state: 'queued' })).toMatchObject([
      { state: 'queued', reason: 'in the queue at campus: Resources', startedAt: null },
    ]);
    const startedMs = world.nowMs + 3_600_000;
    world.nowMs = startedMs;
    world.listener.onBegin(tag, startedMs);
    world.advance(0);
    expect(await desk.job('1')).toMatchObject({ state: 'running', reason: null });
    world.nowMs += 1_800_000;
    world.end(0, { how: 'exited', exitCode: 0, startedMs, endedMs: world.nowMs });
    expect(await desk.job('1')).toMatchObject({ state: 'completed', cost: 0.5 });
  });

  test('names the pools that take no jobs', () => {
    const { desk, report } = remoteWorld(campus);
    report('campus', { ...idle, queues: {} });
    expect(desk.sites()).toMatchObject([
      { state: 'up', problem: expect.stringMatching(/down.*main/) },
    ]);
    report('campus', idle);
    expect(desk.sites()[0].problem).toBeNull();
  });

  test('gives no run time to a job that is cancelled while it waits there', async () => {
    const { world, desk, report } = remoteWorld(campus);
    report('campus', idle);
    await desk.submit({ command });
    world.nowMs += 3_600_000;
    await desk.cancel(['1']);
    world.end(0, { how: 'unstarted' });
    const { state, startedAt, finishedAt } = await desk.job('1');
    expect([state, startedAt]).toEqual(['cancelled', finishedAt]);
  });
});

test('a job at a site that has left the grid is lost, and not run beside itself', async () => {
  const { world, desk } = remoteWorld(machine('a'));
  await desk.submit({ command });
  const restarted = world.boot();
  world.advance(0);
  expect(await restarted.job('1')).toMatchObject({
    state: 'lost',
    reason: 'the site a left the grid',
  });
});

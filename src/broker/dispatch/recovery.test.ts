import { describe, expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';
import { MAX_REQUEUES } from '../../model/recovery.ts';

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
  const service = boot();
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
  return { world, service, boot, report, pass, places };
}

describe('a site that falls silent', () => {
  test('gets no work, keeps its jobs for the grace, and shows the age of its report', async () => {
    const { world, service, pass, places, report } = remoteWorld(
      machine('a', { pools: [{ name: 'all', cpus: 2 }] }),
    );
    const reportedAt = new Date(world.nowMs).toISOString();
    await service.submit({ command });
    pass(GRACE_SECONDS - 1);
    await service.submit({ command });
    expect(service.sites()).toMatchObject([{ state: 'stale', load: 0.25, reportedAt }]);
    expect([(await service.job('1')).state, (await service.job('2')).state]).toEqual([
      'running',
      'queued',
    ]);
    report('a');
    expect(places()).toEqual(['a', 'a']);
    expect(world.abandoned).toEqual([]);
  });

  test('loses its jobs to another site, and its late result is discarded even after a restart', async () => {
    const { world, service, boot, pass, places } = remoteWorld(machine('a'), machine('b'));
    await service.submit({ command });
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
    const { service, pass, places } = remoteWorld(
      machine('a', { pools: [{ name: 'all', cpus: 2 }] }),
      machine('b'),
    );
    await service.submit({ command, requeue: false, cpus: 1 });
    await service.cancel([(await service.submit({ command, site: 'a' })).id]);
    pass(GRACE_SECONDS + 1, 'b');
    expect([(await service.job('1')).state, (await service.job('2')).state]).toEqual([
      'lost',
      'cancelled',
    ]);
    expect(places()).toEqual(['a', 'a']);
  });

  test('keeps a job that could run nowhere else, and its result counts', async () => {
    const { world, service, pass, places } = remoteWorld(machine('a'), machine('b'));
    await service.submit({ command });
    pass(3 * GRACE_SECONDS);
    expect(service.sites().map(({ state }) => state)).toEqual(['down', 'down']);
    world.end(0);
    expect([(await service.job('1')).state, places()]).toEqual(['completed', ['a']]);
  });

  test("is not blamed for the broker's own sleep", async () => {
    const { world, service } = remoteWorld(machine('a'));
    await service.submit({ command });
    world.advance(8 * 3_600_000);
    world.listener.onTrouble('a', 'the network is unreachable');
    world.advance(1000);
    expect((await service.job('1')).state).toBe('running');
    expect(service.sites()).toMatchObject([
      { state: 'stale', problem: 'the network is unreachable' },
    ]);
  });
});

test('what a killed broker left at a site is removed by the next', async () => {
  const { world, service, boot } = remoteWorld(machine('a'));
  await service.submit({ command });
  world.end(0);
  boot();
  expect(world.forgotten).toEqual(Array(2).fill(world.launches[0].tag));
});

test('a stalled job moves to another site, and one with no limit is left alone', async () => {
  const { world, service, report, places } = remoteWorld(machine('a'), machine('b'), machine('c'));
  const reportRunning = (seconds) => {
    for (const { site, tag } of world.launches)
      report(site, { runTimesMs: new Map([[tag, seconds * 1000]]) });
  };
  await service.submit({ command, limitSeconds: 600 });
  await service.submit({ command });
  reportRunning(900);
  expect(places()).toEqual(['a', 'b']);
  report('a', { runTimesMs: new Map([[world.launches[0].tag, 901_000]]) });
  report('b', { runTimesMs: new Map([[world.launches[1].tag, 1e9]]) });
  expect(places()).toEqual(['a', 'b', 'c']);
  expect((await service.job('1')).attempts[0].reason).toContain('stalled');
});

test('a job has not stalled during the grace that it asked for', async () => {
  const { world, service, report, places } = remoteWorld(machine('a'), machine('b'));
  await service.submit({ command, limitSeconds: 600, graceSeconds: 3600 });
  const reportRunning = (seconds) =>
    report('a', { runTimesMs: new Map([[world.launches[0].tag, seconds * 1000]]) });
  reportRunning(4500);
  expect(places()).toEqual(['a']);
  reportRunning(4501);
  expect(places()).toEqual(['a', 'b']);
});

test('no promise rests on the end of a job as planned, once its site shows that it began late', async () => {
  const world = fakeWorld();
  const service = world.boot({
    grid: { sites: [machine('a')] },
    create: () => createPolicy('auto'),
  });
  const report = (more) => {
    world.listener.onReport('a', { load: 0, seesProbe: true, ...more });
    world.advance(0);
  };
  report();
  await service.submit({ command, limitSeconds: 600 });
  const next = { limitSeconds: 600, deadline: new Date(world.nowMs + 1_230_000).toISOString() };
  world.nowMs += 60_000;
  report({ runTimesMs: new Map([[world.launches[0].tag, 55_000]]) });
  expect((await service.quote(next)).promise).toBe('firm');
  report({ runTimesMs: new Map([[world.launches[0].tag, 1000]]) });
  expect((await service.quote(next)).promise).not.toBe('firm');
});

test('a job that ended while the broker slept is not called stalled before its logs are back', async () => {
  const { world, service, report, places } = remoteWorld(
    machine('a', { pools: [{ name: 'all', cpus: 2 }] }),
  );
  await service.submit({ command, limitSeconds: 20 });
  await service.submit({ command, limitSeconds: 20, requeue: false });
  // The first report was made before the sleep, and the second finds both jobs ended.
  world.advance(8 * 3_600_000);
  report('a', { runTimesMs: new Map(world.launches.map(({ tag }) => [tag, 1000])) });
  report('a', { runTimesMs: new Map() });
  world.end(0);
  world.end(1);
  expect((await service.jobs()).map(({ state }) => state)).toEqual(['completed', 'completed']);
  expect(places()).toEqual(['a', 'a']);
});

describe('a site that cannot start a job', () => {
  const BROKEN = { how: 'site-fault', detail: 'no module "python"' };
  const REFUSED = { how: 'refused', detail: 'the limit is too long' };
  const endLast = (world, report) => world.end(world.launches.length - 1, report);

  test('is set aside, and the job goes elsewhere with no retry used', async () => {
    const { world, service, pass, places } = remoteWorld(machine('a'), machine('b'));
    await service.submit({ command, array: '1-3', requeue: false });
    world.end(0, BROKEN);
    expect(service.sites()).toMatchObject([
      { state: 'faulty', problem: expect.stringContaining(BROKEN.detail) },
      { state: 'up' },
    ]);
    expect((await service.job('1.1')).reason).toBe(`it could not start at a: ${BROKEN.detail}`);
    pass(9, 'a', 'b');
    for (const index of [1, 2, 3]) world.end(index);
    expect(places()).toEqual(['a', 'b', 'b', 'b']);
    expect((await service.job('1')).tasks).toEqual({ completed: 3 });
  });

  test('is tried after ever longer pauses, for as long as it takes', async () => {
    const { world, service, pass } = remoteWorld(machine('a'));
    await service.submit({ command });
    for (const seconds of [10, 20, 40, 80, 160, 300, 300]) {
      const tries = world.launches.length;
      endLast(world, BROKEN);
      pass(seconds - 1, 'a');
      expect(world.launches).toHaveLength(tries);
      pass(1, 'a');
      expect(world.launches).toHaveLength(tries + 1);
    }
    expect(service.sites()[0].state).toBe('faulty');
    endLast(world);
    expect(await service.job('1')).toMatchObject({ state: 'completed', reason: null, cost: 0 });
    expect(service.sites()).toMatchObject([{ state: 'up', problem: null }]);
  });

  test('is not held against the job, however often the broker restarts', async () => {
    const { world, service, boot, report } = remoteWorld(machine('a'));
    await service.submit({ command });
    for (let restarts = 0; restarts < 6; restarts++) {
      endLast(world, BROKEN);
      boot();
      report('a');
    }
    expect(world.store.job('1')).toMatchObject({ state: 'running', attempt: 7 });
  });

  test('is up again as soon as a command is seen to run there', async () => {
    const { world, service, pass, report } = remoteWorld(machine('a'));
    await service.submit({ command });
    world.end(0, BROKEN);
    pass(10, 'a');
    report('a', { runTimesMs: new Map() });
    expect(service.sites()[0].state).toBe('faulty');
    report('a', { runTimesMs: new Map([[world.launches[1].tag, 0]]) });
    world.advance(0);
    expect(service.sites()[0].state).toBe('up');
  });

  test('is not kept from others by the one job that it cannot start', async () => {
    const { world, service, pass } = remoteWorld(machine('a'));
    await service.submit({ command: ['odd'], priority: 100 });
    await service.submit({ command, array: '1-6' });
    for (let ended = 0; (await service.jobs({ unfinished: true })).length > 0; pass(1, 'a')) {
      const launch = world.launches[ended];
      if (launch) world.end(ended++, launch.command[0] === 'odd' ? BROKEN : undefined);
    }
    expect(await service.job('1')).toMatchObject({ state: 'failed', reason: BROKEN.detail });
    expect((await service.job('2')).tasks).toEqual({ completed: 6 });
  });

  test('stays up if it refuses only that job, which fails once every pool has', async () => {
    const { world, service, boot, report, places } = remoteWorld(machine('a'), machine('b'));
    await service.submit({ command, retries: 2 });
    world.end(0, REFUSED);
    expect(service.sites().map(({ state }) => state)).toEqual(['up', 'up']);
    const restarted = boot();
    report('a');
    world.end(1, { ...REFUSED, detail: 'no such directory' });
    expect(places()).toEqual(['a', 'b']);
    expect(await restarted.job('1')).toMatchObject({
      state: 'failed',
      reason: 'a: the limit is too long; b: no such directory',
    });
  });

  test('leaves a refused job its place in the queue', async () => {
    const { world, service } = remoteWorld(machine('a'), machine('b'));
    await service.submit({ command: ['first'] });
    await service.submit({ command, array: '1-4' });
    world.end(0, REFUSED);
    world.end(1);
    expect(world.launches.at(-1)).toMatchObject({ command: ['first'], site: 'b' });
  });

  test('does not bring back a job that was cancelled', async () => {
    const { world, service } = remoteWorld(machine('a'), machine('b'));
    await service.cancel([(await service.submit({ command })).id]);
    world.end(0, BROKEN);
    expect([(await service.job('1')).state, world.launches.length]).toEqual(['cancelled', 1]);
  });
});

describe('outputs that cannot be delivered', () => {
  const DONE = { how: 'exited', exitCode: 0 };
  const KEPT = 'its outputs are kept at a:work, since there is no room here';

  test('hold up dependants and no CPUs, through a restart and a long silence', async () => {
    const pools = [{ name: 'all', cpus: 1, gpus: 1 }];
    const { world, service, boot, pass } = remoteWorld(machine('a', { pools }), machine('b'));
    await service.submit({ command: ['first'], gpus: 1 });
    await service.submit({ command: ['dependant'], after: ['1'] });
    await service.submit({ command: ['other'], gpus: 1 });
    world.listener.onUndelivered(world.launches[0].tag, DONE, KEPT);
    world.advance(0);
    expect(world.launches[1]).toMatchObject({ command: ['other'], gpuSlots: [0] });
    world.end(1);

    const restarted = boot();
    pass(GRACE_SECONDS + 1, 'b');
    expect(await restarted.job('1')).toMatchObject({ state: 'running', reason: KEPT });
    expect(restarted.sites()[0].pools[0].usedCpus).toBe(0);
    expect(world.launches).toHaveLength(2);
    world.end(0, DONE);
    expect(await restarted.job('1')).toMatchObject({ state: 'completed', reason: null });
    expect(world.launches[2].command).toEqual(['dependant']);
  });

  test('are kept if their job is cancelled while the site is down', async () => {
    const { world, service, pass } = remoteWorld(machine('a'));
    await service.submit({ command });
    world.listener.onUndelivered(world.launches[0].tag, DONE, KEPT);
    await service.cancel(['1']);
    pass(GRACE_SECONDS + 1);
    world.end(0, { how: 'stopped', keep: true });
    expect([(await service.job('1')).state, world.abandoned, world.forgotten]).toEqual([
      'cancelled',
      [],
      [],
    ]);
  });

  test('are not removed from the site if they can never come', async () => {
    const { world, service, boot } = remoteWorld(machine('a'));
    await service.submit({ command });
    world.end(0, { how: 'failed', detail: KEPT, keep: true });
    expect([(await boot().job('1')).state, world.forgotten]).toEqual(['failed', []]);
  });
});

test('faults are repeated a bounded number of times, and failures only on request', async () => {
  const world = fakeWorld();
  const service = world.boot();
  const attemptsOf = async (request, report) => {
    const { id } = await service.submit({ command, ...request });
    while ((await service.job(id)).state === 'running')
      world.end(world.launches.length - 1, report);
    return [(await service.job(id)).state, (await service.job(id)).attempt];
  };
  expect(await attemptsOf({}, LOST)).toEqual(['lost', 1 + MAX_REQUEUES]);
  expect(await attemptsOf({}, FAILED)).toEqual(['failed', 1]);
  expect(await attemptsOf({ retries: 2 }, FAILED)).toEqual(['failed', 3]);
  expect(await attemptsOf({ retries: 2, limitSeconds: 1 }, { how: 'limit' })).toEqual([
    'timeout',
    1,
  ]);
});

test('questions are answered while nothing can be written', async () => {
  const { world, service } = remoteWorld(machine('a'));
  await service.submit({ command });
  world.store.database.pragma('query_only = ON');
  world.end(0);
  expect([service.sites()[0].state, (await service.jobs())[0].state]).toEqual(['up', 'running']);
  expect(world.broker.healthy).toBe(false);
  world.store.database.pragma('query_only = OFF');
});

test('a question after the grid has shrunk writes nothing, and the next step ends what no longer fits', async () => {
  const { world, service } = remoteWorld({ name: 'far', kind: 'slurm', pools: [] });
  const shrink = (cpus) =>
    world.listener.onReport('far', {
      load: 0,
      seesProbe: true,
      pools: [{ name: 'all', cpus }],
      queues: {},
    });
  shrink(4);
  await service.submit({ command, cpus: 4 });
  await service.submit({ command, after: ['1'] });
  const changes = world.store.database.prepare('SELECT total_changes()').pluck();
  const before = changes.get();

  shrink(2);
  expect(service.sites()[0].pools).toMatchObject([{ cpus: 2 }]);
  expect(world.broker.parts.scheduler.dependencyStatus(world.store.job('2')).drop).toMatchObject({
    dependency: '1',
  });
  expect(changes.get()).toBe(before);
  world.advance(0);
  expect((await service.jobs()).map(({ state }) => state)).toEqual(['rejected', 'cancelled']);
});

describe('if a driver throws while running jobs are picked up', () => {
  /** Restarts with two running jobs, of which the first has ended and the second throws so many times. */
  async function restart(throws) {
    const world = fakeWorld();
    const grid = gridOf(2);
    const service = world.boot({ grid });
    for (let job = 0; job < 2; job++) await service.submit({ command });
    const openLocal = (listener) => ({
      recover({ tag }) {
        if (tag.startsWith('1-')) listener.onEnd(tag, { how: 'exited', exitCode: 0 });
        else if (throws-- > 0) throw new Error('EIO');
      },
      forget: async () => {},
      close() {},
    });
    return { boot: () => world.boot({ grid, openLocal }), world };
  }

  test('once, no result is lost', async () => {
    const { boot, world } = await restart(1);
    boot();
    expect(world.store.jobs().map(({ state }) => state)).toEqual(['completed', 'running']);
  });

  test('again and again, no step is made without them', async () => {
    const { boot, world } = await restart(2);
    expect(boot).toThrow('could not be picked up again');
    world.advance(2000);
    expect(world.store.jobs().map(({ state }) => state)).toEqual(['completed', 'running']);
  });
});

test('a dependant waits while its predecessor is retried', async () => {
  const world = fakeWorld();
  const service = world.boot();
  await service.submit({ command, after: [(await service.submit({ command, retries: 1 })).id] });
  world.end(0, FAILED);
  world.end(1);
  expect((await service.job('2')).state).toBe('running');
});

test('a drained site stays drained over a restart, and its jobs finish', async () => {
  const world = fakeWorld();
  const first = world.boot();
  const [{ name }] = first.sites();
  await first.submit({ command, array: '1-2' });
  first.setDrained(name, true);
  const service = world.boot();
  world.end(0);
  expect([(await service.job('1.1')).state, (await service.job('1.2')).state]).toEqual([
    'completed',
    'queued',
  ]);
  service.setDrained(name, false);
  expect((await service.job('1.2')).state).toBe('running');
});

describe('a cluster', () => {
  const campus = { name: 'campus', kind: 'slurm', pools: [] };
  const idle = {
    pools: [{ name: 'main', cpus: 8 }],
    queues: { main: { idleCpus: 8, jobs: [] } },
  };

  test('is remembered, so that its jobs wait while it is out of reach at a restart', async () => {
    const { world, service, boot, report, places } = remoteWorld(campus);
    world.listener.onTrouble('campus', 'no route to host');
    await expect(service.submit({ command })).rejects.toThrow(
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
    const { world, service, report } = remoteWorld(campus);
    report('campus', idle);
    await service.submit({ command, requeue: false });
    world.listener.onBegin(world.launches[0].tag, world.nowMs);
    world.end(0, { how: 'unstarted' });
    expect((await service.job('1')).state).toBe('lost');
  });

  test("keeps Slurm's id for a job, and does not charge for its suspension", async () => {
    const { world, service, report } = remoteWorld({ ...campus, price: 1 });
    report('campus', idle);
    await service.submit({ command });
    const startedMs = world.nowMs;
    world.nowMs += 3_600_000;
    world.listener.onBatchJob(world.launches[0].tag, { id: '71', node: 'n7' });
    world.end(0, {
      how: 'exited',
      exitCode: 0,
      startedMs,
      endedMs: world.nowMs,
      suspendedMs: 2_700_000,
    });
    const shown = { batchJobId: '71', node: 'n7' };
    expect(await service.job('1')).toMatchObject({ cost: 0.25, ...shown, attempts: [shown] });
  });

  test('is overdue by the period that its report names', () => {
    const { service, report, pass } = remoteWorld(campus);
    report('campus', { ...idle, periodMs: 60_000 });
    pass(170);
    expect(service.sites()[0].state).toBe('up');
    pass(20);
    expect(service.sites()[0].state).not.toBe('up');
  });

  test('holds a job as queued until it begins, and charges only the run', async () => {
    const { world, service, report } = remoteWorld({ ...campus, price: 1 });
    report('campus', idle);
    await service.submit({ command });
    const { tag } = world.launches[0];
    world.listener.onPending(tag, 'Resources');
    world.advance(0);
    expect(await service.jobs({ state: 'queued' })).toMatchObject([
      { state: 'queued', reason: 'in the queue at campus: Resources', startedAt: null },
    ]);
    const startedMs = world.nowMs + 3_600_000;
    world.nowMs = startedMs;
    world.listener.onBegin(tag, startedMs);
    world.advance(0);
    expect(await service.job('1')).toMatchObject({ state: 'running', reason: null });
    world.nowMs += 1_800_000;
    world.end(0, { how: 'exited', exitCode: 0, startedMs, endedMs: world.nowMs });
    expect(await service.job('1')).toMatchObject({ state: 'completed', cost: 0.5 });
  });

  test('names the pools that take no jobs', () => {
    const { service, report } = remoteWorld(campus);
    report('campus', { ...idle, queues: {} });
    expect(service.sites()).toMatchObject([
      { state: 'up', problem: expect.stringMatching(/down.*main/) },
    ]);
    report('campus', idle);
    expect(service.sites()[0].problem).toBeNull();
  });

  test('gives no run time to a job that is cancelled while it waits there', async () => {
    const { world, service, report } = remoteWorld(campus);
    report('campus', idle);
    await service.submit({ command });
    world.nowMs += 3_600_000;
    await service.cancel(['1']);
    world.end(0, { how: 'unstarted' });
    const { state, startedAt, finishedAt } = await service.job('1');
    expect([state, startedAt]).toEqual(['cancelled', finishedAt]);
  });
});

test('a job at a site that has left the grid is lost, and not run beside itself', async () => {
  const { world, service } = remoteWorld(machine('a'));
  await service.submit({ command });
  const restarted = world.boot();
  world.advance(0);
  expect(await restarted.job('1')).toMatchObject({
    state: 'lost',
    reason: 'the site a left the grid',
  });
  world.boot({ grid: { sites: [machine('a')] } });
  expect(world.forgotten).toEqual([]);
});

import { expect, test } from 'vitest';
import { CAMPUS, campusReport } from '../../../test/support/busy-cluster.ts';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';

const inSeconds = (seconds) => new Date(1e12 + 1000 * seconds).toISOString();

/** One CPU, on which job 1 runs for up to 100 seconds. */
async function busyLab(grid = gridOf(1)) {
  const world = fakeWorld();
  const options = { grid, create: () => createPolicy('auto') };
  const lab = {
    world,
    service: world.boot(options),
    restart: () => void (lab.service = world.boot(options)),
    submit: (request) => lab.service.submit({ command: ['x'], limitSeconds: 100, ...request }),
    update: (id, changes, more) => lab.service.update(id, { changes, ...more }),
    started: () => world.launches.map(({ tag }) => tag.split('-')[0]),
  };
  if (grid.sites[0] === CAMPUS) world.listener.onReport('campus', campusReport());
  world.advance(0);
  await lab.submit();
  return lab;
}

test('a held job stays queued through a restart, and others pass it', async () => {
  const lab = await busyLab();
  await lab.submit({ hold: true });
  await lab.submit();
  await lab.submit();
  await lab.update('3', { hold: true });
  lab.restart();
  lab.world.end(0);
  lab.world.end(1);
  expect(await lab.service.job('2')).toMatchObject({
    state: 'queued',
    hold: true,
    expectedStartAt: null,
  });
  expect(lab.service.explain('3').reason).toContain('held');
  await lab.update('3', { hold: false });
  expect(lab.started()).toEqual(['1', '4', '3']);
});

test("to hold a task passes its turn on, and its array's dependants still wait for it", async () => {
  const lab = await busyLab();
  await lab.submit({ array: '1-3%1' });
  await lab.submit({ after: ['2'] });
  await lab.update('2.1', { hold: true });
  for (const index of [0, 1, 2]) lab.world.end(index);
  expect(lab.started()).toEqual(['1', '2.2', '2.3']);
  expect(await lab.update('2', { hold: false })).toMatchObject({ changed: 1 });
  lab.world.end(3);
  expect(lab.started().slice(3)).toEqual(['2.1', '3']);
});

test('a hold gives up the promises that rest on the job, and a release makes them again', async () => {
  const lab = await busyLab();
  await lab.submit({ deadline: inSeconds(1000) });
  await lab.submit({ deadline: inSeconds(2000), firm: true, after: ['2'] });
  expect((await lab.update('2', { hold: true })).lostPromises).toEqual(['2', '3']);
  expect(await lab.service.risks()).toMatchObject([
    { reason: 'it is held' },
    { reason: 'it waits for job 2, which is held' },
  ]);
  lab.restart();
  await lab.update('2', { hold: false });
  expect((await lab.service.jobs()).map(({ promise }) => promise)).toEqual([null, 'firm', 'firm']);
});

test('a release goes through when the deadline can no longer be met, unless the job is firm', async () => {
  const lab = await busyLab();
  await lab.submit({ deadline: inSeconds(150), hold: true });
  await lab.submit({ deadline: inSeconds(150), hold: true, firm: true });
  expect(await lab.update('2', { hold: false })).toMatchObject({ hold: false, promise: null });
  await expect(lab.update('3', { hold: false })).rejects.toMatchObject({ code: 'unmeetable' });
  expect(await lab.service.job('3')).toMatchObject({ state: 'queued', hold: true });
});

test('a new priority changes the order', async () => {
  const lab = await busyLab();
  await lab.submit();
  await lab.submit();
  await lab.update('3', { priority: 90 });
  lab.world.end(0);
  expect(lab.started()).toEqual(['1', '3']);
});

test.for([1, 1200])(
  'an update of %d tasks may use their own room, and a refusal changes nothing',
  { tags: 'slow' },
  async (tasks) => {
    const lab = await busyLab(gridOf(tasks));
    const deadline = inSeconds(260);
    await lab.submit({ array: `1-${tasks}`, deadline, after: ['1'] });
    expect(await lab.update('2', { limitSeconds: 120 })).toMatchObject({
      promise: 'firm',
      changed: tasks,
    });

    const before = lab.world.store.jobs();
    const refusal = await lab.update('2', { limitSeconds: 500 }).catch((error) => error);
    expect(refusal).toMatchObject({
      code: 'unmeetable',
      offers: [{ changes: { deadline: expect.any(String) } }],
    });
    await expect(lab.update('2', { cpus: 5000 })).rejects.toThrow('fits no pool');
    expect(lab.world.store.jobs()).toEqual(before);

    const offered = await lab.update('2', { limitSeconds: 500 }, { acceptOffer: true });
    expect(offered).toMatchObject({
      limitSeconds: 500,
      asked: { deadline },
      promise: expect.any(String),
    });
    expect(Date.parse(offered.deadline)).toBeGreaterThan(Date.parse(deadline));
  },
);

test("an update that would break a dependant's promise is refused, or says that it is lost", async () => {
  const lab = await busyLab();
  await lab.submit();
  await lab.submit({ name: 'last', deadline: inSeconds(400), after: ['2'] });
  expect((await lab.update('2', { limitSeconds: 150 })).lostPromises).toEqual([]);
  await expect(lab.update('2', { limitSeconds: 900 })).rejects.toThrow('for the job "last"');
  expect((await lab.service.job('3')).promise).toBe('firm');
  const { lostPromises } = await lab.update('2', { limitSeconds: 900 }, { bestEffort: true });
  expect(lostPromises).toEqual(['3']);
});

test('a running job takes only what the broker acts on', async () => {
  const lab = await busyLab();
  await expect(lab.update('1', { limitSeconds: 200 })).rejects.toThrow('is running');
  await expect(lab.update('1', { hold: true })).rejects.toThrow('is running');
  await expect(lab.update('1', { deadline: inSeconds(10) })).rejects.toThrow('cannot be met');
  expect((await lab.update('1', { deadline: inSeconds(200), retries: 1 })).promise).toBe('firm');
  lab.world.end(0, { how: 'exited', exitCode: 1 });
  lab.world.end(1);
  await expect(lab.update('1', { priority: 1 })).rejects.toThrow('has ended');
  expect(lab.started()).toEqual(['1', '1']);
});

test('a budget for an array leaves its running tasks theirs', async () => {
  const lab = await busyLab(gridOf(2));
  await lab.submit({ array: '1-3', budget: 3 });
  expect(await lab.update('2', { budget: 9 })).toMatchObject({ budget: 9, changed: 2, begun: 1 });
  expect((await lab.service.jobs({ id: '2' })).map(({ budget }) => budget)).toEqual([1, 4, 4]);
});

test('a job can be given another name and other dependencies, but only earlier ones', async () => {
  const lab = await busyLab();
  await lab.submit({ after: ['1'] });
  await lab.submit();
  await expect(lab.update('2', { after: ['3'] })).rejects.toThrow('only for earlier jobs');
  await lab.update('2', { afterAny: ['1'], name: 'tidy' });
  lab.world.end(0, { how: 'exited', exitCode: 1 });
  expect(lab.world.launches[1].name).toBe('tidy');
});

test("a job in a cluster's queue is taken back to be changed, also across a restart", async () => {
  const lab = await busyLab({ sites: [CAMPUS] });
  const { world } = lab;
  await lab.update('1', { priority: 9 });
  expect(world.withdrawn).toEqual([]);

  void lab.update('1', { hold: true });
  await expect.poll(() => world.withdrawn).toHaveLength(1);
  lab.restart();
  world.listener.onReport('campus', campusReport());
  expect(world.withdrawn).toHaveLength(2);
  world.end(0, { how: 'unstarted' });
  expect(await lab.service.job('1')).toMatchObject({ state: 'queued', hold: true, site: null });
  await lab.update('1', { hold: false, cpus: 3 });
  expect(world.launches.map(({ needs }) => needs.cpus)).toEqual([1, 3]);
});

test('a job that begins before it is taken back keeps its options, and its user is told', async () => {
  const lab = await busyLab({ sites: [CAMPUS] });
  const { world } = lab;
  const receipt = lab.update('1', { cpus: 3 });
  await expect.poll(() => world.withdrawn).toHaveLength(1);
  world.listener.onBegin(world.launches[0].tag, world.nowMs);
  expect(await receipt).toMatchObject({ changed: 0, begun: 1, cpus: 1, state: 'running' });
});

test("a long grace is part of the job's reservation", async () => {
  const lab = await busyLab();
  const request = { command: ['x'], limitSeconds: 100, deadline: inSeconds(300), firm: true };
  expect((await lab.service.quote(request)).promise).toBe('firm');
  expect((await lab.service.quote({ ...request, graceSeconds: 200 })).promise).toBeNull();
});

test("an update leaves a task its place in the queue, and its turn under its array's cap", async () => {
  const lab = await busyLab();
  await lab.submit({ array: '1-3%1' });
  await lab.update('2.2', { limitSeconds: 90 });
  await lab.submit({ array: '1-2' });
  await lab.update('3.1', { retries: 1 });
  for (const index of [0, 1, 2, 3, 4]) lab.world.end(index);
  expect(lab.started()).toEqual(['1', '2.1', '2.2', '2.3', '3.1', '3.2']);
});

test('under a lower cap, the first tasks keep their turns', async () => {
  const lab = await busyLab();
  await lab.submit({ array: '1-3' });
  await lab.update('2', { maxRunning: 1 });
  for (const index of [0, 1, 2]) lab.world.end(index);
  expect(lab.started()).toEqual(['1', '2.1', '2.2', '2.3']);
});

test("an updated task is still due in time for its array's dependants", async () => {
  const lab = await busyLab();
  await lab.submit({ array: '1-2' });
  await lab.submit({ deadline: inSeconds(1000), after: ['2'] });
  await lab.update('2.1', { priority: 60 });
  const { engine } = lab.world.broker.parts.scheduler;
  expect(engine.job('2.1').dueMs).toBe(engine.job('2.2').dueMs);
});

test('one held task does not spare the others their quote', async () => {
  const lab = await busyLab();
  await lab.submit({ array: '1-3', deadline: inSeconds(500), firm: true });
  await lab.update('2.1', { hold: true });
  await expect(lab.update('2', { limitSeconds: 300 })).rejects.toMatchObject({
    code: 'unmeetable',
  });
  expect(await lab.update('2', { limitSeconds: 150 })).toMatchObject({ lostPromises: [] });
});

test('held jobs can be released one by one, though a firm job waits for them all', async () => {
  const lab = await busyLab();
  await lab.submit();
  await lab.submit();
  await lab.submit({ after: ['2', '3'], deadline: inSeconds(1000), firm: true });
  for (const hold of [true, false]) for (const id of ['2', '3']) await lab.update(id, { hold });
  expect((await lab.service.job('4')).promise).toBe('firm');
});

test('a dependant that had no promise does not take the room of one that had', async () => {
  const lab = await busyLab();
  await lab.submit();
  await lab.submit({ after: ['2'], deadline: inSeconds(260), bestEffort: true });
  await lab.submit({ after: ['2'], deadline: inSeconds(300), firm: true });
  expect((await lab.update('2', { limitSeconds: 50 })).lostPromises).toEqual([]);
  expect(await lab.service.job('4')).toMatchObject({ state: 'queued', promise: 'firm' });
});

test("a member's refused update does not describe the owner's job that waits for it", async () => {
  const lab = await busyLab({ sites: [{ ...gridOf(1).sites[0], allow: ['ann'] }] });
  const { broker } = lab.world;
  const { token } = await broker.members.add({ name: 'ann' });
  const ann = broker.serviceFor(broker.members.identify(token));
  await ann.submit({ command: ['x'], limitSeconds: 100 });
  const deadline = inSeconds(400);
  await lab.submit({ command: ['secret'], after: ['2'], deadline });
  const refusal = await ann.update('2', { changes: { limitSeconds: 900 } }).catch((error) => error);
  expect(refusal.code).toBe('unmeetable');
  expect(refusal.message + JSON.stringify(refusal)).not.toContain('secret');
});

test('a new budget covers a running task that had none', async () => {
  const lab = await busyLab(gridOf({ cpus: 2, price: 36 }));
  await lab.submit({ array: '1-3' });
  await lab.update('2', { budget: 9 });
  expect((await lab.service.jobs({ id: '2' })).map(({ budget }) => budget)).toEqual([1, 4, 4]);
});

test('a new budget is refused if one task has already spent its share', async () => {
  const lab = await busyLab(gridOf({ cpus: 1, price: 36 }));
  await lab.submit({ array: '1-2', retries: 1 });
  await lab.update('2.1', { hold: true });
  lab.world.end(0);
  await lab.submit({ priority: 99 });
  lab.world.advance(90_000);
  lab.world.end(1, { how: 'exited', exitCode: 1 });
  await expect(lab.update('2', { budget: 1.6 })).rejects.toThrow('budget');
  expect((await lab.service.job('2.2')).state).toBe('queued');
});

test(
  'a new dependency that fails while an array is being changed stops all its tasks',
  { tags: 'slow' },
  async () => {
    const lab = await busyLab();
    await lab.submit({ array: '1-1001' });
    await lab.submit({ priority: 99 });
    const updated = lab.update('2', { after: ['1'] });
    const { dispatcher } = lab.world.broker.parts;
    while (lab.world.store.job('2.1').after.length === 0) await dispatcher.nextCommit();
    lab.world.end(0, { how: 'exited', exitCode: 1 });
    await updated;
    expect((await lab.service.job('2')).tasks).toEqual({ cancelled: 1001 });
  },
);

test('a held task does not cost the others their promises when its array is updated', async () => {
  const lab = await busyLab();
  await lab.submit({ array: '1-3', deadline: inSeconds(500), firm: true });
  await lab.update('2.2', { hold: true });
  expect(await lab.update('2', { limitSeconds: 180 })).toMatchObject({ lostPromises: [] });
  const jobs = await lab.service.jobs({ id: '2' });
  expect(jobs.map(({ promise }) => promise)).toEqual(['firm', null, 'firm']);
});

import { expect, onTestFinished, test, vi } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';
import { OfferRecord } from '../../engine/waits/offer-record.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';

const POOL = 'lab/main';
const OFFER = {
  pool: POOL,
  score: 1,
  startInMs: 30_000,
  finishInMs: 90_000,
  price: 0,
  probability: 0.99,
};
const DEADLINE_MS = 10 * MINUTE_MS;

/** A job has just gone to a partner that promised its deadline. */
async function forwarded(request) {
  const world = fakeWorld();
  const beganMs = world.nowMs;
  const spies = ['onStart', 'onPromise'].map((name) => vi.spyOn(OfferRecord.prototype, name));
  onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));
  world.driverExtras = { offer: async () => OFFER };
  const report = (jobs = []) => {
    const queues = { [POOL]: { idleCpus: 4, jobs, hidesOthers: true } };
    const pools = [{ name: POOL, cpus: 4 }];
    world.listener.onReport('peer', { load: 0, seesProbe: true, pools, queues });
    world.advance(0);
  };
  const boot = () => {
    const grid = { sites: [{ name: 'peer', kind: 'peer', pools: [] }] };
    const service = world.boot({ grid, create: () => createPolicy('auto') });
    report();
    return service;
  };
  const deadline = new Date(beganMs + DEADLINE_MS).toISOString();
  const [service, job] = [boot(), { command: ['x'], limitSeconds: 60, deadline, ...request }];
  await service.submit(job, { offers: await service.offersFor(job) });
  const [{ tag }] = world.launches;
  const at = (ms) => (world.nowMs = beganMs + ms);
  return {
    world,
    boot,
    at,
    starts: () => spies[0].mock.calls,
    promises: () => spies[1].mock.calls,
    begin: (ms) => (world.listener.onBegin(tag, at(ms)), world.advance(0)),
    end: (ms, ending) => world.end(0, { endedMs: at(ms), ...ending }),
    list: (more) => report([{ id: tag, user: '', cpus: 1, submitMs: beganMs, ...more }]),
  };
}

const COMPLETED = { how: 'exited', exitCode: 0 };

test('a start and a promise each count once, across restarts', async () => {
  const { begin, end, boot, starts, promises } = await forwarded();
  boot();
  begin(40 * SECOND_MS);
  boot();
  end(2 * MINUTE_MS, COMPLETED);
  expect([starts(), promises()]).toEqual([[[30_000, 40_000]], [[0.99, true]]]);
});

test('a promise is broken as soon as the job is seen unfinished after its deadline', async () => {
  const { begin, at, list, end, promises } = await forwarded();
  begin(DEADLINE_MS - SECOND_MS);
  list();
  expect(promises()).toEqual([]);
  at(DEADLINE_MS + SECOND_MS);
  list();
  expect(promises()).toEqual([[0.99, false]]);
  end(DEADLINE_MS + MINUTE_MS, COMPLETED);
  expect(promises()).toHaveLength(1);
});

test('news that comes late does not break a promise that was kept', async () => {
  const { world, begin, at, list, promises } = await forwarded();
  begin(SECOND_MS);
  const endedMs = at(MINUTE_MS);
  at(2 * DEADLINE_MS);
  list({ endMs: endedMs });
  world.end(0, { ...COMPLETED, endedMs });
  expect(promises()).toEqual([[0.99, true]]);
});

test.for([
  ['taken back at once', SECOND_MS, 'unstarted', [[30_000, 1000, false]], []],
  ['taken back while it could be on time', 120_000, 'unstarted', [[30_000, 120_000, false]], []],
  ['taken back too late', 570_000, 'unstarted', [[30_000, 570_000, false]], [[0.99, false]]],
  ['lost there', SECOND_MS, 'lost', [], [[0.99, false]]],
  ['failed by itself', SECOND_MS, 'failed', [], []],
])('a job that is %s', async ([, ms, how, expectedStarts, expectedPromises]) => {
  const { end, starts, promises } = await forwarded();
  end(ms, { how });
  expect([starts(), promises()]).toEqual([expectedStarts, expectedPromises]);
});

test('the tasks of an array test no offer', async () => {
  const { begin, end, starts, promises } = await forwarded({ array: '1-2' });
  begin(SECOND_MS);
  end(MINUTE_MS, COMPLETED);
  expect([starts(), promises()]).toEqual([[], []]);
});

test('a step that fails and is repeated counts its outcome once', async () => {
  const { world, end, promises } = await forwarded();
  vi.spyOn(world.store.attempts, 'end').mockImplementationOnce(() => {
    throw new Error('the disk is full');
  });
  end(MINUTE_MS, COMPLETED);
  expect([world.faults.length, promises()]).toEqual([1, []]);
  world.advance(5 * SECOND_MS);
  expect(promises()).toEqual([[0.99, true]]);
});

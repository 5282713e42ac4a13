import { describe, expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';

const command = ['true'];

function booted(create, cpus = 1) {
  const world = fakeWorld();
  const beganMs = world.nowMs;
  const at = (seconds) => new Date(beganMs + seconds * 1000).toISOString();
  return { world, at, broker: world.boot({ grid: gridOf(cpus), create }) };
}

const named = (name) => () => createPolicy(name);

/** Serves the queue in order, and promises every deadline. */
const rash = () => ({
  decide(round) {
    for (const job of round.arrivals) round.promise(job, { kind: 'likely', probability: 0.9 });
    for (const job of [...round.queue]) round.start(job, round.pools[0]);
  },
});

describe('an array at risk', () => {
  async function lateArray() {
    const parts = booted(rash);
    const terms = { limitSeconds: 10, deadline: parts.at(25), bestEffort: true };
    await parts.broker.submit({ command, array: '1-5', ...terms });
    return parts;
  }
  const reason = 'it is expected to finish 25s late';

  test('is shown, logged and listed by its latest task', async () => {
    const { world, broker } = await lateArray();
    expect((await broker.job('1')).riskReason).toBe(`task 1.5: ${reason}`);
    expect(await broker.risks()).toMatchObject([{ id: '1.5', jobs: 3, promised: true, reason }]);
    expect(broker.explain('1.5')).toMatchObject({ atRisk: true, riskReason: reason });
    world.advance(1000);
    expect(world.warnings).toEqual([
      `the promise to job 1.5 (and 2 other tasks) is at risk: ${reason}`,
    ]);
  });

  test('still gives its latest task once the deadline has passed', async () => {
    const { world, broker } = await lateArray();
    world.advance(26_000);
    expect((await broker.job('1')).riskReason).toMatch(
      /^task 1\.5: its deadline has passed, and it is expected to finish .* late$/,
    );
    expect(await broker.risks()).toMatchObject([{ id: '1.5', overdue: true }]);
  });
});

test('a deadline with no promise is listed if it should be missed, but not on a guess', async () => {
  const { broker, at } = booted(named('easy'));
  const submit = (terms) => broker.submit({ command, bestEffort: true, ...terms });
  await submit({ deadline: at(60) });
  await submit({ limitSeconds: 10, deadline: at(600) });
  await submit({ limitSeconds: 10, deadline: at(6000) });
  await submit({ deadline: at(60) });
  expect(await broker.risks()).toMatchObject([
    { id: '2', promised: false, reason: 'it is expected to finish 10s late', basis: 'your limit' },
    { id: '4' },
  ]);
  expect(await broker.risks({ id: '3' })).toEqual([]);
  expect(await broker.risks({ batch: 'other' })).toEqual([]);
  expect((await broker.job('2')).atRisk).toBe(false);
});

test('explain names no start for a reservation, which the policy may move', async () => {
  const { broker, at } = booted(named('auto'), 2);
  await broker.submit({ command, cpus: 2, limitSeconds: 10 });
  await broker.submit({ command, array: '1-6', limitSeconds: 6 });
  await broker.submit({ command, limitSeconds: 20, deadline: at(90) });
  const { reason, pools } = broker.explain('3');
  expect(reason).toMatch(/^reserved in \S+, at a time that may move within its deadline;/);
  expect(pools).toMatchObject([{ refusal: { by: 'room' } }]);
});

describe('a refusal says', () => {
  test.for([
    ['auto', 'met', 'a deadline that has passed', { limitSeconds: 10, seconds: -1 }],
    ['auto', 'promised', 'a deadline just inside the limit', { limitSeconds: 100, seconds: 90 }],
    ['easy', 'met', 'a deadline that the limit rules out', { limitSeconds: 100, seconds: 90 }],
    ['easy', 'promised', 'a firm promise', { limitSeconds: 10, seconds: 90, firm: true }],
  ])('under %s "cannot be %s" of %s', async ([policy, word, , { seconds, ...terms }]) => {
    const { broker, at } = booted(named(policy));
    const { refusal } = await broker.quote({ command, deadline: at(seconds), ...terms });
    expect(refusal).toMatch(new RegExp(`^the deadline cannot be ${word}: [^:]+$`));
  });

  test('"cannot be met" of a deadline behind far more work', async () => {
    const { broker, at } = booted(named('auto'));
    const request = { command, array: '1-100', limitSeconds: 100, deadline: at(110) };
    expect((await broker.quote(request)).refusal).toMatch(/^the deadline cannot be met: /);
  });
});

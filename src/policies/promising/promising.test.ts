import { describe, expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { createPolicy } from '../../create-policy.ts';
import { Engine } from '../../engine/engine.ts';
import { DAY_MS, HOUR_MS } from '../../model/units.ts';

const tasks = (id, count, { maxRunning = undefined, ...rest } = {}) =>
  Array.from({ length: count }, (_, index) => ({
    id: `${id}.${index}`,
    array: { id, maxRunning },
    submitMs: 0,
    cpus: 1,
    ...rest,
  }));

/** An engine whose slow work is answered at once. `step` returns the ids that started. */
function driven(name, grid) {
  const policy = createPolicy(name);
  const engine = new Engine(grid, policy);
  const step = (nowMs, arrivals = []) => {
    for (const spec of arrivals) engine.onArrival(spec, nowMs);
    return engine.decide(nowMs).flatMap((decision) => {
      if (decision.type === 'start') return decision.run.job.id;
      if (decision.type !== 'work') return [];
      engine.onAnswer(decision.requestId, policy.work(decision.input), nowMs);
      return step(nowMs);
    });
  };
  return { engine, step };
}

describe.each(['auto', 'sla-learn'])('%s', (name) => {
  test.each([
    ['one that has waited long', 1, 5 * HOUR_MS],
    ['a great many', 250, HOUR_MS / 2],
  ])('leaves no grid idle when reservations keep out jobs with no limit: %s', (_, count, endMs) => {
    const { engine, step } = driven(name, gridOf(1));
    step(0, [{ id: 'first', submitMs: 0, cpus: 1, limitMs: 10 * HOUR_MS, deadlineMs: DAY_MS }]);
    step(1, [{ id: 'firm', submitMs: 1, cpus: 1, limitMs: HOUR_MS, deadlineMs: DAY_MS }]);
    step(2, tasks('open', count, { priority: 100 }));
    step(HOUR_MS / 4);
    engine.onEnd('first', 'completed', endMs);
    expect(step(endMs)).toEqual(['firm']);
  });

  test('says why a throttled array has no firm promise', () => {
    const { engine } = driven(name, gridOf(4));
    const quote = (hours) =>
      engine.quote(
        tasks('a', 4, { maxRunning: 1, limitMs: HOUR_MS, deadlineMs: hours * HOUR_MS }),
        0,
      );
    expect(quote(3).refusal.reason).toMatch(/so many at a time/);
    expect(quote(5)).toMatchObject({
      promise: { kind: 'likely' },
      forecast: { finishMs: 4 * HOUR_MS },
    });
  });
});

test('tasks that wait for their turn do not hide a later deadline', () => {
  const { engine, step } = driven('auto', gridOf(2));
  step(0, tasks('slow', 300, { maxRunning: 1, limitMs: HOUR_MS, deadlineMs: 30 * DAY_MS }));
  step(1, [{ id: 'blocker', submitMs: 1, cpus: 1, limitMs: HOUR_MS }]);
  step(2, [
    { id: 'small', submitMs: 2, cpus: 1, limitMs: HOUR_MS / 4 },
    { id: 'due', submitMs: 2, cpus: 1, limitMs: HOUR_MS / 2, deadlineMs: 0.6 * HOUR_MS },
  ]);
  engine.onEnd('blocker', 'completed', 3);
  expect(step(3)).toEqual(['due']);
});

test(
  'promises a large array that waits for another, and again after a restart',
  { tags: 'slow' },
  () => {
    const { engine } = driven('auto', gridOf(2000));
    const terms = { limitMs: HOUR_MS, after: ['a'], deadlineMs: DAY_MS };
    const specs = [...tasks('a', 20_000, { limitMs: HOUR_MS }), ...tasks('b', 20_000, terms)];
    for (const spec of specs) engine.onArrival(spec, 0);
    engine.decide(0);
    expect(engine.job('b.19999').promise.kind).toBe('firm');

    const restarted = driven('auto', gridOf(2000)).engine;
    const [pool] = restarted.pools;
    for (const spec of specs) {
      const { promise, reservation, run } = engine.job(spec.id);
      const held = run
        ? { run: { pool, startMs: 0, price: 0 } }
        : { reservation: { pool, startMs: reservation.startMs } };
      restarted.onRecovered(spec, { promise, ...held }, 1);
    }
    expect(restarted.takeDecisions()).toEqual([]);
    expect(restarted.job('b.19999').reservation.startMs).toBe(19 * HOUR_MS);
  },
);

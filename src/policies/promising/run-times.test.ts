import { expect, test } from 'vitest';
import { ids, machine, MINUTE, SECOND, world } from '../../../test/support/engine-world.ts';
import { fullQuote } from '../../engine/quotes/negotiation.ts';

const WORK = { work: { program: 'm.sh', label: 'm.sh', variant: 'm.sh' }, limitMs: 10 * MINUTE };

/** One machine, where task `n` of any array takes `taskMs(n)`. */
function lab(cpus, taskMs) {
  const me = world('auto', machine('lab', cpus));
  const tasks = (id, count, rest) =>
    ids(count, `${id}.`).map((each) => me.spec(each, { ...WORK, array: { id }, ...rest }));
  const endMs = ({ job, startMs }) => startMs + taskMs(Number(job.id.split('.')[1]) + 1);
  return Object.assign(me, {
    quoteArray: (count, withinMs) =>
      fullQuote(me.engine, tasks('new', count, { deadlineMs: me.nowMs + withinMs }), me.nowMs),
    submitArray(id, count, rest) {
      for (const spec of tasks(id, count, rest)) me.engine.onArrival(spec, me.nowMs);
      me.decide();
    },
    endTasks(count) {
      while (count-- > 0) {
        const [next] = [...me.pool('lab').running].sort((a, b) => endMs(a) - endMs(b));
        me.nowMs = endMs(next);
        me.end(next.job.id);
      }
    },
  });
}

test.each([
  ['a few long tasks', (task) => (task % 5 === 0 ? 8000 : 300)],
  ['a few that end at once', (task) => (task % 4 === 0 ? 1 : 3000)],
])('an array with %s is forecast to take as long as before, and is promised', (_, taskMs) => {
  const me = lab(4, taskMs);
  me.submitArray('past', 40);
  me.endTasks(40);
  const tookMs = me.nowMs;
  const { forecast, promise } = me.quoteArray(40, 3 * tookMs);
  expect((forecast.finishMs - me.nowMs) / tookMs).toBeCloseTo(1, 0);
  expect(promise?.kind).toBe('likely');
  expect(me.quoteArray(40, 0.9 * tookMs).promise).toBeUndefined();
});

test('one task that ends at once does not hide the length of the others', () => {
  const me = lab(1, (task) => (task === 1 ? 19 : 3000));
  me.submitArray('a', 11);
  me.endTasks(3);
  expect(me.engine.queueForecast().of('a.10', me.nowMs).finishMs).toBeGreaterThan(20 * SECOND);
});

test('a task that ends at once, as some did before, does not put its array at risk', () => {
  const me = lab(4, (task) => (task % 4 === 0 ? 1 : 3000));
  me.submitArray('past', 60);
  me.endTasks(60);
  me.submitArray('a', 8, { deadlineMs: me.nowMs + 5 * MINUTE });
  me.endTasks(1);
  me.nowMs += 2500;
  expect(me.engine.job('a.7').promise.kind).toBe('likely');
  expect(me.risks().size).toBe(0);
});

test('a run that was cut by a short limit says only that the work takes that long', () => {
  const me = lab(4, () => SECOND);
  me.submitArray('past', 10);
  me.endTasks(10);
  me.submit('cut', { ...WORK, limitMs: 500, work: { ...WORK.work, variant: 'other' } });
  me.nowMs += 500;
  me.end('cut', 'timeout');
  const { forecast, basis } = me.quote(WORK);
  expect(forecast.finishMs - me.nowMs).toBeLessThan(2 * SECOND);
  expect(basis).not.toMatch(/ran for longer/);
});

test.each(['running', 'waiting'])(
  'a job is not promised behind a %s one whose budget would stop it',
  (phase) => {
    const me = world('auto', machine('lab', 1, { price: 3600 }));
    if (phase === 'waiting') me.submit('first', { limitMs: SECOND });
    me.submit('a', { limitMs: 4 * SECOND, budget: 1 });
    const { promise, chance } = me.quote({ after: ['a'], deadlineMs: 10 * MINUTE });
    expect(promise).toBeUndefined();
    expect(chance).toBeLessThan(0.5);
  },
);

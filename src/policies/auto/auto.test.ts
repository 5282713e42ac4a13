import { describe, expect, test } from 'vitest';
import { gridOf, job, outcomes, starts } from '../../../test/support/builders.ts';
import { replay } from '../../../test/support/replay.ts';
import { createPolicy } from '../../create-policy.ts';
import { Engine } from '../../engine/engine.ts';
import { Random } from '../../methods/random.ts';
import { Learner } from './learner.ts';

const HOUR = 3600;
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** A crowded log of short and long jobs, with loose limits. */
function crowd(count, seed = 1) {
  const random = new Random(seed);
  let submit = 0;
  return many(count, (index) => {
    const limit = random.pick([600, 600, HOUR, 8 * HOUR]);
    submit += Math.round(random.between(0, 1500));
    const deadline = submit + Math.round(limit * random.between(1, 5));
    const run = Math.ceil(limit * random.next());
    return job(`j${index}`, {
      submit,
      run,
      limit,
      deadline,
      cpus: random.pick([1, 2, 4, 8, 16]),
      user: `u${index % 3}`,
    });
  });
}

describe('promises', () => {
  test('move within their deadlines to admit a tighter one, and a hopeless job still runs', () => {
    const jobs = [
      job('running', { run: 100 }),
      job('loose', { submit: 1, run: 100, deadline: 300 }),
      job('tight', { submit: 2, run: 100, deadline: 200 }),
      job('hopeless', { submit: 3, run: 50, deadline: 160, priority: 100 }),
    ];
    expect(outcomes('auto', gridOf(1), jobs)).toMatchObject({
      tight: { promise: 'firm', finishMs: 200_000 },
      loose: { promise: 'firm', finishMs: 300_000 },
      hopeless: { promise: undefined, state: 'completed' },
    });
  });

  test('cover the chain that a job waits for, against a flood of urgent work', () => {
    const jobs = [
      job('first', { run: 100 }),
      job('second', { run: 100, after: ['first'] }),
      job('last', { run: 100, after: ['second'], deadline: 400 }),
      ...many(50, (index) => job(`rush${index}`, { submit: 1, priority: 100 })),
    ];
    expect(outcomes('auto', gridOf(1), jobs)).toMatchObject({
      last: { promise: 'firm', finishMs: 400_000 },
      rush9: { finishMs: 200_000 },
    });
  });

  test('make way for a job that is too tight to be reserved, however many of them there are', () => {
    const loose = many(400, (index) =>
      job(`loose${index}`, { submit: 20, run: 4, limit: 5, deadline: 10 * HOUR }),
    );
    const other = { run: 20, limit: 100, user: 'other' };
    const tight = job('tight', { ...other, submit: 21, deadline: 80 });
    const results = outcomes('auto', gridOf(1), [job('past', other), ...loose, tight]);
    expect(results.tight).toMatchObject({ promise: undefined, startMs: 24_000 });
    expect(results.loose399).toMatchObject({ promise: 'firm', state: 'completed' });
  });

  test('that were refused do not hide a later job that is due sooner', () => {
    const refused = many(300, (index) =>
      job(`early${index}`, { submit: 1, run: 100, limit: 100 * HOUR, deadline: 99 * HOUR }),
    );
    const soon = job('soon', { submit: 52, run: 100, limit: 100 * HOUR, deadline: 1000 });
    const past = job('past', { run: 1, limit: 100 * HOUR });
    expect(starts('auto', gridOf(1), [past, ...refused, soon]).soon).toBe(101);
  });

  test('are likely where limits rule a reservation out, but experience says that there is time', () => {
    const habit = many(48, (index) =>
      job(`past${index}`, { submit: 20 * index, limit: 10 * HOUR }),
    );
    const ask = job('ask', { submit: 1000, limit: 10 * HOUR, deadline: 1000 + HOUR });
    expect(outcomes('auto', gridOf(1), [...habit, ask]).ask.promise).toBe('likely');
    expect(outcomes('auto', gridOf(1), [ask]).ask.promise).toBeUndefined();
  });

  test('are given as they were quoted', () => {
    const policy = createPolicy('auto');
    const pairs = [];
    const spy = Object.create(policy);
    spy.decide = (round) => {
      const quotes = round.arrivals.length === 1 ? [policy.quote(round.arrivals, round)] : [];
      policy.decide(round);
      for (const { promise } of quotes)
        pairs.push([promise?.kind === 'firm', round.arrivals[0].promise?.kind === 'firm']);
    };
    for (const name of ['onArrival', 'onEnd', 'onAnswer', 'work'])
      spy[name] = policy[name].bind(policy);
    replay(crowd(400), gridOf(32), spy);
    expect(pairs.filter(([quoted, given]) => quoted !== given)).toEqual([]);
    expect(new Set(pairs.map(([quoted]) => quoted)).size).toBe(2);
  });

  test('are planned again when their pool goes down', () => {
    const engine = new Engine(gridOf(1, 1), createPolicy('auto'));
    for (const id of ['a', 'b']) engine.onArrival({ id, submitMs: 0, cpus: 1, limitMs: 100 }, 0);
    engine.decide(0);
    engine.onArrival({ id: 'vip', submitMs: 1, cpus: 1, limitMs: 100, deadlineMs: 500 }, 1);
    const { pool } = engine.decide(1).find(({ type }) => type === 'reserve').reservation;
    engine.onCapacity(pool, { cpus: 0, memoryBytes: Infinity, gpus: 0 }, 2);
    const places = engine.decide(2).map(({ reservation }) => reservation?.pool.index);
    expect(places).toEqual([undefined, 1 - pool.index]);
  });
});

describe('the order', () => {
  test('is priority, then smallest first', () => {
    const jobs = [
      job('big', { run: 100 }),
      job('small'),
      job('urgent', { run: 200, priority: 60 }),
    ];
    expect(starts('auto', gridOf(1), jobs)).toEqual({ urgent: 0, small: 200, big: 210 });
  });

  test('is not jumped by a loose deadline', () => {
    const jobs = [
      job('running'),
      job('sly', { submit: 1, deadline: 1000 }),
      job('urgent', { submit: 2, priority: 60 }),
    ];
    expect(starts('auto', gridOf(1), jobs)).toMatchObject({ urgent: 10, sly: 20 });
  });

  test("goes by what the user's jobs really take, not by their limits", () => {
    const jobs = [
      job('past', { user: 'cautious', limit: HOUR }),
      job('running', { submit: 20, user: 'other' }),
      job('exact', { submit: 21, run: 100, user: 'exact' }),
      job('brief', { submit: 22, limit: HOUR, user: 'cautious' }),
    ];
    expect(starts('auto', gridOf(1), jobs)).toMatchObject({ brief: 30, exact: 40 });
  });

  test("lets a second user through the first one's flood", () => {
    const flood = many(100, (index) => job(`a${index}`, { run: HOUR, user: 'a' }));
    const late = many(5, (index) =>
      job(`b${index}`, { submit: 10.5 * HOUR, run: HOUR, user: 'b' }),
    );
    expect(starts('auto', gridOf(1), [...flood, ...late]).b4).toBeLessThan(20 * HOUR);
  });

  test('does not starve a wide job under a stream of small ones', () => {
    const stream = many(2000, (index) =>
      job(`s${index}`, { submit: 150 * index, run: 500, user: 'small' }),
    );
    const jobs = [...stream, job('wide', { submit: 1000, cpus: 4, run: 600 })];
    expect(starts('auto', gridOf(4), jobs).wide).toBeLessThan(2 * HOUR);
  });
});

describe('learning', () => {
  const quiet = { deadlines: false, busy: false };
  const after = (ratios) => {
    const learner = new Learner();
    for (const ratio of ratios) learner.learn(quiet, { packed: 100, roomy: 100 * ratio });
    return learner;
  };

  test('changes strategy on a steady lead, in that situation only, and not on a lucky one', () => {
    expect(after([0.7, 0.72, 0.68]).choose(quiet).account).toMatch(
      /"few deadlines, much idle time seen".* roomy .*beat packed by 30% in 3 replays/,
    );
    expect(after([0.7, 0.72, 0.68]).choose({ ...quiet, busy: true }).strategy.name).toBe('packed');
    expect(after([0.1, 1.1, 1.05]).choose(quiet).strategy.name).toBe('packed');
  });

  test('scores every strategy on the past, and keeps what it learnt', () => {
    const policy = createPolicy('auto', { settings: { learn: 'on' } });
    replay(crowd(600), gridOf(32), policy);
    const saved = JSON.parse(JSON.stringify(policy.save()));
    const [costs] = saved.learner.at(-1)[1].slice(-1);
    expect(Object.keys(costs)).toEqual(['packed', 'narrow', 'roomy', 'spacious']);
    expect(new Set(Object.values(costs)).size).toBeGreaterThan(2);
    const successor = createPolicy('auto', { settings: { learn: 'on' } });
    successor.restore(saved);
    expect(successor.save()).toEqual(saved);
  });

  test.each(['auto', 'sla-learn'])(
    'under %s, no start and no promise depends on the future',
    { tags: 'slow' },
    (name) => {
      const jobs = crowd(900);
      const cutMs = jobs[700].submitMs;
      const before = replay(jobs, gridOf(32), createPolicy(name)).jobs;
      const otherFuture = jobs.map((spec, index) => {
        if (before[index].finishMs <= cutMs) return spec;
        return spec.submitMs <= cutMs
          ? { ...spec, runtimeMs: spec.limitMs }
          : { ...spec, cpus: 32, runtimeMs: 1000 };
      });
      const changed = replay(otherFuture, gridOf(32), createPolicy(name)).jobs;
      const past = (results) =>
        results
          .filter(({ submitMs }) => submitMs <= cutMs)
          .map(({ promise, startMs }) => [promise, startMs <= cutMs && startMs]);
      expect(past(changed)).toEqual(past(before));
      expect(changed).not.toEqual(before);
    },
  );
});

test('a deep queue behind reservations leaves no pool idle, however loose the limits', () => {
  const limit = 30 * HOUR;
  const jobs = many(600, (index) =>
    job(`j${index}`, {
      submit: index,
      run: 30,
      limit,
      deadline: index > 300 && index % 2 ? index + (2 + (index % 7)) * limit : undefined,
    }),
  );
  const finishes = Object.values(outcomes('auto', gridOf(1), jobs)).map(({ finishMs }) => finishMs);
  expect(Math.max(...finishes)).toBe(600 * 30_000);
});

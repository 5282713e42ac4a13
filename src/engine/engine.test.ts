import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { gridOf } from '../../test/support/builders.ts';
import { nodeScenario } from '../../test/support/node-scenarios.ts';
import { expectSoundSchedule, scenario } from '../../test/support/scenarios.ts';
import { replay } from '../../test/support/replay.ts';
import { createPolicy } from '../create-policy.ts';
import { Engine } from './engine.ts';
import { checkSanity } from '../../test/support/engine-sanity.ts';

/** An engine whose policy is the test: `round(now, act)` runs one round in which `act` proposes. */
function scripted(grid, overheads = undefined) {
  let script;
  const engine = new Engine(grid, { decide: (round) => script?.(round) }, overheads);
  const arrive = (id, spec = {}, nowMs = 0) =>
    engine.onArrival({ id, submitMs: nowMs, cpus: 1, limitMs: 100, ...spec }, nowMs);
  const round = (nowMs, act = undefined) => {
    let answer;
    script = act && ((view) => (answer = act(view, (id) => view.job(id), ...view.pools)));
    const decisions = engine.decide(nowMs);
    checkSanity(engine);
    const started = decisions.filter(({ type }) => type === 'start').map(({ run }) => run.job.id);
    return { answer, decisions, started };
  };
  return { engine, arrive, round };
}

const startAll = (round) => [...round.queue].forEach((job) => round.start(job, round.pools[0]));

describe('filters', () => {
  const pool = {
    name: 'p',
    cpus: 8,
    memoryBytes: 1024,
    features: ['avx'],
    node: { cpus: 4 },
    maxTimeMs: 60_000,
    maxCpusPerUser: 6,
  };
  const grid = { sites: [{ name: 's', price: 1, allow: ['u1'], pools: [pool] }] };

  test.each([
    [{ site: 'other' }, 'site', 'asks for the site other'],
    [{ user: 'u2' }, 'access', 'allow list lacks u2'],
    [{ cpus: 9 }, 'size', 'needs 9 CPUs, and the pool has 8'],
    [{ memoryBytes: 2048 }, 'size', 'needs 2K of memory, and the pool has 1K'],
    [{ gpus: 1 }, 'size', 'needs 1 GPU, and the pool has 0'],
    [{ cpus: 5, nodes: 1 }, 'node', 'needs 5 CPUs, and 1 node would have 4'],
    [{ features: ['avx', 'ib'] }, 'features', 'lacks the feature ib'],
    [{ limitMs: 120_000 }, 'time', 'needs 2m, and the pool allows 1m'],
    [{ cpus: 7 }, 'user-cap', 'allows a user 6'],
    [{ budget: 0 }, 'budget', 'buys no time'],
  ])('refuse %j', (spec, by, reason) => {
    expect(scripted(grid).arrive('j', { user: 'u1', ...spec })).toEqual({
      by,
      reason: expect.stringContaining(reason),
      temporary: false,
    });
  });

  test('pass a job that meets them all', () => {
    expect(scripted(grid).arrive('j', { user: 'u1', cpus: 6, features: ['avx'] })).toBeUndefined();
  });
});

describe('a policy', () => {
  test('is told why a start is refused, and whether waiting could help', () => {
    const { arrive, round } = scripted(gridOf(2, 1));
    for (const id of ['a', 'b']) arrive(id, { cpus: 2 });
    arrive('held', { after: ['a'] });
    const { answer, started } = round(0, (r, job, big, small) => [
      r.start(job('a'), big),
      r.start(job('a'), big),
      r.start(job('b'), big),
      r.start(job('b'), small),
      r.start(job('held'), small),
    ]);
    expect(started).toEqual(['a']);
    expect(answer).toMatchObject([
      undefined,
      { by: 'phase', temporary: false },
      { by: 'room', temporary: true },
      { by: 'size', temporary: false },
      { by: 'phase', temporary: true },
    ]);
  });

  test('cannot pass off a changed copy of a job, and never sees a run time', () => {
    const { arrive, round } = scripted(gridOf(1));
    arrive('a', { runtimeMs: 5 });
    expect(round(0, (_, job) => job('a')).answer).not.toHaveProperty('runtimeMs');
    expect(() => round(0, (r, job, pool) => r.start({ ...job('a'), cpus: 0 }, pool))).toThrow(
      'not in the engine',
    );
  });

  test('cannot change what the engine counts by', () => {
    const { arrive, round } = scripted(gridOf(1, 1));
    arrive('a');
    expect(() => round(0, (_r, _job, pool) => pool.free.cpus++)).toThrow(TypeError);
  });

  test('may reorder the lists of pools in place, and is checked as before', () => {
    const { engine, arrive, round } = scripted({
      sites: ['x', 'y', 'z'].map((name) => ({
        name,
        allow: name === 'z' ? ['ann'] : undefined,
        pools: [{ name, cpus: 1 }],
      })),
    });
    const [x, y, z] = engine.pools;
    arrive('any', { user: 'ann', limitMs: 1000 });
    arrive('few', { user: 'bob', limitMs: 1000 });
    const reverse = (r, job) => {
      for (const pools of [r.pools, job('any').pools, job('few').pools]) pools.reverse();
      return [
        r.canStart(job('few'), z),
        r.start(job('few'), z)?.by,
        r.reserve([{ job: job('any'), pool: x, startMs: 5000 }]),
      ];
    };
    expect(round(0, reverse).answer).toEqual([false, 'access', undefined]);
    expect(engine.pools.map(({ name }) => name)).toEqual(['x', 'y', 'z']);
    expect(engine.explain('few', 0).pools.map(({ refusal }) => refusal?.by)).toEqual([
      undefined,
      undefined,
      'access',
    ]);
    expect(engine.queueForecast().of('any', 0).pool.name).toBe('x');

    // A list that was reordered is still shared, so no copy of it is made for each job.
    arrive('more', { user: 'bob' });
    expect(engine.job('more').pools).toBe(engine.job('few').pools);
    expect(round(0, (r, job) => r.start(job('more'), y)).started).toEqual(['more']);
    checkSanity(engine);
  });

  test('keeps its assignments when it reorders the pools of a job that avoids one', () => {
    const { engine, arrive, round } = scripted(gridOf(1, 1, 1));
    const [first, second] = engine.pools;
    for (const id of ['a', 'b']) arrive(id);
    engine.avoid('b', first);
    round(0, (r, job) => {
      r.start(job('a'), second);
      r.assign(job('b'), second);
      job('a').pools.reverse();
    });
    engine.onCapacity(first, first.size, 1);
    expect(engine.job('b').phase).toBe('assigned');
  });

  test('may assign jobs, which start by rank at the agreed price', () => {
    const { engine, arrive, round } = scripted({
      sites: [{ name: 's', price: 10, pools: [{ name: 'p', cpus: 1 }] }],
    });
    for (const id of ['a', 'b']) arrive(id, { limitMs: 3_600_000 });
    const assign = (r, job, pool) => [
      r.assign(job('a'), pool, { rank: 2 }),
      r.assign(job('b'), pool, { rank: 1, price: 9 }),
    ];
    expect(round(0, assign).started).toEqual(['b']);
    expect(engine.onEnd('b', 'completed', 1_800_000).cost).toBe(4.5);
    expect(round(1_800_000).started).toEqual(['a']);
  });

  test('may stop only a restartable job, which keeps its CPUs until the stop is confirmed', () => {
    const { engine, arrive, round } = scripted(gridOf(2));
    arrive('fixed');
    arrive('movable', { restartable: true });
    round(0, startAll);
    const { answer, decisions } = round(10, (r, job) => [
      r.stop(job('fixed')),
      r.stop(job('movable')),
    ]);
    expect(answer).toMatchObject([{ by: 'restartable' }, undefined]);
    expect(decisions).toMatchObject([{ type: 'stop', run: { job: { id: 'movable' } } }]);
    expect(engine.pools[0].free.cpus).toBe(0);
    engine.onEnd('movable', 'requeued', 15);
    expect(round(15, startAll).started).toEqual(['movable']);
  });

  test('is woken when it asks, and gets the answer to its slow work', () => {
    const answers = [];
    const engine = new Engine(gridOf(1), {
      decide: (round) =>
        round.nowMs === 0 && [round.wakeAt(70), round.wakeAt(50), round.request({ n: 1 })],
      onAnswer: (id, result) => answers.push([id, result]),
    });
    const [work] = engine.decide(0);
    expect([work.input, engine.nextWakeMs]).toEqual([{ n: 1 }, 50]);
    engine.onAnswer(work.requestId, 'done', 20);
    engine.decide(20);
    expect([answers, engine.nextWakeMs]).toEqual([[[work.requestId, 'done']], Infinity]);
  });
});

describe('dependencies', () => {
  test('a failure drops the whole chain behind it', () => {
    const { engine, arrive, round } = scripted(gridOf(4));
    arrive('a');
    arrive('b', { after: ['a'] });
    arrive('c', { after: ['b', 'a'] });
    arrive('d', { after: ['c'] });
    round(0, startAll);
    engine.onEnd('a', 'failed', 5);
    const drops = round(5, startAll).decisions.map(({ type, job, dependency }) => [
      type,
      job.id,
      dependency,
    ]);
    expect(drops).toEqual([
      ['drop', 'b', 'a'],
      ['drop', 'c', 'a'],
      ['drop', 'd', 'c'],
    ]);
  });

  test('an array runs so many at a time, and its dependant waits for all of it', () => {
    const { engine, arrive, round } = scripted(gridOf(8));
    for (const task of [1, 2, 3]) arrive(`1.${task}`, { array: { id: '1', maxRunning: 2 } });
    arrive('2', { after: ['1'] });
    expect(round(0, startAll).started).toEqual(['1.1', '1.2']);
    expect(engine.explain('1.3', 0).reason).toContain('runs 2 at a time');
    const finish = (id, nowMs) => (
      engine.onEnd(id, 'completed', nowMs),
      round(nowMs, startAll).started
    );
    expect([finish('1.2', 1), finish('1.3', 2), finish('1.1', 3)]).toEqual([['1.3'], [], ['2']]);
  });
});

describe('a firm promise', () => {
  function promised() {
    const rig = scripted(gridOf(2));
    rig.arrive('running');
    rig.arrive('vip', { cpus: 2, deadlineMs: 250 });
    const { answer } = rig.round(0, (r, job, pool) => [
      r.start(job('running'), pool),
      r.promise(job('vip'), { kind: 'firm', probability: 1 }),
      r.reserve([{ job: job('vip'), pool, startMs: 99 }]),
      r.reserve([{ job: job('vip'), pool, startMs: 151 }]) ??
        r.promise(job('vip'), { kind: 'firm', probability: 1 }),
      r.reserve([{ job: job('vip'), pool, startMs: 100 }]),
      r.promise(job('vip'), { kind: 'firm', probability: 1 }),
    ]);
    return { ...rig, answer };
  }

  test('needs a reservation that is clear of limits and inside the deadline', () => {
    expect(promised().answer).toMatchObject([
      undefined,
      { by: 'promise' },
      { by: 'promise' },
      { by: 'deadline' },
      undefined,
      undefined,
    ]);
  });

  test('keeps out a start that would delay it, and is started by the engine itself', () => {
    const { engine, arrive, round } = promised();
    arrive('long', { priority: 100 }, 10);
    arrive('short', { limitMs: 90 }, 10);
    expect(round(10, startAll).started).toEqual(['short']);
    expect(engine.nextWakeMs).toBe(100);
    for (const id of ['running', 'short']) engine.onEnd(id, 'completed', 100);
    expect(round(100).started).toEqual(['vip']);
  });

  test('survives a replan that fails, and is reported when its pool shrinks', () => {
    const { engine, arrive, round } = promised();
    arrive('rival', { cpus: 2, deadlineMs: 250 });
    const replan = (r, job, pool) =>
      r.reserve([
        { job: job('rival'), pool, startMs: 100 },
        { job: job('vip'), pool, startMs: 150 },
      ]);
    expect(round(0, replan).answer).toMatchObject({ by: 'promise' });
    const tooLate = (r, job, pool) => r.reserve([{ job: job('vip'), pool, startMs: 151 }]);
    expect(round(0, tooLate).answer).toMatchObject({ by: 'deadline' });
    expect(
      round(0, (_, job) => [job('vip').reservation.startMs, job('rival').reservation]).answer,
    ).toEqual([100, undefined]);
    engine.onCapacity(engine.pools[0], { cpus: 1, memoryBytes: Infinity, gpus: 0 }, 5);
    expect(round(5).decisions).toMatchObject([
      { type: 'reserve', job: { id: 'vip' }, reservation: undefined },
    ]);
  });

  test('cannot rest on a job with no limit, and counts launch and grace', () => {
    const { arrive, round } = scripted(gridOf(1, { cpus: 1, speed: 0.5 }), {
      launchMs: 2,
      graceMs: 5,
    });
    arrive('endless', { limitMs: undefined });
    arrive('vip');
    const { answer } = round(0, (r, job, quick, slow) => [
      r.start(job('endless'), quick),
      r.reserve([{ job: job('vip'), pool: quick, startMs: 1e12 }]),
      r.firmMs(job('vip'), slow),
    ]);
    expect(answer).toMatchObject([undefined, { by: 'promise' }, 207]);
  });

  test('holds under a policy that proposes at random', () => {
    let promises = 0;
    const reckless = (dice) => {
      const known = [];
      let rolls = 0;
      const pick = (list) => list[dice[rolls++ % dice.length] % list.length];
      const stopped = new Set();
      return {
        decide(round) {
          known.push(...round.arrivals);
          for (const job of [...round.arrivals, pick(known), pick(known)].filter(Boolean)) {
            const pool = pick(round.pools);
            const fromMs = round.nowMs + pick([0, 5000, 40_000, 110_000]);
            const startMs = round
              .firmTimeline(pool)
              .earliestStart(job, round.firmMs(job, pool), fromMs);
            if (!round.reserve([{ job, pool, startMs: pick([startMs, startMs, fromMs]) }])) {
              round.promise(job, { kind: 'firm', probability: 1 });
            }
            if (!stopped.has(job) && !round.stop(job)) stopped.add(job);
          }
          for (const job of [...round.queue].reverse()) {
            for (const pool of [pick(round.pools), ...round.pools])
              round.start(job, pool, { price: pick([undefined, 1, 500]) });
            for (const pool of round.pools) round.start(job, pool);
          }
          if (round.queue.size > 0) round.wakeAt(round.nowMs + 7000);
        },
      };
    };
    const dice = fc.array(fc.nat(1000), { minLength: 31, maxLength: 31 });
    const property = fc.property(fc.oneof(scenario, nodeScenario), dice, (given, rolls) => {
      const result = replay(given.jobs, given.grid, reckless(rolls), {
        onRound: (engine) => checkSanity(engine),
      });
      expectSoundSchedule(given, result);
      promises += result.jobs.filter((job) => job.promise === 'firm').length;
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
    expect(promises).toBeGreaterThan(100);
  });
});

test('the guess for a job with no limit doubles as it is outlived', () => {
  const { engine, arrive, round } = scripted(gridOf(1));
  arrive('a', { limitMs: undefined });
  const [{ run }] = round(0, startAll).decisions;
  const guessMs = run.expectedEndMs;
  round(guessMs);
  expect([run.expectedEndMs, run.allowedMs, engine.nextWakeMs]).toEqual([
    2 * guessMs,
    Infinity,
    Infinity,
  ]);
});

test('a quote refuses what no pool could do, and changes nothing', () => {
  const engine = new Engine(
    { sites: [{ name: 's', price: 1, pools: [{ name: 'p', cpus: 1 }] }] },
    createPolicy('easy'),
  );
  const quote = (spec) =>
    engine.quote([{ id: 'q', submitMs: 0, cpus: 1, limitMs: 3_600_000, ...spec }], 0);
  expect(quote({ deadlineMs: 60_000 }).refusal.reason).toBe(
    'its limit of 1h is longer than the 1m to its deadline',
  );
  expect(quote({ budget: 0.5 }).refusal.reason).toBe('it would cost 1, and the budget is 0.5');
  expect(quote({ budget: 1, deadlineMs: 3_600_000 })).toEqual({});
  const tasks = ['a', 'b'].map((id) => ({
    id,
    submitMs: 0,
    cpus: 1,
    limitMs: 60_000,
    deadlineMs: 90_000,
  }));
  expect(engine.quote(tasks, 0).refusal.reason).toContain('together the tasks may take 2m');
  expect(engine.decide(0)).toEqual([]);
});

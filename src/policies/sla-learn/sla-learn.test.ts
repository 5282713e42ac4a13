import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { gridOf, job, outcomes, starts } from '../../../test/support/builders.ts';
import { createPolicy } from '../../create-policy.ts';
import { Engine } from '../../engine/engine.ts';
import { arrayOf } from '../../model/indexed.ts';
import { replay } from '../../simulator/replay.ts';
import { summarise } from './summary.ts';

const SEEDED = { settings: { action: 'seeded' } };

const site = (name, pool = {}, rest = {}) => ({
  name,
  ...rest,
  pools: [{ name, cpus: 1, ...pool }],
});

describe('the time slot', () => {
  test('gathers jobs briefly on an idle grid, and lets an urgent one through', () => {
    const jobs = [job('a'), job('b', { submit: 0.5 }), job('urgent', { submit: 0.2, deadline: 5 })];
    expect(starts('sla-learn', gridOf(4), jobs)).toEqual({ a: 1, b: 1, urgent: 0.2 });
  });

  test('grows under heavy load, up to its bound, and is short again once the grid is idle', () => {
    const small = Array.from({ length: 8 }, (_, index) =>
      job(`s${index}`, { submit: 100 * (index + 1) }),
    );
    const jobs = [job('big', { cpus: 9, run: 1000 }), ...small, job('late', { submit: 5000 })];
    const at = starts('sla-learn', gridOf(10), jobs, {
      settings: { action: 'pso', maxSlot: '5s' },
    });
    const waits = small.map(({ id, submitMs }) => Math.round(1000 * at[id] - submitMs));
    expect(waits).toEqual([1000, 1500, 2250, 3375, 5000, 5000, 5000, 5000]);
    expect(at.late).toBe(5001);
  });

  test('grows under light load too if the action says so', () => {
    const jobs = [job('a', { run: 1000 }), job('b', { submit: 100 })];
    const startOfB = (action) => starts('sla-learn', gridOf(10), jobs, { settings: { action } }).b;
    expect([startOfB('nearby'), startOfB('slow-down')]).toEqual([101, 101.5]);
  });

  test('wakes no grid that has nothing waiting, and explains both the wait and the choice', () => {
    const engine = new Engine(gridOf(1), createPolicy('sla-learn', SEEDED));
    engine.onArrival({ id: 'a', submitMs: 0, cpus: 1 }, 0);
    engine.decide(0);
    expect(engine.explain('a', 0).reason).toContain('time slot');
    engine.decide(engine.nextWakeMs);
    expect(engine.explain('a', 1000).reason).toMatch(
      /situation 6 .*particle swarm, which is the seeded action/,
    );
    expect(engine.nextWakeMs).toBe(Infinity);
  });
});

describe.each([1, 3])('in a batch of %i', (count) => {
  const grid = {
    sites: [
      site('home', { cpus: 4 }, { price: 2 }),
      site('cheap', { cpus: 4 }, { price: 1 }),
      site('fast', { cpus: 4, speed: 8 }, { price: 90 }),
    ],
  };
  const run = (action, deadline) => {
    const jobs = Array.from({ length: count }, (_, index) =>
      job(`j${index}`, { run: 100, deadline, origin: 'home' }),
    );
    return Object.values(outcomes('sla-learn', grid, jobs, { settings: { action } }));
  };

  test.each([
    ['nearby', 'home'],
    ['auction', 'cheap'],
    ['baco', 'fast'],
    ['pso', 'fast'],
  ])('%s sends jobs with firm promises to the %s site', (action, name) => {
    for (const result of run(action, 1000))
      expect(result).toMatchObject({ site: name, promise: 'firm' });
  });

  test('staying nearby gives way to the deadline', () => {
    for (const result of run('nearby', 50)) expect(result).toMatchObject({ site: 'fast' });
  });
});

describe('situation 1', () => {
  const grid = { sites: [site('home'), site('away', { speed: 0.5 })] };
  const young = { run: 1000, origin: 'home', restartable: true };
  const urgent = { submit: 50, run: 100, deadline: 170, priority: 90, origin: 'home' };
  const run = (youngChanges = {}, urgentChanges = {}) =>
    outcomes(
      'sla-learn',
      grid,
      [job('young', { ...young, ...youngChanges }), job('urgent', { ...urgent, ...urgentChanges })],
      SEEDED,
    );

  test('moves a young job to an idle site, and gives its place to the urgent one', () => {
    expect(run()).toMatchObject({
      young: { site: 'away', startMs: 50_000, state: 'completed' },
      urgent: { site: 'home', startMs: 50_000 },
    });
  });

  test.each([
    ['is not restartable', { restartable: false }, {}],
    ['is no longer young', {}, { submit: 500, deadline: 620 }],
    ['has a firm promise', { deadline: 9000 }, {}],
    ['is in the way of a job of low priority', {}, { priority: 50 }],
    ['is in the way of a job that can be on time elsewhere', {}, { deadline: 900 }],
  ])('leaves alone a job that %s', (_, youngChanges, urgentChanges) => {
    const result = run(youngChanges, urgentChanges).young;
    expect(result.site).toBe('home');
    expect(result.startMs).toBeLessThanOrEqual(1000);
  });

  test('moves no job twice', () => {
    const moved = (all) =>
      outcomes('sla-learn', { sites: [site('home', { speed: 1.01 }), site('away')] }, all, SEEDED)
        .young;
    const pinned = { site: 'away', origin: 'away', submit: 200, deadline: 320 };
    expect(
      moved([
        job('young', young),
        job('urgent', { ...urgent, site: 'home' }),
        job('second', { ...urgent, ...pinned }),
      ]),
    ).toMatchObject({ site: 'away', startMs: 50_000 });
  });
});

test('a run of promises holds a wide job back only as long as its patience', () => {
  const stream = Array.from({ length: 100 }, (_, index) =>
    job(`s${index}`, { submit: 40 * index, run: 100, deadline: 40 * index + 2000 }),
  );
  const startOfWide = (patience) =>
    starts('sla-learn', gridOf(3), [...stream, job('wide', { submit: 10, cpus: 3 })], {
      settings: { patience },
    }).wide;
  expect(startOfWide('never')).toBeGreaterThan(4000);
  expect(startOfWide('5m')).toBeLessThan(600);
});

describe('where the seeded action takes the only pool that urgent jobs can use', () => {
  const grid = {
    sites: [site('cheap', {}, { price: 1 }), site('fast', { speed: 4 }, { price: 9 })],
  };
  const jobs = Array.from({ length: 100 }, (_, index) => 1000 * index).flatMap((submit) => [
    job(`slack${submit}`, { submit, run: 900 }),
    ...[submit + 30, submit + 900].map((at) =>
      job(`urgent${at}`, { submit: at, run: 200, deadline: at + 100 }),
    ),
  ]);
  function run(settings, saved) {
    const policy = createPolicy('sla-learn', { settings: { explore: 0, ...settings } });
    if (saved) policy.restore(saved);
    const results = arrayOf(replay(jobs, grid, policy).jobs);
    const missed = results.filter(({ finishMs, deadlineMs }) => finishMs > deadlineMs).length;
    return { missed, saved: JSON.parse(JSON.stringify(policy.save())) };
  }

  test('learning leaves that pool free', () => {
    expect(run({ action: 'seeded' }).missed).toBe(100);
    const { missed, saved } = run({});
    expect(missed).toBe(30);
    expect(summarise(saved).situations[5]).toMatchObject({
      action: 'auction',
      proven: true,
      ruledOut: ['make-room', 'slow-down', 'nearby', 'baco', 'pso'],
    });
    expect(run({}, saved).missed).toBe(0);
  });
});

describe('experience', () => {
  function trained() {
    const policy = createPolicy('sla-learn', { settings: { recluster: 30, memory: 50 } });
    const jobs = Array.from({ length: 120 }, (_, index) =>
      job(`j${index}`, {
        submit: 20 * index ** 2,
        run: 600,
        deadline: 20 * index ** 2 + 900 * (1 + (index % 3)),
      }),
    );
    replay(jobs, gridOf(2, 2), policy);
    return JSON.parse(JSON.stringify(policy.save()));
  }

  test('survives being stored', () => {
    const saved = trained();
    const successor = createPolicy('sla-learn');
    successor.restore(saved);
    expect(successor.save()).toEqual(saved);
    expect(saved.records).toHaveLength(50);
    expect(saved.clusters.length).toBeGreaterThan(6);
  });

  test('of version 1 opens whole, with no action ruled out', () => {
    const file = new URL('../../../test/fixtures/experience-1-sla-learn.json', import.meta.url);
    const { state } = JSON.parse(readFileSync(file, 'utf8'));
    const policy = createPolicy('sla-learn');
    policy.restore(state);
    const { clusters, records, sinceClustering, requests, hours } = state;
    expect(policy.save()).toMatchObject({ clusters, records, sinceClustering, requests, hours });
    expect(summarise(state).situations.flatMap(({ ruledOut }) => ruledOut)).toEqual([]);
  });

  test('finds that each job of ten minutes uses a 24th of an hour of four CPUs', () => {
    const { line } = summarise(trained());
    expect(line.slope).toBeCloseTo(1 / 24, 2);
    expect(line.rSquared).toBeGreaterThan(0.9);
  });

  test.each([
    [{ version: 3 }, 'reads version 2'],
    [{ clusters: [] }, 'six seeded situations'],
    [{ risks: [{ kind: 3, batches: 40, extra: { baco: 0 } }] }, 'risks.0.extra'],
    [{ hours: [[1, 7]] }, 'hours.0.1'],
  ])('is refused with %j', (damage, message) => {
    const policy = createPolicy('sla-learn');
    expect(() => policy.restore({ ...policy.save(), ...damage })).toThrow(message);
  });
});

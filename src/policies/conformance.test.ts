import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { gridOf } from '../../test/support/builders.ts';
import { expectSoundSchedule, scenario } from '../../test/support/scenarios.ts';
import { expectRunsFitNodes, nodeScenario } from '../../test/support/node-scenarios.ts';
import { replay } from '../../test/support/replay.ts';
import { Engine } from '../engine/engine.ts';
import { createPolicy } from '../create-policy.ts';
import { POLICIES } from './registry.ts';
import { checkSanity } from '../../test/support/engine-sanity.ts';

describe.each(POLICIES.map(({ name }) => name))('%s', (name) => {
  const run = ({ grid, jobs }, hooks = {}) =>
    replay(jobs, grid, createPolicy(name, { seed: 7 }), hooks);
  const forAll = (numRuns, ...property) =>
    fc.assert(fc.property(...property), { seed: 1, numRuns });

  test('ends every job, overbooks no pool, and starts nothing before its time', () => {
    forAll(60, scenario, (given) => {
      expectSoundSchedule(given, run(given, { onRound: (engine) => checkSanity(engine) }));
    });
  });

  test('fills no node beyond its size, charges for whole nodes, and keeps firm promises there', () => {
    forAll(25, nodeScenario, (given) => {
      const results = run(given, { onRound: (engine) => checkSanity(engine) });
      expectSoundSchedule(given, results);
      expectRunsFitNodes(given, results);
    });
  });

  test('gives the same schedule for the same seed, whatever it is asked on the way', () => {
    const pester = (engine) => {
      engine.quote([{ id: 'probe', submitMs: 0, cpus: 1, limitMs: 1000, deadlineMs: 1e9 }], 0);
      for (const pool of engine.pools) for (const job of pool.assigned) engine.explain(job.id, 0);
    };
    forAll(20, fc.oneof(scenario, nodeScenario), (given) => {
      expect(run(given, { onRound: pester })).toEqual(run(given));
    });
  });

  test('decides nothing by the future', () => {
    forAll(15, scenario, fc.integer({ min: 0, max: 80_000 }), ({ grid, jobs: all }, cutMs) => {
      const jobs = all.map((job) => ({ ...job, after: [], inputBytes: 0, restartable: false }));
      const before = run({ grid, jobs }).jobs;
      const endedByCut = new Set(
        before.filter((job) => job.finishMs <= cutMs).map((job) => job.id),
      );
      const otherFuture = jobs
        .filter((job) => job.submitMs <= cutMs)
        .map((job) => (endedByCut.has(job.id) ? job : { ...job, runtimeMs: job.limitMs }));
      const past = (results) =>
        results.filter((job) => job.startMs <= cutMs).map((job) => [job.id, job.pool, job.startMs]);
      expect(past(run({ grid, jobs: otherFuture }).jobs)).toEqual(past(before));
    });
  });

  test('picks up running and waiting jobs after a restart', () => {
    const policy = createPolicy(name);
    const engine = new Engine(gridOf(1), policy);
    const spec = (id) => ({ id, submitMs: 0, cpus: 1, limitMs: 1000, deadlineMs: 9000 });
    engine.onRecovered(
      spec('running'),
      { run: { pool: engine.pools[0], startMs: 0, price: 0 } },
      10,
    );
    engine.onRecovered(spec('waiting'), {}, 10);
    engine.onEnd('running', 'completed', 20);
    for (let nowMs = 20; nowMs < 9000 && engine.pools[0].free.cpus > 0; nowMs += 100) {
      for (const { type, requestId, input } of engine.decide(nowMs)) {
        if (type === 'work') engine.onAnswer(requestId, policy.work(input), nowMs);
      }
    }
    expect([...engine.pools[0].running].map((run) => run.job.id)).toEqual(['waiting']);
  });

  test('runs jobs that have no limit, overrun their guess, and lose their pool for a while', () => {
    const policy = createPolicy(name);
    const engine = new Engine(gridOf(2, 2), policy, { launchMs: 2000, graceMs: 5000 });
    const [first] = engine.pools;
    const endsMs = new Map();
    const ended = [];
    for (let id = 0; id < 12; id++)
      engine.onArrival({ id: `j${id}`, submitMs: 0, cpus: 1 + (id % 2) }, 0);
    engine.onEnd('j11', 'cancelled', 0);

    const HOUR = 3_600_000;
    // Rounds come late, as they do on a real clock.
    for (let nowMs = 0; ended.length < 11 && nowMs < 100 * HOUR; nowMs += HOUR / 4) {
      for (const [id, endMs] of endsMs) {
        if (endMs > nowMs) continue;
        ended.push(engine.onEnd(id, 'completed', nowMs).job.id);
        endsMs.delete(id);
      }
      if (nowMs === HOUR / 2) engine.onCapacity(first, { cpus: 0, memoryBytes: 0, gpus: 0 }, nowMs);
      if (nowMs === 3 * HOUR)
        engine.onCapacity(first, { cpus: 2, memoryBytes: Infinity, gpus: 0 }, nowMs);
      for (const decision of engine.decide(nowMs)) {
        if (decision.type === 'work')
          engine.onAnswer(decision.requestId, policy.work(decision.input), nowMs);
        if (decision.type !== 'start') continue;
        expect(decision.run.pool.capacity.cpus).toBeGreaterThan(0);
        endsMs.set(decision.run.job.id, nowMs + HOUR);
      }
      checkSanity(engine);
    }
    expect(new Set(ended).size).toBe(11);
  });
});

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { gridOf, job } from '../../test/support/builders.ts';
import { nodeScenario } from '../../test/support/node-scenarios.ts';
import { scenario } from '../../test/support/scenarios.ts';
import { replay } from '../../test/support/replay.ts';
import { createPolicy } from '../create-policy.ts';
import { isFinal } from '../model/job.ts';
import { POLICIES } from '../policies/registry.ts';
import { simulate } from '../simulate.ts';
import { checkSanity } from '../../test/support/engine-sanity.ts';

const faults = fc.record({
  seed: fc.nat(1000),
  outages: fc.constantFrom(
    undefined,
    { meanUpMs: 30_000, meanDownMs: 20_000 },
    { meanUpMs: 300_000, meanDownMs: 5000 },
  ),
  stallShare: fc.constantFrom(0, 0.1, 0.6),
  requeue: fc.constantFrom(true, true, false),
});

function expectNoneOverbooked(engine) {
  checkSanity(engine);
  for (const { free } of engine.pools)
    expect(Math.min(free.cpus, free.memoryBytes, free.gpus)).toBeGreaterThanOrEqual(0);
}

test.each(POLICIES.map(({ name }) => name))(
  'under %s, every job ends, no pool is overbooked, and a seed gives one result',
  { tags: 'slow' },
  (name) => {
    const property = fc.property(
      fc.oneof(scenario, nodeScenario),
      faults,
      ({ grid, jobs }, failures) => {
        const run = (onRound) => replay(jobs, grid, createPolicy(name), { failures, onRound });
        const result = run(expectNoneOverbooked);
        expect(result.jobs.filter(({ state }) => !isFinal(state))).toEqual([]);
        expect(result.jobs.filter(({ state }) => state === 'lost')).toHaveLength(
          result.failures.lost,
        );
        expect(run(undefined)).toEqual(result);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 25 });
  },
);

describe('a stall', () => {
  const run = (failures, seed = 1) =>
    simulate(
      { jobs: [job('a', { run: 600 })] },
      { policy: 'easy', grid: gridOf(1, 1), failures, seed },
    );

  test('is noticed at one and a half times the limit, and rescheduled three times', () => {
    const { jobs, summary } = run({ stallShare: 1 });
    expect(jobs[0]).toMatchObject({ state: 'lost', finishMs: 4 * 900_000 });
    expect(summary.failures).toEqual({ outages: 0, stalls: 4, requeued: 3, lost: 1 });
  });

  test('loses the job at once without requeueing', () => {
    const { jobs } = run({ stallShare: 1, requeue: false });
    expect(jobs[0]).toMatchObject({ state: 'lost', finishMs: 900_000 });
  });

  test('sends the job to another pool', () => {
    const runs = Array.from({ length: 30 }, (_, seed) => run({ stallShare: 0.5 }, seed));
    const once = runs.filter(({ summary }) => summary.failures.stalls === 1);
    expect(new Set(once.map(({ jobs }) => `${jobs[0].state} ${jobs[0].pool}`))).toEqual(
      new Set(['completed p2']),
    );
  });
});

test('one seed gives every policy the same outages, and another seed others', () => {
  const jobs = Array.from({ length: 60 }, (_, index) => job(`j${index}`, { submit: 10 * index }));
  const outagesUnder = (name, seed, stallShare = 0) => {
    const failures = { seed, stallShare, outages: { meanUpMs: 60_000, meanDownMs: 20_000 } };
    const switches = [];
    const policy = createPolicy(name);
    const passOn = policy.onCapacity?.bind(policy);
    policy.onCapacity = (pool, view) => {
      if (view.nowMs < 590_000) switches.push([view.nowMs, pool.name, pool.capacity.cpus]);
      passOn?.(pool, view);
    };
    replay(jobs, gridOf(2, 1), policy, { failures });
    return switches;
  };
  const switches = outagesUnder('easy', 1);
  expect(switches.length).toBeGreaterThan(10);
  expect(outagesUnder('random', 1)).toEqual(switches);
  expect(outagesUnder('auto', 1, 0.2)).toEqual(switches);
  expect(outagesUnder('easy', 2)).not.toEqual(switches);
});

test('a policy that starts nothing is reported, though outages go on', () => {
  const failures = { seed: 1, outages: { meanUpMs: 5000, meanDownMs: 5000 } };
  expect(() => replay([job('a')], gridOf(1), { decide: () => undefined }, { failures })).toThrow(
    'left 1 job waiting',
  );
});

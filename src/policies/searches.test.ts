import { expect, test } from 'vitest';
import { gridOf, job, outcomes, starts } from '../../test/support/builders.ts';
import { replay } from '../simulator/replay.ts';
import { createPolicy } from '../create-policy.ts';

test.each(['fcm-ga', 'pso'])('%s runs the shortest job of a queue first', (policy) => {
  const jobs = [job('long', { run: 900 }), job('short', { run: 1 }), job('middle', { run: 100 })];
  expect(starts(policy, gridOf(1), jobs)).toEqual({ short: 0, middle: 1, long: 101 });
});

test("fcm-ga names a job's class, which goes by its limit and not its width", () => {
  const jobs = [
    job('wide', { run: 50, cpus: 8 }),
    job('middle', { run: 100 }),
    job('long', { run: 300 }),
  ];
  const reasons = [];
  replay(jobs, gridOf(8, 8), createPolicy('fcm-ga'), {
    onRound(engine) {
      for (const pool of engine.pools)
        for (const run of pool.running) reasons[run.job.id] = run.rationale.reason;
    },
  });
  const classes = reasons.map((reason) => /as a (\w+) job/.exec(reason)[1]);
  expect(classes).toEqual(['light', 'medium', 'heavy']);
});

test('no two batch policies place a batch alike', () => {
  const grid = gridOf(4, { cpus: 2, speed: 3 }, { cpus: 8, speed: 0.5 }, { cpus: 3, speed: 1.5 });
  const jobs = Array.from({ length: 80 }, (_, index) =>
    job(`j${index}`, { run: 5 + ((index * 37) % 101), cpus: 1 + (index % 3) }),
  );
  const policies = ['fcm-ga', 'pso', 'cuckoo-search', 'hill-climb', 'baco', 'min-min', 'max-min'];
  const placements = policies.map((policy) => {
    const results = Object.values(outcomes(policy, grid, jobs));
    return results.map((result) => result.pool).join();
  });
  expect(new Set(placements).size).toBe(policies.length);
});

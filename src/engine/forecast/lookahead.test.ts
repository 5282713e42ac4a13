import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { replay } from '../../../test/support/replay.ts';
import { scenario } from '../../../test/support/scenarios.ts';
import { createPolicy } from '../../create-policy.ts';
import { POLICIES } from '../../policies/registry.ts';

const repeatable = POLICIES.filter(({ seeded }) => !seeded).map(({ name }) => name);

/** The scenario with true limits, and with its times stretched so that waits of hours occur. */
function withTrueLimits({ grid, jobs }, stretch) {
  const ms = (value) => value && value * stretch;
  return {
    grid,
    jobs: jobs.map((job) => ({
      ...job,
      submitMs: ms(job.submitMs),
      runtimeMs: ms(job.runtimeMs),
      limitMs: ms(job.runtimeMs),
      deadlineMs: ms(job.deadlineMs),
      budget: job.budget && job.budget * stretch * 100,
    })),
  };
}

describe.each(repeatable)('%s, with true limits and no further arrivals', (name) => {
  test('starts each job when and where it was forecast', () => {
    let compared = 0;
    const property = fc.property(scenario, fc.constantFrom(1, 600), (given, stretch) => {
      const { grid, jobs } = withTrueLimits(given, stretch);
      const lastMs = Math.max(...jobs.map(({ submitMs }) => submitMs));
      let expected;
      const onRound = (engine, nowMs) => {
        if (nowMs < lastMs || expected) return;
        const forecast = engine.queueForecast();
        expected = jobs.flatMap(({ id }, index) => {
          const job = engine.job(String(index));
          if (!job || job.run) return [];
          const { pool, startMs, finishMs } = forecast.of(job.id, nowMs);
          return { id, pool: pool.name, startMs: startMs + pool.transferMs(job), finishMs };
        });
      };
      const results = replay(jobs, grid, createPolicy(name), { onRound }).jobs;
      const real = expected?.map(({ id }) => results.find((result) => result.id === id));
      compared += real?.length ?? 0;
      expect(real ?? []).toMatchObject(expected ?? []);
    });
    fc.assert(property, { seed: 1, numRuns: Number(process.env.RUNS ?? 40) });
    expect(compared).toBeGreaterThan(50);
  });
});

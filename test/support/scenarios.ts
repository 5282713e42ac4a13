import fc from 'fast-check';
import { expect } from 'vitest';

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const seconds = (min, max) => fc.integer({ min, max }).map((value) => value * 1000);

const pool = fc.record({
  cpus: fc.integer({ min: 1, max: 8 }),
  memoryBytes: maybe(fc.integer({ min: 4, max: 16 })),
  gpus: fc.integer({ min: 0, max: 2 }),
  speed: fc.constantFrom(0.5, 1, 1, 1.5, 3),
  features: fc.subarray(['avx']),
  maxCpusPerUser: fc.constantFrom(undefined, undefined, undefined, 3),
});

const site = fc.record({
  price: fc.constantFrom(0, 36, 90),
  bytesPerSecond: maybe(fc.constant(100)),
  allow: fc.constantFrom(undefined, undefined, undefined, ['u1']),
  pools: fc.array(pool, { minLength: 1, maxLength: 3 }),
});

const row = fc.record({
  submitMs: seconds(0, 60),
  runtimeMs: seconds(1, 40),
  slackMs: fc.oneof(fc.constant(0), seconds(0, 60)),
  cpus: fc.constantFrom(1, 1, 1, 2, 3, 4, 8),
  memoryBytes: maybe(fc.integer({ min: 1, max: 8 })),
  gpus: fc.constantFrom(0, 0, 0, 1),
  features: fc.constantFrom([], [], [], ['avx']),
  user: fc.constantFrom('u1', 'u2'),
  priority: maybe(fc.integer({ min: 0, max: 100 })),
  withinMs: maybe(seconds(1, 300)),
  budget: fc.constantFrom(undefined, undefined, undefined, 0.5, 5),
  origin: fc.constantFrom(undefined, 's0', 's1'),
  inputBytes: fc.constantFrom(0, 250),
  restartable: fc.boolean(),
  follows: fc.array(fc.nat(), { maxLength: 2, size: 'xsmall' }),
  chained: fc.constantFrom(false, false, true),
});

/** A small unequal grid and a crowded log that uses every field, with many events at one instant. */
export const scenario = fc
  .record({
    sites: fc.array(site, { minLength: 1, maxLength: 3 }),
    rows: fc.array(row, { minLength: 1, maxLength: 40, size: 'max' }),
  })
  .map(({ sites, rows }) => ({
    grid: {
      sites: sites.map((spec, s) => ({
        ...spec,
        name: `s${s}`,
        pools: spec.pools.map((poolSpec, p) => ({ ...poolSpec, name: `s${s}p${p}` })),
      })),
    },
    jobs: rows.map(({ slackMs, withinMs, follows, chained, ...rest }, index) => ({
      ...rest,
      id: `j${index}`,
      limitMs: rest.runtimeMs + slackMs,
      deadlineMs: withinMs && rest.submitMs + withinMs,
      after: chained && index > 0 ? follows.map((pick) => `j${pick % index}`) : [],
    })),
  }));

/** Checks a finished schedule against its inputs alone, with none of the engine's code. */
export function expectSoundSchedule({ grid, jobs }, { jobs: results, skipped }) {
  const specs = new Map(jobs.map((spec) => [spec.id, spec]));
  const byId = new Map(results.map((result) => [result.id, result]));
  expect(results.length + Object.values(skipped).reduce((a, b) => a + b, 0)).toBe(jobs.length);

  const holds = [];
  for (const result of results) {
    const spec = specs.get(result.id);
    const dependencies = spec.after.map((id) => byId.get(id));
    if (dependencies.some(({ state }) => state !== 'completed')) {
      expect(result).toMatchObject({ state: 'cancelled', startMs: undefined });
      continue;
    }
    const site = grid.sites.find(({ name }) => name === result.site);
    const pool = site.pools.find(({ name }) => name === result.pool);
    const travels = spec.origin && spec.origin !== site.name && site.bytesPerSecond;
    const boundMs = result.startMs - (travels ? (1000 * spec.inputBytes) / site.bytesPerSecond : 0);
    holds.push({ pool, spec, fromMs: boundMs, toMs: result.finishMs });

    expect(boundMs).toBeGreaterThanOrEqual(
      Math.max(spec.submitMs, ...dependencies.map((d) => d.finishMs)),
    );
    expect(pool.features).toEqual(expect.arrayContaining(spec.features));
    expect(site.allow ?? [spec.user]).toContain(spec.user);
    expect(result.cost).toBeLessThanOrEqual((spec.budget ?? Infinity) + 1e-9);
    if (result.state === 'timeout') {
      expect(result.cost).toBeCloseTo(spec.budget, 2);
    } else {
      expect(result.state).toBe('completed');
      expect(result.finishMs - result.startMs).toBe(Math.round(spec.runtimeMs / pool.speed));
    }
    if (result.promise === 'firm') expect(result.finishMs).toBeLessThanOrEqual(spec.deadlineMs);
  }

  for (const { pool, spec, fromMs } of holds) {
    const beside = holds.filter((h) => h.pool === pool && h.fromMs <= fromMs && fromMs < h.toMs);
    const total = (field, of = beside) => of.reduce((sum, h) => sum + (h.spec[field] ?? 0), 0);
    for (const field of ['cpus', 'memoryBytes', 'gpus']) {
      expect(total(field)).toBeLessThanOrEqual(pool[field] ?? Infinity);
    }
    const sameUser = beside.filter((h) => h.spec.user === spec.user);
    expect(total('cpus', sameUser)).toBeLessThanOrEqual(pool.maxCpusPerUser ?? Infinity);
  }
}

import { mean } from 'simple-statistics';
import { describe, expect, test } from 'vitest';
import { HOUR, ids, machine, MINUTE, world } from '../../../test/support/engine-world.ts';
import { replay } from '../../../test/support/replay.ts';
import { createPolicy } from '../../create-policy.ts';
import { Random } from '../../methods/random.ts';

const sites = ids(20, 'site').map((name, n) =>
  machine(name, [4, 8, 16][n % 3], { speed: 1 + (n % 4) / 4 }),
);

const KINDS = {
  alike: () => ({ cpus: 1, limitMs: HOUR }),
  mixed: (random) => ({
    cpus: random.pick([1, 1, 2, 4, 8]),
    limitMs: random.pick([10, 30, 60, 240]) * MINUTE,
  }),
  'too wide to pack': (random) => ({
    cpus: random.next() < 0.05 ? 1 : 9,
    limitMs: HOUR,
    site: 'site2',
  }),
  'half for one site': (random) => ({
    cpus: 2,
    limitMs: random.pick([10, 60]) * MINUTE,
    site: random.pick(['site2', undefined]),
  }),
};

const expectNear = (found, truth) => expect(Math.abs(found / truth - 1)).toBeLessThan(0.1);
const meanStartMs = (jobs, from) => mean(jobs.slice(from, from + 500).map((job) => job.startMs));

describe('behind 8,000 jobs', () => {
  test.each(Object.keys(KINDS))('that are %s, starts are forecast within a tenth', (kind) => {
    const random = new Random(1);
    const { engine, spec, decide } = world('easy', ...sites);
    const specs = ids(8000).map((id) => spec(id, KINDS[kind](random)));
    const last = spec('last', { cpus: 8, limitMs: 4 * HOUR, site: 'site2' });
    for (const each of specs) engine.onArrival(each, 0);
    decide();

    const workload = [...specs, last].map((each) => ({ ...each, runtimeMs: each.limitMs }));
    const { jobs } = replay(workload, { sites }, createPolicy('easy'));
    expectNear(engine.forecast([last], 0).startMs, jobs.at(-1).startMs);
    const queueForecast = engine.queueForecast();
    const expected = specs.map(({ id }) => queueForecast.of(id, 0));
    for (const from of [2000, 4500, 7500])
      expectNear(meanStartMs(expected, from), meanStartMs(jobs, from));
  });

  test('among which a few want a scarce pool, each counts', () => {
    const { engine, spec, decide } = world('easy', machine('a', 8), machine('scarce', 1));
    for (const [n, id] of ids(8000).entries())
      engine.onArrival(spec(id, { site: n % 800 === 0 ? 'scarce' : 'a', limitMs: HOUR }), 0);
    decide();
    expectNear(engine.forecast([spec('last', { site: 'scarce' })], 0).startMs, 10 * HOUR);
  });

  test('of which some want a GPU that is down, the others have a forecast', () => {
    const { engine, spec, decide } = world('easy', {
      name: 'a',
      pools: [{ name: 'p', cpus: 4, gpus: 1 }],
    });
    engine.onCapacity(engine.pools[0], { cpus: 4, memoryBytes: Infinity, gpus: 0 }, 0);
    for (const [n, id] of ids(8000).entries())
      engine.onArrival(spec(id, { gpus: n % 2, limitMs: HOUR }), 0);
    decide();
    expectNear(engine.forecast([spec('last')], 0).startMs, 1000 * HOUR);
  });

  test('an array that arrives after the forecast takes room for all its tasks', () => {
    const { engine, spec, decide } = world('easy', machine('a', 1));
    for (const id of ids(8000)) engine.onArrival(spec(id), 0);
    decide();
    const queueForecast = engine.queueForecast();
    expectNear(queueForecast.of('j7999', 0).startMs, 8000 * MINUTE);
    for (const id of ids(4000, 'task')) engine.onArrival(spec(id, { array: { id: 'late' } }), 0);
    expectNear(queueForecast.of('task3999', 0).startMs, 12_000 * MINUTE);
  });

  test('that are all reserved, a quote comes after them', () => {
    const { engine, spec, decide, quote } = world('auto', machine('a', 4), machine('b', 6));
    for (const id of ids(8000)) engine.onArrival(spec(id, { deadlineMs: 100 * HOUR }), 0);
    decide();
    expect(engine.job('j7999').reservation).toBeDefined();
    expectNear(quote({ deadlineMs: 200 * HOUR }).forecast.startMs, 800 * MINUTE);
    expectNear(engine.queueForecast().of('j5000', 0).startMs, 500 * MINUTE);
  });
});

test('quotes at one instant do not queue behind each other, and do behind a submission', () => {
  const { quote, submit } = world('auto', machine('lab', 1));
  const terms = { deadlineMs: HOUR };
  submit(['running', 'reserved'], terms);
  const startsMs = [quote(terms), quote(terms)].map(({ forecast }) => forecast.startMs);
  submit('another', terms);
  expect([...startsMs, quote(terms).forecast.startMs]).toEqual([
    2 * MINUTE,
    2 * MINUTE,
    3 * MINUTE,
  ]);
});

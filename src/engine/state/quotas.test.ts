import { describe, expect, test } from 'vitest';
import { cluster, HOUR, ids, machine, MINUTE, world } from '../../../test/support/engine-world.ts';
import { POLICIES } from '../../policies/registry.ts';
import { fullQuote, negotiate } from '../quotes/negotiation.ts';
import { runToEnd } from '../quotes/search.ts';

const quota = (of, most) => ({ quotas: [{ id: 'q', name: 'Limit', of, most }] });
const WORKS = { downtimes: [{ name: 'works', startMs: 30 * MINUTE, endMs: 150 * MINUTE }] };
const at = (site, rest) => ({
  ...{ site, pool: 'p', longestMs: Infinity, quotas: [], downtimes: [] },
  ...{ defaultLimitMs: Infinity, addedToLimitMs: 0, ...rest },
});
const inBoth = (rest) => ({ conditions: [at('a', rest), at('b', rest)] });
const hours = ({ forecast }) => Math.round(forecast.finishMs / HOUR);

function idleClusters(policy = 'auto') {
  const pools = [{ name: 'p', cpus: 8, gpus: 8 }];
  const grid = world(policy, cluster('a', 8, { pools }), cluster('b', 8, { pools }));
  for (const site of ['a', 'b']) grid.report(site, 8);
  return grid;
}
const tasks = (grid, count, rest) =>
  ids(count, 't').map((id) => grid.spec(id, { limitMs: HOUR, array: { id: 't' }, ...rest }));

describe('a quota that two pools share', () => {
  test.each(POLICIES.map(({ name }) => name))('is kept by %s, and all the jobs run', (name) => {
    const grid = idleClusters(name);
    grid.submit(ids(9), inBoth(quota('jobs', 3)));
    for (let left = 9; left > 0; left--) {
      grid.pass(MINUTE);
      const started = ids(9).filter(grid.siteOf);
      expect(started.length).toSatisfy((count) => count >= 1 && count <= 3);
      grid.end(started[0]);
    }
  });

  test.each(['cpus', 'gpus', 'jobs'])('of %s bounds the odds', (of) => {
    const grid = idleClusters();
    const verdict = (deadlineMs) =>
      grid.engine.verdict(tasks(grid, 16, { deadlineMs, gpus: 1, ...inBoth(quota(of, 4)) }), 0);
    expect(verdict(3 * HOUR).refusal.reason).toMatch(/allows our jobs 4 \w+ at a time \(Limit\)/);
    expect([verdict(5 * HOUR).promise.kind, hours(verdict(5 * HOUR))]).toEqual(['likely', 4]);
  });

  test('bounds the estimate of a deep queue', () => {
    const grid = idleClusters();
    const limited = inBoth(quota('jobs', 4));
    grid.submit(ids(4000), { limitMs: HOUR, ...limited });
    expect(hours(grid.quote(limited)) / 1000).toBeCloseTo(1, 1);
  });

  test('is not taken by narrow jobs while a wide one waits for it', () => {
    const grid = idleClusters('easy');
    const limited = { site: 'a', ...inBoth(quota('cpus', 4)) };
    grid.submit('first', limited);
    grid.submit('wide', { cpus: 4, ...limited });
    grid.submit('long', { limitMs: HOUR, ...limited });
    grid.end('first');
    expect(['wide', 'long'].map(grid.siteOf)).toEqual(['a', undefined]);
  });

  test('of nothing allows no promise, and leaves the answer to the site', () => {
    const grid = idleClusters();
    const barred = inBoth(quota('jobs', 0));
    expect(grid.quote({ deadlineMs: HOUR, ...barred }).refusal.reason).toContain('0 jobs');
    grid.submit('j', barred);
    expect(grid.siteOf('j')).toBeDefined();
  });
});

test("maxCpusPerUser bounds a user's odds, and not another's", () => {
  const grid = world('auto', { name: 'a', pools: [{ name: 'p', cpus: 8, maxCpusPerUser: 4 }] });
  const verdict = grid.engine.verdict(tasks(grid, 16, { deadlineMs: 3 * HOUR }), 0);
  expect([verdict.promise, hours(verdict)]).toEqual([undefined, 4]);
  grid.submit(ids(300), { user: 'busy', limitMs: HOUR, deadlineMs: 100 * HOUR });
  expect(grid.quote({ deadlineMs: 5 * MINUTE }).promise.kind).toBe('likely');
});

describe('a downtime', () => {
  test.each([
    [{ limitMs: 45 * MINUTE }, {}, 150],
    [{ limitMs: 28 * MINUTE }, {}, 0],
    [{ limitMs: 28 * MINUTE }, { addedToLimitMs: 2.5 * MINUTE }, 150],
    [{ limitMs: undefined }, {}, 150],
    [{ limitMs: undefined }, { defaultLimitMs: 10 * MINUTE }, 0],
  ])('puts the start of %j under %j at minute %i', (job, rest, minute) => {
    const { forecast } = idleClusters().quote({ ...job, ...inBoth({ ...WORKS, ...rest }) });
    expect(Math.round(forecast.startMs / MINUTE)).toBe(minute);
  });

  test('is met by the later tasks of an array', () => {
    const grid = idleClusters();
    const terms = { limitMs: 20 * MINUTE, deadlineMs: HOUR, ...inBoth(WORKS) };
    expect(fullQuote(grid.engine, tasks(grid, 16, terms), 0).promise.kind).toBe('likely');
    const { refusal } = fullQuote(grid.engine, tasks(grid, 17, terms), 0);
    expect(refusal.reason).toContain('the reservation works');
  });

  test.each(['auto', 'easy', 'mct'])('sends a job elsewhere under %s', (name) => {
    const grid = idleClusters(name);
    grid.submit('j', { limitMs: HOUR, conditions: [at('a', WORKS)] });
    expect(grid.siteOf('j')).toBe('b');
  });
});

describe('a likely promise that the forecast contradicts', () => {
  /** The policy's estimate overlooks the job that runs. */
  function hopeful() {
    const grid = world('fcfs', machine('a', 1));
    grid.submit('ahead', { limitMs: HOUR });
    const promise = { kind: 'likely', probability: 0.99 };
    const forecast = { pool: grid.pool('a'), startMs: 0, finishMs: MINUTE, cost: 0 };
    grid.policy.quote = () => ({ promise, forecast });
    grid.policy.onWithheld = () => undefined;
    const { decide } = grid.policy;
    grid.policy.decide = (round) => {
      for (const job of round.arrivals) round.promise(job, promise);
      decide(round);
    };
    return grid;
  }

  test('is refused, with an offer that the forecast meets', () => {
    const grid = hopeful();
    const specs = [grid.spec('j', { deadlineMs: 10 * MINUTE })];
    const options = { onRefusal: 'accept', checksPromises: true };
    const { quote, changes } = runToEnd(negotiate(grid.engine, specs, 0, options));
    expect([quote.promise, quote.refusal.by]).toEqual([undefined, 'deadline']);
    expect(Math.round(changes.deadlineMs / MINUTE)).toBe(61);
  });

  test('is taken back from a job that was queued without asking', () => {
    const grid = hopeful();
    grid.submit('late', { deadlineMs: 10 * MINUTE });
    grid.submit('early', { deadlineMs: 2 * HOUR });
    const kept = grid.engine.withoutLatePromises(grid.decisions);
    expect(kept.flatMap(({ type, job }) => (type === 'promise' ? job.id : []))).toEqual(['early']);
    expect(grid.engine.job('late').promise).toBeUndefined();
  });
});

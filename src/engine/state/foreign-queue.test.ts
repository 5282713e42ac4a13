import { describe, expect, test } from 'vitest';
import {
  cluster,
  HOUR,
  ids,
  machine,
  MINUTE,
  SECOND,
  world,
} from '../../../test/support/engine-world.ts';
import { POLICIES } from '../../policies/registry.ts';
import { counterOffers } from '../quotes/negotiation.ts';
import { runToEnd } from '../quotes/search.ts';
import { WaitModel } from '../waits/wait-model.ts';

/** As a partner reports it. */
const HOUR_LONG = { hidesOthers: true, waitsMs: [50 * MINUTE, HOUR, HOUR, 70 * MINUTE] };
const between = (least, most) => expect.toSatisfy((ms) => ms > least && ms < most);
const ABOUT_AN_HOUR = between(20 * MINUTE, 90 * MINUTE);

/** A full cluster, whose model has seen so many jobs wait for about an hour there. */
function taught(name, count) {
  const grid = world(name, cluster('a', 8));
  for (let n = 0; n < count; n++) {
    const job = { id: `past${n}`, user: 'them', cpus: 1, limitMs: MINUTE, submitMs: grid.nowMs };
    grid.report('a', 0);
    grid.report('a', 0, { jobs: [job] });
    const startMs = (grid.nowMs += (50 + (n % 20)) * MINUTE);
    grid.report('a', 0, { jobs: [{ ...job, startMs, endMs: startMs }] });
  }
  grid.nowMs += HOUR;
  grid.report('a', 0);
  return grid;
}

/** Someone else's job, which has just taken these CPUs. */
const heldFor = (limitMs, cpus) => ({
  jobs: [{ id: 'theirs', user: 'them', cpus, limitMs, submitMs: 0, startMs: 0 }],
});

describe.each(POLICIES.map(({ name }) => name))('%s', (name) => {
  const burst = (idleInA, report) => {
    const grid = world(name, cluster('a', 8), cluster('b', 8));
    grid.report('a', idleInA, report);
    grid.report('b', 8);
    grid.submit(ids(16));
    grid.pass(15 * SECOND);
    return ids(16).map(grid.siteOf);
  };

  test('a burst uses two idle clusters', () => {
    expect(burst(8, {})).toEqual(expect.arrayContaining(['a', 'b']));
  });

  test.each([
    ['no waits seen', {}],
    ['jobs that began at once', { waitsMs: [0, 900, 1200], ...heldFor(10 * MINUTE, 8) }],
    ['long waits', HOUR_LONG],
  ])('a burst avoids a cluster that is full, with %s', (_, report) => {
    const sites = burst(0, report);
    expect(sites).not.toContain('a');
    expect(sites.filter((site) => site === 'b')).toHaveLength(8);
  });

  test('a full cluster is joined when there is nowhere else', () => {
    const grid = world(name, cluster('a', 8));
    grid.report('a', 0, HOUR_LONG);
    grid.submit('j');
    grid.pass(5 * MINUTE);
    expect(grid.engine.job('j').run).toMatchObject({ pending: true });
  });

  test('a stuck job is withdrawn once, and goes to the better pool', () => {
    const grid = world(name, cluster('a', 8), machine('b', 1));
    grid.report('a', 8);
    grid.setUp('b', false);
    grid.submit(['first', 'second']);
    grid.pass(5 * MINUTE);
    grid.setUp('b', true);
    grid.pass(MINUTE);
    const [moved, ...others] = grid.withdrawn();
    expect(others).toEqual([]);
    grid.end(moved, 'requeued', 0);
    expect(grid.siteOf(moved)).toBe('b');
    expect(grid.engine.explain(moved, grid.nowMs).reason).toMatch(/moved here after .* a\/p/);
  });
});

describe('the expected wait', () => {
  const waitAfter = (report, handedOver = 0) => {
    const grid = world('easy', cluster('a', 100));
    grid.report('a', report.idleCpus, report);
    grid.submit(ids(handedOver));
    return grid.quote().forecast.startMs;
  };

  test('is only the launch until what we have handed over fills the idle CPUs', () => {
    expect(waitAfter({ idleCpus: 4, ...HOUR_LONG }, 3)).toBeLessThan(20 * SECOND);
    expect(waitAfter({ idleCpus: 4, ...HOUR_LONG }, 4)).toEqual(ABOUT_AN_HOUR);
  });

  test('is shortened by the limits of the jobs that hold the CPUs', () => {
    expect(waitAfter({ idleCpus: 0, ...heldFor(5 * MINUTE, 100) })).toEqual(
      between(2 * MINUTE, 6 * MINUTE),
    );
    expect(waitAfter({ idleCpus: 0, ...heldFor(5 * HOUR, 100) })).toBeGreaterThan(15 * MINUTE);
  });

  test('does not count our own jobs twice', () => {
    const grid = world('auto', cluster('a', 2));
    grid.report('a', 2);
    grid.submit(ids(2));
    for (const id of ids(2)) grid.engine.onBegin(id, 0, 0);
    grid.report('a', 0);
    expect(grid.quote({ deadlineMs: 5 * MINUTE })).toMatchObject({
      promise: { kind: 'likely' },
      forecast: { startMs: MINUTE },
    });
  });

  test('costs nothing, uses up no limit, and teaches the predictor nothing', () => {
    const grid = world('auto', cluster('a', 8, { price: 60 }));
    grid.report('a', 0, HOUR_LONG);
    expect(grid.quote({ budget: 1 }).forecast).toMatchObject({ startMs: ABOUT_AN_HOUR, cost: 1 });
    grid.submit(['ran', 'refused'], { budget: 1 });
    grid.pass(HOUR);
    expect(grid.end('refused', 'failed').cost).toBe(0);
    grid.engine.onBegin('ran', HOUR, HOUR);
    expect(grid.engine.job('ran').run).toMatchObject({ pending: false, allowedMs: MINUTE });
    grid.pass(30 * SECOND);
    expect(grid.end('ran')).toMatchObject({ ranMs: 30 * SECOND, cost: 0.5 });
    expect(grid.quote().forecast.cost).toBeCloseTo(0.5, 3);
  });
});

describe.each(['auto', 'sla-learn', 'cuckoo'])('promises under %s', (name) => {
  test('an idle cluster gives a likely promise, and no reservation', () => {
    const grid = world(name, cluster('a', 8, { overheadMs: 5 * SECOND }));
    grid.report('a', 8);
    expect(grid.quote({ deadlineMs: 5 * MINUTE }).promise.kind).toBe('likely');
    grid.submit('j', { deadlineMs: 5 * MINUTE });
    expect(grid.engine.job('j').promise.kind).toBe('likely');
    expect(grid.decisions.map(({ type }) => type)).not.toContain('reserve');
  });

  test('hour-long waits refuse ten minutes, with an offer that is then promised', () => {
    const grid = taught(name, 300);
    const { nowMs } = grid;
    const asked = { deadlineMs: nowMs + 10 * MINUTE };
    expect(grid.quote(asked).refusal.by).toBe('deadline');
    const [{ changes }] = runToEnd(counterOffers(grid.engine, [grid.spec('j', asked)], nowMs));
    expect(changes.deadlineMs - nowMs).toEqual(between(50 * MINUTE, 4 * HOUR));
    grid.submit('j', changes);
    expect(grid.engine.job('j').promise.kind).toBe('likely');
  });
});

test('a job that goes after others of ours allows for their waits too', () => {
  const grid = taught('auto', 300);
  const { nowMs } = grid;
  grid.submit('j');
  const chance = (laterMs) =>
    grid
      .pool('a')
      .chanceWithin(grid.engine.job('j'), 2 * HOUR, { atMs: nowMs + laterMs, freeCpus: 8 });
  expect(chance(0)).toBeGreaterThan(0.9);
  expect(chance(3 * HOUR)).toBeLessThan(chance(0) - 0.02);
});

test('a job with a deadline prefers a sure wait to one that is usually shorter', () => {
  const siteFor = (terms) => {
    const grid = world('auto', cluster('risky', 100), cluster('sure', 100));
    grid.report('risky', 20, { hidesOthers: true });
    grid.report('sure', 0, heldFor(2 * MINUTE, 100));
    grid.submit('j', terms);
    return grid.siteOf('j');
  };
  expect([siteFor({}), siteFor({ deadlineMs: 2 * HOUR })]).toEqual(['risky', 'sure']);
});

test('a pending run says so, and its promise is at risk once the cluster proves full', () => {
  const grid = world('auto', cluster('a', 8));
  const risk = () => grid.engine.queueForecast().riskOf('j', grid.nowMs)?.reason;
  grid.report('a', 8);
  grid.submit('j', { deadlineMs: 5 * MINUTE });
  grid.pass(10 * SECOND);
  expect(grid.engine.explain('j', grid.nowMs).reason).toMatch(/^pending in the queue of a\/p/);
  expect(risk()).toBeUndefined();
  grid.pass(20 * SECOND);
  grid.report('a', 0, HOUR_LONG);
  expect(risk()).toMatch(/still pending in a\/p.*late/);
  grid.engine.onBegin('j', grid.nowMs, grid.nowMs);
  expect(risk()).toBeUndefined();
});

test("explain gives the wait in a cluster that other people's jobs fill", () => {
  const grid = world('easy', cluster('a', 8));
  const refusal = () => grid.engine.explain('j', grid.nowMs).pools[0].refusal;
  grid.engine.onArrival(grid.spec('j'), grid.nowMs);
  grid.report('a', 8);
  expect(refusal()).toBeUndefined();
  grid.report('a', 0);
  expect(refusal().reason).toMatch(/^it would wait about 2\dm.* in the site's own queue$/);
});

describe('withdrawal', () => {
  /** A job is pending in `a`, and then `b` comes up. */
  const pendingBeside = (b, { idleCpus = 8, job = {} } = {}) => {
    const grid = world('easy', cluster('a', 8, { price: 1 }), b);
    grid.report('a', idleCpus, HOUR_LONG);
    grid.report('b', 8);
    grid.setUp('b', false);
    grid.submit('j', job);
    grid.setUp('b', true);
    return grid;
  };

  test('waits twenty seconds, and may come too late', () => {
    const grid = pendingBeside(machine('b', 1));
    grid.pass(19 * SECOND);
    expect(grid.withdrawn()).toEqual([]);
    grid.pass(MINUTE);
    grid.engine.onBegin('j', grid.nowMs, grid.nowMs);
    grid.pass(MINUTE);
    expect([grid.withdrawn(), grid.siteOf('j')]).toEqual([['j'], 'a']);
  });

  test('cuts a foreseen wait short for a dearer site only when a deadline is in danger', () => {
    const after = (price, job = {}) => {
      const grid = pendingBeside(machine('b', 1, { price }), { idleCpus: 0, job });
      grid.pass(10 * MINUTE);
      return grid.withdrawn();
    };
    expect(after(1)).toEqual(['j']);
    expect(after(2)).toEqual([]);
    expect(after(2, { deadlineMs: 65 * MINUTE })).toEqual(['j']);
    expect(after(2, { deadlineMs: 65 * MINUTE, budget: 1 / 60 })).toEqual([]);
  });

  test('never goes back to a pool that the job has left', () => {
    const grid = pendingBeside(cluster('b', 8));
    grid.pass(MINUTE);
    grid.end('j', 'requeued', 0);
    grid.report('a', 8);
    grid.pass(HOUR);
    expect([grid.withdrawn(), grid.siteOf('j')]).toEqual([['j'], 'b']);
  });

  test('takes up a run that was pending before a restart', () => {
    const grid = world('easy', cluster('a', 8), machine('b', 2));
    for (const pending of [true, false]) {
      const run = { pool: grid.pool('a'), startMs: 0, price: 0, pending };
      grid.engine.onRecovered(grid.spec(String(pending)), { run }, 0);
    }
    grid.decide();
    grid.pass(MINUTE);
    expect(grid.withdrawn()).toEqual(['true']);
  });
});

describe("partners' offers", () => {
  const offer = (site, score, startInMs = 0) => ({
    site,
    score,
    startInMs,
    finishInMs: startInMs + MINUTE,
    price: 0,
  });
  const partners = (name, speed = 1) => world(name, cluster('a', 8, { speed }), cluster('b', 8));

  test('override the report while they are fresh', () => {
    const grid = partners('auto');
    for (const site of ['a', 'b']) grid.report(site, 0, HOUR_LONG);
    grid.pass(10 * MINUTE);
    const offers = [offer('b', 1, 2 * MINUTE)];
    expect(grid.quote({ offers, submitMs: 9.5 * MINUTE }).forecast.startMs).toBe(
      11.5 * MINUTE + SECOND,
    );
    expect(grid.quote({ offers, submitMs: 0 }).forecast.startMs).toBeGreaterThan(30 * MINUTE);
  });

  test.each(['auto', 'easy', 'conservative', 'mct'])('settle a tie by score under %s', (name) => {
    const grid = partners(name);
    grid.submit('j', { offers: [offer('a', 0.3), offer('b', 0.7)] });
    expect(grid.siteOf('j')).toBe('b');
  });

  describe('that promise the deadline', () => {
    const terms = (probability, more = {}) => ({
      limitMs: 10 * MINUTE,
      deadlineMs: 2 * HOUR,
      offers: [{ ...offer('far', 1, HOUR), probability, deadlineMs: 2 * HOUR }],
      ...more,
    });
    function dearOrFar(cpus = 1) {
      const far = cluster('far', cpus, { price: 1, bytesPerSecond: 1 });
      const grid = world('auto', machine('own', 1, { price: 100 }), far);
      grid.report('far', 0);
      return grid;
    }
    const chanceAtFar = (grid, asked) => grid.quote({ ...asked, site: 'far' }).chance;

    test.each([
      [1, 0.999],
      [0.97, 0.97],
      [0.7, 0.7],
    ])('at odds of %d give ours as %d', (stated, ours) => {
      expect(chanceAtFar(dearOrFar(), terms(stated))).toBeCloseTo(ours, 3);
    });

    test('win the job from a dear site, which does not take it back during the wait', () => {
      const grid = dearOrFar();
      grid.submit('j', terms(1));
      expect(grid.siteOf('j')).toBe('far');
      expect(grid.engine.job('j').promise.kind).toBe('likely');
      grid.pass(HOUR);
      expect(grid.withdrawn()).toEqual([]);
      grid.pass(HOUR);
      expect(grid.withdrawn()).toEqual(['j']);
    });

    test.each([
      ['no promise', terms(undefined)],
      ['another deadline', terms(1, { deadlineMs: 119 * MINUTE })],
      ['an array', terms(1, { array: { id: 'a' } })],
      ['an old offer', terms(1, { submitMs: -2 * MINUTE })],
      ['a long transfer', terms(1, { inputBytes: 120, inputAt: ['own'] })],
    ])('count for nothing with %s', (_, asked) => {
      expect(chanceAtFar(dearOrFar(), asked)).toBeLessThan(0.95);
    });

    test.each([1, 2])('count for nothing behind a job of ours, with %d CPUs there', (cpus) => {
      const grid = dearOrFar(cpus);
      grid.submit('ahead', { site: 'far', offers: [offer('far', 1)] });
      expect(chanceAtFar(grid, terms(1))).toBeLessThan(0.95);
    });
  });

  test('give fuzzy its ratings', () => {
    const grid = partners('fuzzy', 4);
    grid.submit('j', { offers: [offer('a', 0.3), offer('b', 0.7)] });
    expect(grid.siteOf('j')).toBe('b');
    expect(grid.engine.explain('j', 0).pools.map(({ score }) => score)).toEqual([0.3, 0.7]);
  });
});

describe.each(['auto', 'easy', 'mct'])(
  'behind a wide job of ours that is pending, under %s,',
  (name) => {
    /** Half of the cluster is idle for ten hours, and our job needs all of it. */
    function blocked(listedCpus = 4) {
      const grid = world(name, cluster('a', listedCpus));
      grid.models.a = new WaitModel(4);
      const report = () => grid.report('a', 2, heldFor(10 * HOUR, 2));
      report();
      grid.submit('wide', { cpus: listedCpus });
      grid.pass(MINUTE);
      report();
      return grid;
    }

    test('a small job that the cluster would backfill is quoted so, and handed over', () => {
      const grid = blocked();
      expect(grid.quote().forecast.startMs - grid.nowMs).toBeLessThan(MINUTE);
      const [{ usualMs }] = grid.engine.waitsFor(grid.spec('j'), grid.nowMs);
      expect(usualMs).toBeLessThan(MINUTE);
      grid.submit('j');
      expect(grid.siteOf('j')).toBe('a');
    });

    test('no more are handed over than could start', () => {
      const grid = blocked();
      grid.submit(ids(20));
      expect(ids(20).filter(grid.siteOf).length).toEqual(between(0, 5));
    });

    test('a job stays here if it would delay the wide one, or the grid lists only a share of the cluster', () => {
      for (const [grid, limitMs] of [
        [blocked(), 20 * HOUR],
        [blocked(3), MINUTE],
      ]) {
        grid.submit('j', { limitMs });
        expect(grid.siteOf('j')).toBeUndefined();
      }
    });
  },
);

test.each([
  ['idle', []],
  ['has a wide job of ours pending', ['wide']],
])('a promise that needs a fast pool is kept from a slow cluster that is %s', (_, pending) => {
  const grid = world('auto', cluster('slow', 16), cluster('fast', 1, { speed: 10 }));
  const report = () => grid.report('slow', 12, heldFor(20 * HOUR, 4));
  report();
  grid.report('fast', 1);
  grid.submit(pending, { cpus: 16 });
  grid.submit('ahead', { site: 'fast', limitMs: 20 * MINUTE });
  grid.engine.onBegin('ahead', 0, 0);
  grid.pass(MINUTE);
  report();
  grid.submit('j', { limitMs: 10 * HOUR, deadlineMs: 2 * HOUR });
  expect([grid.engine.job('j').promise?.kind, grid.siteOf('j')]).toEqual(['likely', undefined]);
});

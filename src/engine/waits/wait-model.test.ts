import { describe, expect, test } from 'vitest';
import { Random } from '../../methods/random.ts';
import { OWN_USER } from '../../model/reports.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { afterWaiting } from './forecast.ts';
import { walkHistory } from './history.ts';
import { readSavedWaits } from './saved.ts';
import { WaitModel } from './wait-model.ts';

const SMALL = { cpus: 1, limitMs: HOUR_MS };
const job = (id, submitMs, rest = {}) => ({ id, user: 'them', ...SMALL, submitMs, ...rest });
const throughJson = (model) => readSavedWaits(JSON.parse(JSON.stringify(model.save())));

/** One job every ten minutes. `waitOf` may also change what the job asks for. */
function history(count, waitOf) {
  const random = new Random(1);
  return Array.from({ length: count }, (_, index) => {
    const listed = job(String(index), index * 10 * MINUTE_MS, { user: `user-${index % 5}` });
    const startMs = listed.submitMs + Math.round(waitOf(random, listed, index));
    return { ...listed, startMs, endMs: startMs + MINUTE_MS };
  });
}

function taught(jobs, model = new WaitModel(64)) {
  const rows = [...walkHistory(model, jobs)];
  return { model, rows, nowMs: jobs.at(-1).submitMs + 10 * MINUTE_MS };
}

const heldShare = (rows, chance) =>
  rows.filter(({ job, forecast }) => job.startMs - job.submitMs <= forecast.boundMs(chance))
    .length / rows.length;

describe('with no history', () => {
  const after = (report, size = SMALL) => {
    const model = new WaitModel(64);
    model.onReport({ jobs: [], ...report }, HOUR_MS);
    expect(model.isGuessing).toBe(true);
    return model.forecast(size, HOUR_MS);
  };

  test('an idle pool starts a job at once, and a full one is given a wide range', () => {
    expect(after({ idleCpus: 64 }).boundMs(0.95)).toBeLessThan(20 * SECOND_MS);
    const full = after({ idleCpus: 0, hidesOthers: true });
    expect(full.boundMs(0.5)).toBeGreaterThan(10 * MINUTE_MS);
    expect(full.boundMs(0.95)).toBeGreaterThan(20 * full.boundMs(0.5));
  });

  test('a few idle CPUs count for little where the waiting jobs cannot be seen', () => {
    expect(after({ idleCpus: 2, hidesOthers: true }).chanceWithin(MINUTE_MS)).toBeLessThan(0.6);
  });

  test('a job is backfilled only if it would end before the CPUs are needed', () => {
    const jobs = [
      job('running', 0, { cpus: 48, limitMs: 3 * HOUR_MS, startMs: 0 }),
      job('next', 0, { cpus: 64 }),
    ];
    const usualMs = (limitMs) => after({ idleCpus: 16, jobs }, { cpus: 1, limitMs }).boundMs(0.5);
    expect(usualMs(HOUR_MS)).toBeLessThan(MINUTE_MS);
    expect(usualMs(5 * HOUR_MS)).toBeGreaterThan(10 * MINUTE_MS);
  });

  test('idle CPUs are no help to a job that needs a GPU', () => {
    const usualMs = (idle, gpus) =>
      after({ idleCpus: 60, gpus: { all: 4, idle } }, { ...SMALL, gpus }).boundMs(0.5);
    expect([usualMs(0, 0), usualMs(4, 1)].every((ms) => ms < MINUTE_MS)).toBe(true);
    expect(usualMs(0, 1)).toBeGreaterThan(10 * MINUTE_MS);
  });
});

describe('with a history', () => {
  const spread = (random) => 5 * MINUTE_MS * Math.exp(random.normal());
  const { model, rows, nowMs } = taught(history(3000, spread));

  test('bounds hold as often as stated, and are near the true ones', () => {
    const later = rows.slice(1000);
    expect(heldShare(later, 0.5)).toBeCloseTo(0.5, 1);
    expect(Math.abs(heldShare(later, 0.95) - 0.96)).toBeLessThan(0.02);
    const boundsMs = later.map(({ forecast }) => forecast.boundMs(0.9)).sort((a, b) => a - b);
    expect(boundsMs[1000] / (5 * MINUTE_MS * Math.exp(1.28))).toBeCloseTo(1.1, 0);
    expect([model.jobsLearnt, model.isGuessing]).toEqual([3000, false]);
  });

  test('chances and bounds agree, also for what is left of a wait', () => {
    const whole = model.forecast(SMALL, nowMs);
    for (const forecast of [whole, afterWaiting(whole, HOUR_MS)])
      for (const chance of [0.1, 0.5, 0.8, 0.95, 0.99])
        expect(forecast.chanceWithin(forecast.boundMs(chance))).toBeCloseTo(chance, 3);
  });

  test('a saved model forecasts the same, and names nobody', () => {
    const copy = new WaitModel(64, throughJson(model));
    expect(copy.forecast(SMALL, nowMs).boundMs(0.9)).toBe(
      model.forecast(SMALL, nowMs).boundMs(0.9),
    );
    expect(JSON.stringify(model.save())).not.toContain('user-');
  });

  test('a forecast changes nothing', () => {
    const before = model.save();
    model.forecast({ cpus: 17, limitMs: DAY_MS }, nowMs + DAY_MS, { cpus: 40, waitedMs: HOUR_MS });
    expect(model.save()).toEqual(before);
  });
});

test("a new user is told what other people's jobs of that size waited", () => {
  const { model, nowMs } = taught(
    history(1000, (random, listed) => {
      listed.limitMs = random.pick([HOUR_MS, DAY_MS]);
      return listed.limitMs === HOUR_MS ? MINUTE_MS : HOUR_MS;
    }),
  );
  const usualMs = (limitMs) => model.forecast({ cpus: 1, limitMs }, nowMs).boundMs(0.5);
  expect(usualMs(HOUR_MS)).toBeLessThan(3 * MINUTE_MS);
  expect(usualMs(DAY_MS)).toBeGreaterThan(30 * MINUTE_MS);
});

test('jobs that still wait lengthen the forecast before any of them has started', () => {
  const { rows } = taught(history(1100, (_, __, index) => (index < 1000 ? MINUTE_MS : 9 * DAY_MS)));
  expect(rows[999].forecast.boundMs(0.5)).toBeLessThan(2 * MINUTE_MS);
  expect(rows[1099].forecast.boundMs(0.5)).toBeGreaterThan(HOUR_MS);
});

test("where others are hidden, a history's other jobs do not reach a forecast", () => {
  const usualMs = (others) => {
    const model = new WaitModel(64);
    model.hideOthers();
    model.onReport({ idleCpus: 8, hidesOthers: true, jobs: others }, HOUR_MS);
    return model.forecast(SMALL, HOUR_MS).boundMs(0.9);
  };
  expect(usualMs([job('wide', 0, { cpus: 64 })])).toBe(usualMs([]));
});

describe('from one report to the next', () => {
  /** Each list is a report, ten seconds after the one before. */
  function reported(lists, model = new WaitModel(8), fromMs = 0) {
    for (const [turn, jobs] of lists.entries())
      model.onReport({ idleCpus: 0, jobs }, fromMs + turn * 10 * SECOND_MS);
    return model;
  }
  const waiting = job('a', 1000);
  const started = { ...waiting, startMs: 15_000 };
  const ended = { ...started, endMs: 16_000 };

  test.for([
    ['seen in every state', 1, [[], [waiting], [started], [ended], [ended], []]],
    ['first seen when it has ended', 1, [[], [], [ended], [ended]]],
    ['that was there before the first report', 0, [[waiting], [waiting], [started]]],
    ['that is cancelled while it waits', 0, [[], [waiting], [{ ...waiting, endMs: 15_000 }]]],
    ['that was held', 0, [[], [{ ...waiting, isHeld: true }], [started]]],
  ])('a job %s gives %d waits', ([, count, lists]) => {
    expect(reported(lists).jobsLearnt).toBe(count);
  });

  test('a wait that spans a restart is learnt, and one that ends unseen is not', () => {
    const saved = throughJson(reported([[], [waiting, job('b', 2000)]]));
    const model = reported([[{ ...waiting, startMs: HOUR_MS }]], new WaitModel(8, saved), DAY_MS);
    expect(model.save().cpus.learner.examples.map(({ wait }) => wait)).toEqual([
      { ms: HOUR_MS - 1000, started: true },
      { ms: 8000, started: false },
    ]);
  });

  test('a job that is listed twice leaves nothing behind', () => {
    const model = reported([[], [waiting, waiting], [], []]);
    model.onReport({ idleCpus: 8, jobs: [] }, MINUTE_MS);
    expect(model.spareCpus).toBe(8);
    expect(new WaitModel(8, throughJson(model)).jobsLearnt).toBe(0);
  });

  test('a restart counts no listed start twice', () => {
    const lists = [[{ ...started, user: OWN_USER }]];
    const model = reported([[], [], ...lists]);
    const restarted = reported(lists, new WaitModel(8, throughJson(model)), 20 * SECOND_MS);
    expect(restarted.save().cpus.groups).toEqual(model.save().cpus.groups);
  });
});

describe("a partner's record", () => {
  const learnt = new WaitModel().forecast(SMALL, 0);
  const inTime = ({ offers }) => offers.forecast(MINUTE_MS, learnt).chanceWithin(3 * MINUTE_MS);

  test('lowers its odds when it breaks more promises than it said, and restores them slowly', () => {
    const { offers } = new WaitModel();
    expect(offers.chanceOf(0.99)).toBe(0.99);
    offers.onPromise(0.99, false);
    expect(offers.chanceOf(0.99)).toBeLessThan(0.95);
    for (let kept = 0; kept < 30; kept++) offers.onPromise(0.99, true);
    expect(offers.chanceOf(0.99)).toBeGreaterThan(0.96);
    expect(offers.chanceOf(0.99)).toBeLessThan(0.99);
  });

  test('must grow before an offered start alone earns a promise', () => {
    const [good, bad] = [new WaitModel(), new WaitModel()];
    expect(inTime(good)).toBeLessThan(0.9);
    for (let offer = 0; offer < 50; offer++) {
      good.offers.onStart(MINUTE_MS, MINUTE_MS);
      bad.offers.onStart(MINUTE_MS, HOUR_MS);
      bad.offers.onStart(MINUTE_MS, SECOND_MS, false);
    }
    expect(inTime(good)).toBeGreaterThan(0.95);
    expect(inTime(bad)).toBeLessThan(0.35);
  });
});

test('a pool that was always idle says nothing of the wait once it is full for days', () => {
  const { model, nowMs } = taught(history(500, () => 0));
  const running = job('long', nowMs, { cpus: 64, limitMs: 3 * DAY_MS, startMs: nowMs });
  model.onReport({ idleCpus: 0, jobs: [running] }, nowMs);
  expect(model.forecast(SMALL, nowMs).chanceWithin(12 * HOUR_MS)).toBeLessThan(0.8);
});

test('a pool that is idle now, and usually full, is not counted on for tomorrow', () => {
  const model = new WaitModel(64);
  let nowMs = 0;
  for (let id = 0; id < 300; id++) {
    const idleCpus = id % 5 === 0 ? 64 : 0;
    const next = job(String(id), nowMs);
    for (const jobs of [[], [next]]) model.onReport({ idleCpus, jobs }, nowMs);
    const startMs = nowMs + (idleCpus > 0 ? 0 : HOUR_MS);
    model.onReport({ idleCpus, jobs: [{ ...next, startMs, endMs: startMs }] }, (nowMs += HOUR_MS));
  }
  model.onReport({ idleCpus: 64, jobs: [] }, nowMs);
  const soon = (inMs) =>
    model.forecast(SMALL, nowMs, { cpus: 0, waitedMs: 0, inMs }).chanceWithin(MINUTE_MS);
  expect(soon(0)).toBeGreaterThan(0.9);
  expect(soon(DAY_MS)).toBeLessThan(0.4);
});

test('a backlog far beyond any that was seen lengthens the forecast at once', () => {
  const model = new WaitModel(1);
  const queued = (id, submitMs, turn) => {
    const startMs = submitMs + turn * MINUTE_MS;
    return job(String(id), submitMs, { limitMs: MINUTE_MS, startMs, endMs: startMs + MINUTE_MS });
  };
  const steady = Array.from({ length: 600 }, (_, id) => queued(id, id * MINUTE_MS, 3));
  const burst = Array.from({ length: 60 }, (_, id) => queued(600 + id, 600 * MINUTE_MS, 3 + id));
  const ours = { ...queued('ours', 600 * MINUTE_MS + 1, 63), user: OWN_USER };
  const { rows } = taught([...steady, ...burst, ours], model);
  expect(rows[599].forecast.boundMs(0.95)).toBeLessThan(10 * MINUTE_MS);
  expect(rows.at(-1).forecast.boundMs(0.95)).toBeGreaterThan(63 * MINUTE_MS);
  expect(rows.at(-1).forecast.boundMs(0.95)).toBeLessThan(12 * HOUR_MS);
});

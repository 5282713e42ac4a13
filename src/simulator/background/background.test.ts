import fc from 'fast-check';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { job, outcomes, starts } from '../../../test/support/builders.ts';
import { checkSanity } from '../../../test/support/engine-sanity.ts';
import { replay } from '../../../test/support/replay.ts';
import { nodeScenario } from '../../../test/support/node-scenarios.ts';
import { scenario } from '../../../test/support/scenarios.ts';
import { createPolicy } from '../../create-policy.ts';
import { WaitModel } from '../../engine/waits/wait-model.ts';
import { Random } from '../../methods/random.ts';
import { isFinal, ON_REFUSAL } from '../../model/job.ts';
import { OWN_USER } from '../../model/reports.ts';
import { POLICIES } from '../../policies/registry.ts';
import { simulate } from '../../simulate.ts';

const cluster = (name, cpus, jobs, rest = {}) => ({
  name,
  pools: [{ name: 'p', cpus }],
  background: { jobs },
  ...rest,
});

const grid = (...sites) => ({ sites });
const clusterPolicy = () => createPolicy('easy');

/** A job about every `gap` seconds, of up to `widest` CPUs, that runs for a share of its limit. */
function randomJobs(seed, count, { widest = 8, gap = 200, from = 0, within = undefined } = {}) {
  const random = new Random(seed);
  let submit = from;
  return Array.from({ length: count }, (_, index) => {
    submit += random.below(2 * gap);
    const limit = 60 + random.below(1200);
    const [run, cpus] = [1 + random.below(limit), 1 + random.below(widest)];
    const deadline = within && submit + limit + random.below(within);
    return job(`j${index}`, { submit, limit, run, cpus, deadline, user: `u${index % 3}` });
  });
}

/** The calls that a replay makes of a method of its wait models. */
function callsOf(method, run) {
  const spy = vi.spyOn(WaitModel.prototype, method);
  run();
  return spy.mock.calls;
}

afterEach(() => vi.restoreAllMocks());

describe("other people's jobs", () => {
  const afterAll = [job('ours', { submit: 1e6 })];

  test('start when they would under easy', () => {
    const log = randomJobs(1, 300).map((each, index) =>
      index % 10 === 9 ? { ...each, after: [`j${index - 2}`] } : each,
    );
    const pools = [
      { name: 'a', cpus: 8 },
      { name: 'b', cpus: 4 },
    ];
    const alone = simulate({ jobs: log }, { policy: 'easy', grid: grid({ name: 'c', pools }) });
    expect(alone.summary.meanWait).toBeGreaterThan(60);
    const seen = new Map(
      callsOf('onStart', () => starts('fcfs', grid(cluster('c', 0, log, { pools })), afterAll)),
    );
    expect(log.map((_, index) => seen.get(String(index)))).toEqual(
      alone.jobs.map(({ startMs }) => startMs),
    );
  });

  test('are listed with no run time, and never under our user', () => {
    const log = [{ ...job('a', { run: 77 }), limitMs: undefined }, job('b', { user: OWN_USER })];
    const ours = [job('ours', { submit: 5, limit: 30, user: 'ann' })];
    const listed = callsOf('onSubmit', () => starts('easy', grid(cluster('c', 4, log)), ours));
    expect(listed.map(([{ user, limitMs }]) => [user === OWN_USER, limitMs])).toEqual([
      [false, undefined],
      [false, 10_000],
      [true, 30_000],
    ]);
  });

  test("stay in their partition's pool, whether it is listed or taken from the log", () => {
    const [a, b] = ['a', 'b'].map((name) => ({ cluster: 'x', name, feature: `x/${name}` }));
    const log = [
      job('1', { run: 100, partition: b, recordedWaitMs: 0 }),
      job('2', { run: 100, partition: b, recordedWaitMs: 100_000 }),
      job('3', { submit: 900, partition: a }),
    ];
    const ours = ['a', 'b'].map((pool) =>
      job(pool, { submit: 1, barred: [{ site: 'c', pool: pool === 'a' ? 'b' : 'a', reason: '' }] }),
    );
    const listed = ['a', 'b'].map((name) => ({ name, cpus: 1 }));
    for (const pools of [listed, []])
      expect(starts('easy', grid(cluster('c', 0, log, { pools })), ours)).toEqual({ a: 1, b: 200 });
  });

  test('are counted apart from ours, with those that fit no pool and the end of their log', () => {
    const log = [job('a', { run: 100, cpus: 4 }), job('wide', { submit: 20, cpus: 5 })];
    const options = { policy: 'easy', grid: grid(cluster('c', 4, log, { price: 36 })) };
    const { summary } = simulate({ jobs: [job('ours', { submit: 50, run: 50 })] }, options);
    expect(summary).toMatchObject({ jobs: 1, meanWait: 50, cost: 0.5, utilisation: 0.125 });
    expect(summary.backgrounds).toEqual([
      {
        site: 'c',
        withdrawn: 0,
        jobs: 1,
        skippedByReason: { 'fits no pool (size)': 1 },
        utilisation: 0.5,
        precededBy: 0,
        outlastedBy: 130,
      },
    ]);
  });

  test('are replayed only until ours end, and cause no round while none of ours waits', () => {
    const log = randomJobs(1, 100, { widest: 1 });
    const rounds = [];
    const { backgrounds } = replay(
      [job('ours', { submit: 3000, run: 3000 })],
      grid(cluster('c', 100, log)),
      createPolicy('easy'),
      { clusterPolicy, onRound: (_, nowMs) => rounds.push(nowMs / 1000) },
    );
    expect(rounds.filter((at) => at < 3000 || at > 3060)).toEqual([6000]);
    const jobs = log.filter(({ submitMs }) => submitMs <= 6_000_000).length;
    expect(backgrounds).toMatchObject([{ jobs, outlastedBy: 0 }]);
  });
});

describe('our jobs', () => {
  const log = [job('running', { run: 100, cpus: 3 }), job('head', { submit: 1, run: 50, cpus: 4 })];
  const busy = (rest = {}) => grid(cluster('c', 4, log, rest));

  test('wait behind the others, unless their limits let them backfill', () => {
    const ours = [
      job('long', { submit: 2, run: 5, limit: 200, priority: 100 }),
      job('short', { submit: 3, run: 90 }),
    ];
    expect(starts('fcfs', busy(), ours)).toEqual({ long: 150, short: 3 });
  });

  test('delay those that come after them', () => {
    const later = [...log, job('later', { submit: 3, cpus: 4 })];
    const ours = [job('ours', { submit: 2, run: 500, cpus: 4 }), job('last', { submit: 1e4 })];
    const seen = callsOf('onStart', () => starts('easy', grid(cluster('c', 4, later)), ours));
    expect(new Map(seen).get('2')).toBe(650_000);
  });

  test('join the queue once their input has arrived', () => {
    const ours = [job('ours', { run: 200, origin: 'home', inputBytes: 2000 })];
    expect(starts('easy', busy(), ours)).toEqual({ ours: 0 });
    expect(starts('easy', busy({ bytesPerSecond: 1000 }), ours)).toEqual({ ours: 150 });
  });

  test("run at the pool's speed, which leaves the log's run times as they are", () => {
    const pools = [{ name: 'p', cpus: 4, speed: 0.5 }];
    const { ours } = outcomes('easy', busy({ pools }), [job('ours', { submit: 2, run: 60 })]);
    expect(ours).toMatchObject({ startMs: 150_000, finishMs: 270_000, state: 'completed' });
  });

  test('spend their budgets only once they begin, and their dependants follow', () => {
    const ours = [
      job('paid', { submit: 2, run: 200, budget: 200 }),
      job('next', { submit: 2, after: ['paid'] }),
      job('poor', { submit: 2, run: 200, budget: 120 }),
      job('never', { submit: 2, after: ['poor'] }),
    ];
    expect(outcomes('easy', busy({ price: 3600 }), ours)).toMatchObject({
      paid: { state: 'completed', startMs: 150_000, cost: 200 },
      next: { state: 'completed', startMs: 350_000 },
      poor: { state: 'timeout', finishMs: 270_000, cost: 120 },
      never: { state: 'cancelled' },
    });
  });

  test('are withdrawn when another pool has room, and leave the queue at no cost', () => {
    const full = cluster('c', 1, [job('long', { run: 1e5 })], { price: 1 });
    const ours = [
      job('first', { submit: 1, run: 600, site: 'home' }),
      job('moved', { submit: 2, run: 60 }),
      job('last', { submit: 9e4, site: 'c' }),
    ];
    const home = { name: 'home', pools: [{ name: 'p', cpus: 1 }] };
    const decide = (round) => {
      for (const each of [...round.queue]) round.start(each, each.pools[0]);
    };
    const firstPool = { name: 'first-pool', description: '', create: () => ({ decide }) };
    const left = vi.spyOn(WaitModel.prototype, 'onEnd');
    let results;
    const listed = callsOf('onSubmit', () => {
      results = outcomes(firstPool, grid(full, home), ours);
    });
    expect(listed.map(([{ submitMs }]) => submitMs)).toEqual([0, 2000, 9e7]);
    const { summary } = simulate({ jobs: ours }, { policy: firstPool, grid: grid(full, home) });
    expect(summary.backgrounds[0].withdrawn).toBe(1);
    const [, [{ id }]] = listed;
    expect(left.mock.calls[0]).toEqual([id, results.moved.startMs]);
    expect(results).toMatchObject({
      moved: { site: 'home', state: 'completed', cost: 0 },
      last: { startMs: 1e8 },
    });
  });

  test('are hit by an outage while pending, at no cost, and the running others are lost', () => {
    const full = grid(cluster('c', 1, [job('long', { run: 1e8 })], { price: 3600 }));
    const outages = { meanUpMs: 1e7, meanDownMs: 1e4 };
    const run = (requeue) =>
      outcomes('easy', full, [job('a')], { failures: { outages, requeue } }).a;
    const [lost, requeued] = [run(false), run(true)];
    expect(lost).toMatchObject({ state: 'lost', startMs: lost.finishMs, cost: 0 });
    expect(requeued).toMatchObject({ state: 'completed', cost: 10 });
    expect(requeued.startMs).toBeGreaterThan(lost.finishMs);
    expect(requeued.startMs).toBeLessThan(lost.finishMs + 1e6);
  });

  test('are reported if the policy never hands them over', () => {
    const idle = { decide: () => undefined };
    expect(() => replay([job('a')], busy(), idle, { clusterPolicy })).toThrow('left 1 job waiting');
  });

  test('are turned away with onRefusal, if a full cluster cannot meet their deadlines', () => {
    const full = grid(cluster('c', 1, [job('long', { run: 1e5 })]));
    const ours = [job('ours', { submit: 10, run: 60, deadline: 100 })];
    expect(outcomes('auto', full, ours).ours).toMatchObject({ promise: undefined, startMs: 1e8 });
    expect(outcomes('auto', full, ours, { onRefusal: 'withdraw' }).ours.state).toBe('rejected');
  });
});

test('a policy cannot reach a background through its pools', () => {
  const sites = [];
  const onRound = ({ pools }) => sites.push(pools[0].site);
  const options = { clusterPolicy, onRound };
  replay([job('ours')], grid(cluster('c', 1, [job('a')])), createPolicy('easy'), options);
  expect(sites[0]).toMatchObject({ foreignQueue: true, background: undefined });
});

test("a background's future changes no earlier decision or promise", { tags: 'slow' }, () => {
  const cutMs = 40_000_000;
  const ours = randomJobs(3, 60, { widest: 2, gap: 500, from: 20_000, within: 20_000 });
  const logs = [1, 2].map((seed) => randomJobs(seed, 300));
  const run = (backgrounds) => {
    const rounds = [];
    const policy = createPolicy('auto');
    const onRound = (engine, nowMs) => {
      const jobs = ours.flatMap((_, index) => engine.job(String(index)) ?? []);
      const states = jobs.map(({ id, promise, chance, run }) => [
        ...[id, promise, chance],
        ...[run?.pool.label, run?.pending, run?.expectedEndMs],
      ]);
      rounds.push({ nowMs, states });
    };
    const sites = backgrounds.map((log, index) => cluster(`c${index}`, 10, log));
    const { jobs } = replay(ours, grid(...sites), policy, { clusterPolicy, onRound });
    return { jobs, early: rounds.filter(({ nowMs }) => nowMs < cutMs) };
  };
  let original;
  const ends = callsOf('onEnd', () => (original = run(logs)));
  // Both logs number their jobs alike, so a run time is kept if either job of that number has ended.
  const endedEarly = (index) => ends.some(([id, atMs]) => id === String(index) && atMs < cutMs);
  const changed = logs.map((log) =>
    log.map((each, index) => {
      if (each.submitMs >= cutMs) return { ...each, cpus: 10, runtimeMs: each.limitMs };
      return endedEarly(index) ? each : { ...each, runtimeMs: each.limitMs };
    }),
  );
  const other = run(changed);
  expect(original.jobs.filter(({ promise, submitMs }) => promise && submitMs < cutMs)).not.toEqual(
    [],
  );
  expect(other.early).toEqual(original.early);
  expect(other.jobs).not.toEqual(original.jobs);
});

describe.each(POLICIES.map(({ name }) => name))('under %s', (name) => {
  test('every job completes on two busy clusters', () => {
    const sites = [1, 2].map((seed) => cluster(`c${seed}`, 10, randomJobs(seed, 30)));
    const jobs = randomJobs(3, 10, { widest: 4, from: 2000, within: 5000 });
    const { summary } = simulate({ jobs }, { policy: name, grid: grid(...sites) });
    expect(summary.completed).toBe(10);
    expect(summary.meanWait).toBeGreaterThan(0);
  });

  test('every job ends despite faults, and a seed gives one result', { tags: 'slow' }, () => {
    const options = fc.record({
      onRefusal: fc.constantFrom(...ON_REFUSAL),
      failures: fc.record({
        seed: fc.nat(1000),
        outages: fc.constantFrom(undefined, { meanUpMs: 100_000, meanDownMs: 20_000 }),
        stallShare: fc.constantFrom(0, 0.3),
        requeue: fc.boolean(),
      }),
    });
    const property = fc.property(
      fc.oneof(scenario, nodeScenario),
      options,
      ({ grid: { sites }, jobs }, rest) => {
        const background = { jobs: randomJobs(rest.failures.seed, 8, { widest: 2, gap: 10 }) };
        const shared = sites.map((site, index) => (index === 1 ? site : { ...site, background }));
        const run = (onRound) =>
          replay(jobs, grid(...shared), createPolicy(name), { ...rest, clusterPolicy, onRound });
        const result = run(checkSanity);
        expect(result.jobs.filter(({ state }) => !isFinal(state))).toEqual([]);
        expect(result.jobs.filter(({ startMs, finishMs }) => startMs > finishMs)).toEqual([]);
        expect(run(undefined)).toEqual(result);
      },
    );
    fc.assert(property, { seed: 1, numRuns: 15 });
  });
});

describe('a job behind ten hours of other work', () => {
  const DAY_MS = 86_400_000;
  const log = [job('long', { run: 36_000, limit: 36_000 }), job('last', { submit: 20 * 86_400 })];
  const summaryAt = (originMs) =>
    simulate(
      { jobs: [job('ours', { submit: 1 })], originMs },
      { grid: grid(cluster('c', 1, log, { background: { jobs: log, originMs: 100 * DAY_MS } })) },
    ).summary;

  test.for([
    ['has no date', undefined, 35_999],
    ['is dated nine days into the log', 109 * DAY_MS, 0],
    ['is dated an hour into the log', 100 * DAY_MS + 3_600_000, 32_399],
    ['is dated after the log', 200 * DAY_MS, 35_999],
  ])('that %s waits as the clocks say', ([, originMs, wait]) => {
    expect(summaryAt(originMs).maxWait).toBe(wait);
  });

  test('counts in the error of predicted starts', () => {
    expect(summaryAt(undefined).prediction.start).toMatchObject({ waited: 1, measured: 1 });
  });
});

import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import {
  cluster,
  HOUR,
  ids,
  machine,
  MINUTE,
  SECOND,
  world,
} from '../../../test/support/engine-world.ts';
import { replay } from '../../../test/support/replay.ts';
import { nodeScenario } from '../../../test/support/node-scenarios.ts';
import { scenario } from '../../../test/support/scenarios.ts';
import { createPolicy } from '../../create-policy.ts';
import { POLICIES } from '../../policies/registry.ts';
import { Engine } from '../engine.ts';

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
    const property = fc.property(
      fc.oneof(scenario, nodeScenario),
      fc.constantFrom(1, 600),
      (given, stretch) => {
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
      },
    );
    fc.assert(property, { seed: 1, numRuns: 40 });
    expect(compared).toBeGreaterThan(50);
  });
});

test('short jobs are forecast to pass long ones that have time to spare, as they then do', () => {
  const lab = world('auto', machine('lab', 1));
  lab.submit('running', { limitMs: 5 * SECOND });
  lab.submit(['long1', 'long2'], { limitMs: 40 * SECOND, deadlineMs: HOUR });
  lab.submit(ids(6), { limitMs: 2 * SECOND });
  const forecast = lab.engine.queueForecast();
  const expected = [...ids(6), 'long1', 'long2'].map((id) => [id, forecast.of(id, 0).startMs]);
  expect(expected.map(([, ms]) => ms / SECOND)).toEqual([5, 7, 9, 11, 13, 15, 17, 57]);
  lab.runAll();
  const starts = lab.decisions.flatMap(({ type, run }) =>
    type === 'start' ? [[run.job.id, run.startMs]] : [],
  );
  expect(starts.slice(1)).toEqual(expected);
});

test('a job that will wait for the cheap site is forecast there, before and after it is submitted', () => {
  const lab = world('auto', machine('dear', 1, { price: 10 }), machine('cheap', 1, { price: 1 }));
  lab.submit('running', { site: 'cheap' });
  const terms = { deadlineMs: HOUR };
  const there = { pool: lab.pool('cheap'), startMs: MINUTE };
  expect(lab.quote(terms).forecast).toMatchObject(there);
  lab.submit('next', terms);
  expect(lab.engine.queueForecast().of('next', 0)).toMatchObject(there);
});

test.each(['auto', 'easy', 'cuckoo'])(
  "under %s, a partner's wait behind our own job counts once",
  (name) => {
    const lab = world(name, cluster('partner', 1));
    lab.report('partner', 1);
    lab.submit('ours', { limitMs: 10 * MINUTE });
    lab.engine.onBegin('ours', 0, 0);
    lab.report('partner', 0, { freeInMs: 10 * MINUTE });
    const offers = [
      { site: 'partner', score: 1, price: 0, startInMs: 10 * MINUTE, finishInMs: 11 * MINUTE },
    ];
    const { refusal, forecast } = lab.quote({ offers, deadlineMs: 15 * MINUTE });
    expect(refusal).toBeUndefined();
    expect(forecast).toMatchObject({ startMs: 10 * MINUTE, finishMs: 11 * MINUTE });
  },
);

test('a policy of your own is run ahead on an instance of its own', () => {
  const started = [];
  const lastFirst = {
    name: 'last-first',
    create() {
      const mine = started[started.push([]) - 1];
      return {
        decide(round) {
          const job = [...round.queue].at(-1);
          if (job && !round.start(job, round.pools[0])) mine.push(job.id);
        },
      };
    },
  };
  const lab = world(lastFirst, machine('lab', 1));
  lab.submit(ids(3));
  expect(lab.engine.queueForecast().of('j0', 0).startMs).toBe(2 * MINUTE);
  expect(started).toEqual([['j2'], ['j1', 'j0']]);
});

test('the time between one job and the next is learnt, and an outage is not', () => {
  const lab = world('easy', machine('far', 1, { overheadMs: 10 * SECOND }));
  lab.submit(ids(12));
  for (const [id, delayMs] of [
    ['j0', 2 * SECOND],
    ['j1', HOUR],
  ]) {
    lab.nowMs += MINUTE + delayMs;
    lab.end(id, 'completed', MINUTE);
  }
  expect(lab.engine.queueForecast().of('j11', lab.nowMs).finishMs - lab.nowMs).toBe(620 * SECOND);
});

test('a policy that cannot be copied is asked for a copy once, and not for each job', () => {
  const engine = new Engine(gridOf(1), { decide() {} });
  for (const id of ids(5)) engine.onArrival({ id, submitMs: 0, cpus: 1, limitMs: MINUTE }, 0);
  const copy = vi.spyOn(engine, 'copy').mockReturnValue(undefined);
  const forecast = engine.queueForecast();
  expect(ids(5).map((id) => forecast.of(id, 0).startMs / MINUTE)).toEqual([0, 1, 2, 3, 4]);
  expect(copy).toHaveBeenCalledTimes(1);
});

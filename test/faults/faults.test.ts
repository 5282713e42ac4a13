import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Attempts } from '../../src/broker/attempts/attempts.ts';
import { Series } from '../../src/broker/attempts/series.ts';
import { Engine } from '../../src/engine/engine.ts';
import { Ledger } from '../../src/engine/reservations/ledger.ts';
import { ReservationRepair } from '../../src/policies/promising/reservation-repair.ts';
import { isCrowded } from './scenario.ts';
import { simulateFaults } from './world.ts';

// GRIDLARK_SEEDS=7 replays one seed, and prints all that happened. GRIDLARK_SEEDS=1-10000 tries many.
const [first, last = first] = (process.env.GRIDLARK_SEEDS ?? '1-300').split('-').map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);

const QUICK_SEEDS = 10;

for (const seed of seeds)
  test(
    `the invariants hold for seed ${seed}`,
    { tags: seed > QUICK_SEEDS ? 'slow' : [] },
    async () => {
      const { violations, trace } = await simulateFaults(seed);
      if (seeds.length === 1) console.log(trace.join('\n'));
      expect(violations).toEqual([]);
    },
  );

describe.skipIf(process.env.GRIDLARK_SEEDS)('the simulation itself', { tags: 'slow' }, () => {
  test('replays a seed exactly', async () => {
    for (const seed of [1, 2, 3, 4, 5])
      expect(await simulateFaults(seed)).toEqual(await simulateFaults(seed));
  });

  /** Replaces a method for one test. The replacement gets the true method, and then its arguments. */
  function plant({ prototype }, name, bug) {
    const method = prototype[name];
    const spy = vi.spyOn(prototype, name).mockImplementation(function (...args) {
      return bug.call(this, method.bind(this), ...args);
    });
    onTestFinished(() => spy.mockRestore());
  }

  test.for([
    [
      'tells a site before the commit',
      'no attempt starts twice',
      () =>
        plant(Attempts, 'tell', function (_, attempt, action) {
          action(this.context.fleet.driver(attempt));
        }),
    ],
    [
      'takes a job that its site never heard of for done',
      'no acknowledged job is lost',
      () =>
        plant(Attempts, 'corrected', (_, __, report) =>
          report.how === 'unstarted' ? { how: 'exited', exitCode: 0 } : report,
        ),
    ],
    [
      "forgets a running job's size at a restart",
      'no pool is overbooked',
      () =>
        plant(Engine, 'onRecovered', (recover, spec, kept, nowMs) =>
          recover(kept.run ? { ...spec, cpus: 1 } : spec, kept, nowMs),
        ),
    ],
    [
      'lets a job start in the way of a reservation',
      'no firm promise breaks',
      () => plant(Ledger, 'allowsStart', () => true),
    ],
    [
      "drops a silent site's reservations, and makes only 200 again",
      'no firm promise breaks',
      () => {
        plant(Engine, 'onAvailability', (tell, pool, availability, nowMs) =>
          tell(pool, availability === 'paused' ? 'closed' : availability, nowMs),
        );
        plant(ReservationRepair, 'reserve', function (reserve, job, round) {
          return round.reservations.size < 200 && reserve(job, round);
        });
      },
      seeds.filter(isCrowded),
    ],
    [
      "takes a site's fault for the job's",
      "no job fails for a site's fault",
      () =>
        plant(Attempts, 'corrected', (_, __, report) =>
          report.how === 'site-fault' ? { ...report, how: 'failed' } : report,
        ),
    ],
    [
      'charges nothing for an attempt that is repeated',
      'no budget is overspent',
      () =>
        plant(Engine, 'onEnd', (end, id, outcome, nowMs, ranMs) =>
          end(id, outcome, nowMs, outcome === 'requeued' ? 0 : ranMs),
        ),
    ],
    [
      'queues a follower again though it ran',
      'no attempt starts twice',
      () =>
        plant(Series, 'takeNews', (take, attempt, news, nowMs) =>
          take(
            attempt,
            news.end && attempt.tag.endsWith('+3') ? { end: { how: 'unstarted' } } : news,
            nowMs,
          ),
        ),
    ],
    [
      'does not ask about running jobs after a restart',
      'every job ends',
      () => plant(Attempts, 'follow', () => {}),
    ],
  ])('catches a broker that %s', async ([, invariant, plantBug, tried = seeds], { annotate }) => {
    plantBug();
    for (const seed of tried) {
      const { violations } = await simulateFaults(seed);
      const violation = violations.find((text) => text.startsWith(invariant));
      if (violation) return void (await annotate(`seed ${seed}: ${violation}`));
    }
    expect.fail(`no seed finds fault with "${invariant}"`);
  });
});

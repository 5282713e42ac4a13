import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { optimist, PRICED_GRID } from '../../../test/support/promising.ts';
import { createPolicy } from '../../create-policy.ts';
import { Engine } from '../engine.ts';
import { counterOffers, fullQuote, withChanges } from './negotiation.ts';
import { runToEnd } from './search.ts';

const spec = (terms = {}) => ({ id: 'q', submitMs: 0, cpus: 1, limitMs: 100_000, ...terms });
const changesOf = (...args) => runToEnd(counterOffers(...args)).map(({ changes }) => changes);

function busy(policy, grid = gridOf(1), limits = [500_000]) {
  const engine = new Engine(grid, createPolicy(policy));
  limits.forEach((limitMs, id) => engine.onArrival(spec({ id: String(id), limitMs }), 0));
  engine.decide(0);
  return engine;
}

test.each(['cuckoo', 'easy'])('under %s, the offered deadline allows for the wait', (policy) => {
  const specs = [spec({ deadlineMs: 1000 })];
  expect(changesOf(busy(policy), specs, 0)).toEqual([{ deadlineMs: 600_000 }]);
  expect(changesOf(busy(policy), specs, 0, 30_000)).toEqual([{ deadlineMs: 630_000 }]);
});

test.each([
  [
    'either would do',
    { deadlineMs: 60_000, budget: 150 },
    [{ deadlineMs: 100_000 }, { budget: 200 }],
  ],
  ['only money helps', { deadlineMs: 900_000, budget: 10 }, [{ budget: 100 }]],
  ['the budget buys nothing', { budget: 0 }, [{ budget: 100 }]],
  ['only time helps', { deadlineMs: 10_000, budget: 900 }, [{ deadlineMs: 50_000 }]],
  ['it takes both', { deadlineMs: 10_000, budget: 10 }, [{ deadlineMs: 100_000, budget: 100 }]],
])('offers when %s', (_, terms, expected) => {
  expect(changesOf(busy('cuckoo', PRICED_GRID, []), [spec(terms)], 0)).toEqual(expected);
});

test('nothing is offered where nothing would help', () => {
  expect(changesOf(busy('easy'), [spec({ limitMs: undefined, deadlineMs: 0 })], 0)).toEqual([]);
  const refusal = { by: 'deadline', reason: 'no', temporary: false };
  const engine = new Engine(gridOf(1), { decide() {}, quote: () => ({ refusal }) });
  expect(changesOf(engine, [spec({ deadlineMs: 1e6, budget: 1 })], 0)).toEqual([]);
});

test('a policy that predicts may promise a deadline that is closer than the limit', () => {
  const engine = new Engine(gridOf(1), optimist());
  expect(engine.quote([spec({ deadlineMs: 60_000 })], 0).promise.kind).toBe('likely');
  expect(engine.quote([spec({ deadlineMs: 40_000 })], 0).refusal.by).toBe('deadline');
});

test('a large array costs few quotes', () => {
  let quotes = 0;
  const policy = createPolicy('cuckoo');
  const quote = (...args) => (quotes++, policy.quote(...args));
  const tasks = Array.from({ length: 50_000 }, (_, id) => spec({ id: `q.${id}`, deadlineMs: 1 }));
  const [offer] = runToEnd(
    counterOffers(new Engine(gridOf(100), { decide() {}, quote }), tasks, 0),
  );
  expect(offer.changes.deadlineMs).toBe(500 * 100_000);
  expect(quotes).toBeLessThanOrEqual(9);
});

test('every offer is one that a quote grants', () => {
  const seconds = fc.integer({ min: 1, max: 900 }).map((count) => count * 1000);
  const request = fc.record({ limitMs: seconds, deadlineMs: seconds, budget: fc.nat(500) });
  fc.assert(
    fc.property(fc.array(seconds), request, fc.integer({ min: 1, max: 7 }), (limits, terms, n) => {
      const engine = busy('cuckoo', PRICED_GRID, limits);
      const specs = Array.from({ length: n }, (_, id) => spec({ ...terms, id: `q.${id}` }));
      fc.pre(engine.quote(specs, 0).refusal !== undefined);
      const offers = changesOf(engine, specs, 0);
      expect(offers).not.toEqual([]);
      for (const changes of offers) {
        const amended = specs.map((task) => withChanges(task, changes, n));
        expect(engine.quote(amended, 0).promise).toBeDefined();
      }
    }),
    { seed: 1 },
  );
});

test("with no quote from the policy, the forecast follows the queue's order and dependencies", () => {
  const engine = busy('easy', gridOf(1), [500_000, 200_000]);
  const startOf = (terms) => fullQuote(engine, [spec(terms)], 0).forecast.startMs;
  expect(startOf({})).toBe(700_000);
  expect(startOf({ priority: 90 })).toBe(500_000);
  expect(startOf({ priority: 90, after: ['1'] })).toBe(700_000);
});

test('a search for offers forecasts no terms twice', () => {
  const engine = busy('easy');
  const forecast = vi.spyOn(engine, 'forecast');
  expect(changesOf(engine, [spec({ deadlineMs: 50_000 })], 0)).toEqual([{ deadlineMs: 600_000 }]);
  const deadlines = forecast.mock.calls.map(([[{ deadlineMs }]]) => deadlineMs);
  expect(deadlines).toEqual([...new Set(deadlines)]);
});

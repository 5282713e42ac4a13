import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { busiestMinute } from '../../../test/support/slurm-calls.js';
import { Allowance } from './allowance.ts';
import { Rota } from './rota.ts';

/** Polls twice a second, for a site whose rules take five queries, and are due every five minutes. */
function simulate(reportEveryMs, queriesPerMinute, seconds, stateAt) {
  let nowMs = 0;
  vi.spyOn(performance, 'now').mockImplementation(() => nowMs);
  const state = () => stateAt(nowMs / 1000);
  const allowance = new Allowance(reportEveryMs, queriesPerMinute, () => state().hasJobs);
  const rota = new Rota([...'abcde'], 300_000);
  const [queries, reports, rules] = [[], [], []];
  for (; nowMs < seconds * 1000; nowMs += 500) {
    const scope = allowance.scope(state().want, state().isInTrouble);
    const more = scope === 'report' ? rota.next(allowance.besidesReport) : [];
    const count = { nothing: 0, listing: 1, report: 2 + more.length }[scope];
    allowance.spend(scope, count)();
    queries.push(...Array(count).fill(nowMs));
    rules.push(...more);
    if (scope !== 'report') continue;
    reports.push(nowMs);
    rota.onAnswered();
  }
  const gaps = [...reports, nowMs].slice(1).map((ms, index) => ms - reports[index]);
  return { queries, rules, longestGapMs: Math.max(...gaps), allowance };
}

test('whatever is wanted, no minute has more than the bound, and reports are never overdue', () => {
  const state = fc.record({
    hasJobs: fc.boolean(),
    want: fc.constantFrom('needed', 'useful', undefined),
    isInTrouble: fc.constantFrom(false, false, false, true),
  });
  const period = fc.constantFrom(1000, 20_000, 25_000, 59_000, 120_000);
  const bound = fc.option(fc.integer({ min: 3, max: 40 }), { nil: undefined });
  fc.assert(
    fc.property(fc.array(state, { minLength: 1 }), period, bound, (states, periodMs, stated) => {
      const stateAt = (seconds) => states[Math.floor(seconds / 37) % states.length];
      const { queries, longestGapMs, allowance } = simulate(periodMs, stated, 600, stateAt);
      const most = stated ?? Math.max(3, 300_000 / periodMs);
      expect(busiestMinute(queries)).toBeLessThanOrEqual(Math.max(7, most));
      expect(busiestMinute(queries.filter((ms) => ms > 0))).toBeLessThanOrEqual(most);
      expect(longestGapMs).toBeLessThan(3 * allowance.longestPeriodMs);
    }),
    { numRuns: 60 },
  );
});

test('a site with no jobs gets three queries a minute, and its rules are still read again', () => {
  const { queries, rules } = simulate(20_000, undefined, 700, () => ({ hasJobs: false }));
  expect(busiestMinute(queries.filter((ms) => ms > 0))).toBe(3);
  expect(rules.join('')).toBe('abcdeabcde');
});

test('listings that are always wanted take all that is spare, and delay no report', () => {
  const busy = () => ({ hasJobs: true, want: 'needed' });
  const { queries, longestGapMs } = simulate(20_000, undefined, 280, busy);
  expect(busiestMinute(queries)).toBe(15);
  expect(longestGapMs).toBeLessThanOrEqual(20_500);
});

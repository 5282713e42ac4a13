import { expect, test } from 'vitest';
import { fitText, standingText } from './job-text.ts';

const at = (seconds) => new Date(seconds * 1000).toISOString();

test.for([
  [null, 5, {}],
  [null, 50, { deadline: null }],
  [null, 50, { state: 'completed', expectedFinishAt: null }],
  ['expected 2s late', 5, { expectedFinishAt: at(12) }],
  ['at risk', 5, { atRisk: true, expectedFinishAt: at(12) }],
  ['already 3s late', 13, { atRisk: true }],
  ['already 3s late', 13, { state: 'queued' }],
  ['4s late', 50, { state: 'completed', lateSeconds: 4 }],
])('a job due at 10s is marked %j at %is, with %j', ([mark, seconds, changes]) => {
  const job = { state: 'running', deadline: at(10), expectedFinishAt: at(9), atRisk: false };
  expect(standingText({ ...job, lateSeconds: null, ...changes }, seconds * 1000)).toBe(mark);
});

test('a pool is said to have room only for a job that has no place yet', () => {
  const [other, chosen] = [{ chosen: false }, { chosen: true }];
  expect(fitText({ state: 'queued', pools: [other] })).toBe('has room');
  expect(fitText({ state: 'queued', pools: [other, chosen] })).toBe('eligible');
  expect(fitText({ state: 'running', pools: [other, chosen] })).toBe('eligible');
});

import { expect, test } from 'vitest';
import { HOUR, ids, machine, world } from '../../../test/support/engine-world.ts';
import { logTo } from '../../../test/support/log.ts';
import { QueueForecast } from '../../engine/forecast/queue-forecast.ts';
import { Forecasts } from './forecasts.ts';

test('a review of many promises looks at so many at a time, and finds every risk', ({
  onTestFinished,
}) => {
  const grid = world('auto', machine('a', 1));
  grid.submit(
    ids(5000).map((id) => `1.${id}`),
    { deadlineMs: 100 * HOUR },
  );
  grid.tell('a', 'closed');
  const timers = [];
  const warnings = [];
  const forecasts = new Forecasts(() => grid.engine, {
    clock: { now: () => grid.nowMs, after: (_, action) => (timers.push(action), () => {}) },
    log: logTo((message) => warnings.push(message)),
    onFault: (error) => expect.fail(error.stack),
  });
  const { riskOf } = QueueForecast.prototype;
  const looks = [];
  QueueForecast.prototype.riskOf = function (...args) {
    looks[looks.length - 1]++;
    return riskOf.apply(this, args);
  };
  onTestFinished(() => void (QueueForecast.prototype.riskOf = riskOf));

  forecasts.onChange();
  while (warnings.length === 0) {
    looks.push(0);
    timers.shift()();
  }
  expect(looks).toEqual([2000, 2000, 1000]);
  expect(forecasts.atRisk.length).toBe(4999);
  expect(warnings).toEqual([expect.stringContaining('(and 4,998 other tasks)')]);
});

import { afterEach, expect, test, vi } from 'vitest';
import { parseDeadline } from './deadline.ts';

afterEach(() => vi.unstubAllEnvs());

function inNewYork(text, now) {
  vi.stubEnv('TZ', 'America/New_York');
  return parseDeadline(text, Date.parse(now));
}

// A Thursday.
const NOW = '2030-01-10T12:30-05:00';

test.for([
  ['5pm', '01-10T17:00'],
  ['5:30 PM', '01-10T17:30'],
  ['9 a.m.', '01-11T09:00'],
  ['12am', '01-11T00:00'],
  ['12:45pm', '01-10T12:45'],
  ['noon', '01-11T12:00'],
  ['midnight', '01-11T00:00'],
  ['today 17:00', '01-10T17:00'],
  ['today 9:00', '01-10T09:00'],
  ['tomorrow 9:00', '01-11T09:00'],
  ['Tomorrow at 5pm', '01-11T17:00'],
  ['9am tomorrow', '01-11T09:00'],
  ['friday 17:00', '01-11T17:00'],
  ['thursday 17:00', '01-10T17:00'],
  ['thu 9am', '01-17T09:00'],
  ['5m', '01-10T12:35'],
])('%s is a deadline', ([text, time]) => {
  expect(inNewYork(text, NOW)).toBe(Date.parse(`2030-${time}-05:00`));
});

test.for(['13pm', '0am', 'tomorrow', 'tomorrow 9', 'monsoon 9:00', 'today 9:00 friday', '24:00'])(
  '%s is not',
  (text) => expect(() => inNewYork(text, NOW)).toThrow('is not a deadline'),
);

test.for([
  ['tomorrow 9:00', '2030-03-09T23:30-05:00', '2030-03-10T09:00-04:00'],
  ['monday 5pm', '2030-03-08T12:00-05:00', '2030-03-11T17:00-04:00'],
  ['2:30', '2030-03-10T12:00-04:00', '2030-03-11T02:30-04:00'],
  ['tomorrow 2:30', '2030-03-09T12:00-05:00', '2030-03-10T03:30-04:00'],
  ['tomorrow 9am', '2030-11-03T00:30-04:00', '2030-11-04T09:00-05:00'],
  ['noon', '2030-11-02T13:00-04:00', '2030-11-03T12:00-05:00'],
  ['noon', '2030-11-02T12:30-04:00', '2030-11-03T12:00-05:00'],
  ['1:30', '2030-11-03T00:45-04:00', '2030-11-03T01:30-04:00'],
  ['1:30', '2030-11-03T01:45-04:00', '2030-11-03T01:30-05:00'],
])('%s, said at %s, follows the change of the clocks', ([text, now, time]) => {
  expect(inNewYork(text, now)).toBe(Date.parse(time));
});

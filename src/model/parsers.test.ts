import { expect, test } from 'vitest';
import { parseArray } from './array.ts';
import { parseDeadline } from './deadline.ts';
import { dependencyOrder } from './dependency-order.ts';
import { formatDuration, formatSize, parseDuration, parseSize } from './units.ts';

test.each([
  ['90', 90],
  ['0.25', 0.25],
  ['0.0001', 0.001],
  ['90m', 5400],
  ['1h30m', 5400],
  ['1.5 hours', 5400],
  ['1:30:00', 5400],
  ['1-12:00:00', 129_600],
  ['1-12', 129_600],
  ['250ms', 0.25],
])('the duration %s is %d s', (text, seconds) => {
  expect(parseDuration(text)).toBe(seconds * 1000);
});

test.each(['', 'soon', '5x', '1:30', '1:75:00', '0x10', '1e30'])('"%s" is no duration', (text) => {
  expect(() => parseDuration(text)).toThrow(`"${text}" is`);
});

test.each([
  ['4096', 4096],
  ['4G', 4 * 2 ** 30],
  ['1.5 GiB', 1.5 * 2 ** 30],
  ['512mb', 2 ** 29],
])('the size %s is %d bytes', (text, bytes) => {
  expect(parseSize(text)).toBe(bytes);
  expect(parseSize(formatSize(bytes))).toBe(bytes);
});

test('durations read in their two largest units', () => {
  expect([0, 40, 2500, 250_000, 3_599_900, 266_400_000].map(formatDuration)).toEqual([
    '0s',
    '40ms',
    '2.5s',
    '4m 10s',
    '1h',
    '3d 2h',
  ]);
});

test('a deadline is a duration, the next time of day, or a date', () => {
  const local = (day, hour) => new Date(2030, 0, day, hour).getTime();
  const read = (text) => parseDeadline(text, local(10, 12));
  expect(['3h', '17:00', '9:00', '2030-01-20T08:00'].map(read)).toEqual([
    local(10, 15),
    local(10, 17),
    local(11, 9),
    local(20, 8),
  ]);
  expect(read('2030-01-20T08:00:00+01:00')).toBe(Date.UTC(2030, 0, 20, 7));
  expect(() => read('17:00:00')).toThrow('not a deadline');
  expect(() => read('2030-02-30T08:00')).toThrow('not a real date');
});

test("arrays take Slurm's notation, within a bound", () => {
  expect(parseArray('7,0-4:2,2%10')).toEqual({ tasks: [0, 2, 4, 7], maxRunning: 10 });
  expect(() => parseArray('5-1')).toThrow('runs backwards');
  expect(() => parseArray('1-5%0')).toThrow('not an array');
  expect(() => parseArray('1-999999999')).toThrow('at most 100,000 tasks');
});

test('dependencies are ordered, however long the chain, and a cycle is named', () => {
  const chain = Array.from({ length: 50_000 }, (_, index) => index);
  expect(dependencyOrder(chain, (n) => (n < 49_999 ? [n + 1] : []), String)).toEqual(
    chain.toReversed(),
  );
  const after = { a: ['b'], b: ['c'], c: ['b'] };
  expect(() => dependencyOrder(['a'], (name) => after[name], String)).toThrow('cycle: b -> c -> b');
});

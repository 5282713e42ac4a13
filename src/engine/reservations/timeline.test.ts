import { expect, test } from 'vitest';
import { Random } from '../../methods/random.ts';
import { Timeline } from './timeline.ts';

const cpus = (count) => ({ cpus: count, memoryBytes: 0, gpus: 0 });

test('a timeline of many chunks agrees with a count for each millisecond, and so do its copies', () => {
  const random = new Random(1);
  const span = 3000;
  const timeline = Timeline.constant(cpus(12));
  const free = Array(2 * span).fill(12);
  const taken = [];
  const copies = [];
  for (let turn = 0; turn < 4000; turn++) {
    const releases = taken.length > 0 && random.next() < (turn < 2000 ? 0.2 : 0.8);
    const [count, startMs, lengthMs] = releases
      ? taken.splice(random.below(taken.length), 1)[0]
      : [1 + random.below(3), random.below(span), 1 + random.below(random.pick([5, 5, 5, 200]))];
    if (!releases) taken.push([count, startMs, lengthMs]);
    timeline[releases ? 'release' : 'take'](cpus(count), startMs, startMs + lengthMs);
    for (let at = startMs; at < startMs + lengthMs; at++) free[at] += releases ? count : -count;
    if (turn % 500 === 0) copies.push([timeline.copy(), [...free]]);

    const fitsAt = (at) => free.slice(at, at + lengthMs).every((left) => left >= count);
    let firstMs = startMs;
    while (!fitsAt(firstMs)) firstMs++;
    expect(timeline.earliestStart(cpus(count), lengthMs, startMs)).toBe(firstMs);
    expect(timeline.fits(cpus(count), startMs, startMs + lengthMs)).toBe(firstMs === startMs);
  }
  for (const [copy, then] of copies) {
    copy.forgetBefore(1000);
    expect(then.slice(1000).map((_, at) => copy.cpusAt(1000 + at))).toEqual(then.slice(1000));
  }
  expect(free.map((_, at) => timeline.cpusAt(at))).toEqual(free);
});

test('a bounded search finds the gaps near either end, and none after the last start', () => {
  const timeline = Timeline.constant(cpus(1));
  const gaps = [100, 10_000, 19_900];
  for (let at = 0; at < 20_000; at += 2) if (!gaps.includes(at)) timeline.take(cpus(1), at, at + 1);
  const startMs = (fromMs, lastMs) => timeline.earlyStart(cpus(1), 3, fromMs, lastMs);
  expect([startMs(0), startMs(200), startMs(200, 10_100), startMs(200, 9000)]).toEqual([
    99,
    19_899,
    9999,
    Infinity,
  ]);
});

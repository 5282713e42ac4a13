import { expect, test } from 'vitest';
import { OWN_USER } from '../../model/reports.ts';
import { SiteClock } from '../shell/site-clock.ts';
import { listJobs } from './listing.ts';
import { parseJob } from './queue.ts';

const list = (...lines) => listJobs(lines.map(parseJob), '7', new SiteClock());
const pending = (reason, tasks = 'N/A', id = 1) =>
  `${id}|${tasks}|8|PENDING|main|1|100|N/A|N/A|5:00|1|N/A|${reason}|name`;

test("only what has happened is listed, and not Slurm's own forecasts", () => {
  expect(
    list(
      '1|N/A|7|RUNNING|main|12|100|160|4000|1-02:00:00|1|N/A|None|a|b',
      '2|N/A|8|PENDING|main,short|2|101|9000|9900|2:30:00|1|N/A|Resources|next',
      '3|N/A|8|CANCELLED|main|1|102|500|500|UNLIMITED|1|N/A|None|never began',
      '4|N/A|8|COMPLETED|main|1|103|500|500|5:00|1|N/A|None|brief',
    ),
  ).toMatchObject([
    { user: OWN_USER, cpus: 12, limitMs: 93_600_000, startMs: 160_000, endMs: undefined },
    { user: '8', limitMs: 9_000_000, submitMs: 101_000, startMs: undefined, endMs: undefined },
    { limitMs: undefined, startMs: undefined, endMs: 500_000 },
    { limitMs: 300_000, startMs: 500_000, endMs: 500_000 },
  ]);
});

test.for([
  ['JobHeldUser', true],
  ['JobHeldAdmin', true],
  ['launch failed requeued held', true],
  ['Dependency', true],
  ['DependencyNeverSatisfied', true],
  ['BeginTime', true],
  ['JobArrayTaskLimit', true],
  ['QOSMaxJobsPerUserLimit', false],
  ['AssocGrpCpuLimit', false],
  ['Priority', false],
])('a job that waits for %s is held: %s', ([reason, isHeld]) => {
  expect(list(pending(reason))).toMatchObject([{ isHeld }]);
});

test('a task keeps its id when it starts, and a throttle holds those beyond it', () => {
  const before = list(pending('Priority', '0-4:2,11%2'));
  expect(before.map(({ isHeld }) => isHeld)).toEqual([false, false, true, true]);
  const after = list(
    '1|0|8|RUNNING|main|1|100|160|460|5:00|1|N/A|None|name',
    pending('Resources', '2-4:2,11%2'),
  );
  expect(after.map(({ id, isHeld }) => [id, isHeld])).toEqual(
    before.map(({ id, isHeld }) => [id, isHeld]),
  );
});

test('huge arrays are cut short, in the same way whatever their order', () => {
  const lines = Array.from({ length: 100 }, (_, id) => pending('Priority', '0-4000000', id));
  const ids = list(...lines).map(({ id }) => id);
  expect(new Set(ids).size).toBe(20 * 1000 + 80 * 10);
  expect(list(...lines.toReversed()).map(({ id }) => id)).toEqual(ids);
});

test("a site's times stay put through slow replies, and follow a clock that is set", () => {
  const clock = new SiteClock();
  const after = (differenceMs) => {
    clock.compare({ nowMs: 1e12 + differenceMs, siteNowMs: 1e12 });
    return clock.ours(0);
  };
  expect([60_020, 60_300, 69_000, 60_010].map(after)).toEqual(Array(4).fill(60_020));
  expect([90_000, 90_000, 90_000].map(after).at(-1)).toBe(90_000);
});

test.for([
  ['N/A', 0],
  ['gres:gpu', 2],
  ['gres:gpu:2', 4],
  ['gres/gpu:a100', 2],
  ['gres/mps:50,gres/gpu:a100:3', 6],
  ['gres/gpu=4', 8],
])('a job of two nodes that asks each for %s has %d GPUs', ([gres, gpus]) => {
  expect(list(`1|N/A|8|PENDING|main|2|100|N/A|N/A|5:00|2|${gres}|None|name`)).toMatchObject([
    { gpus },
  ]);
});

test('a task that is listed both as waiting and as begun counts once, as begun', () => {
  const begun = '1|6|8|RUNNING|main|1|100|160|4000|5:00|1|N/A|None|name';
  for (const lines of [
    [pending('Priority', '5-6'), begun],
    [begun, pending('Priority', '5-6')],
  ])
    expect(
      list(...lines)
        .map(({ startMs }) => startMs)
        .sort(),
    ).toEqual([160_000, undefined]);
});

import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';
import { expect, test } from 'vitest';
import { HOUR_MS } from '../../model/units.ts';
import { ganttChart } from './gantt.ts';

const at = (hours) => Date.UTC(2030, 0, 1, hours);

test('a plan stacks bars that overlap, and marks deadlines and the present', () => {
  const bar = (kind, from, to, more) => ({
    lane: 0,
    kind,
    label: kind,
    startMs: at(from),
    endMs: at(to),
    ...more,
  });
  const { options, legend } = ganttChart(
    {
      period: { fromMs: at(0), toMs: at(0) + 10 * HOUR_MS, clock: 'calendar' },
      lanes: ['lab/ws', 'idle'],
      bars: [
        bar('running', -5, 3),
        bar('planned', 2, 4, { deadlineMs: at(6) }),
        bar('planned', 3, 20),
        bar('ran', -9, -8),
      ],
      nowMs: at(1),
    },
    { width: 800 },
  );
  const svg = Plot.plot({ ...options, document: parseHTML('<html></html>').document });
  const [x, number] = [svg.scale('x').apply, (node, name) => Number(node.getAttribute(name))];
  const rects = [...svg.querySelectorAll('rect')];
  const ends = rects.flatMap((rect) => [
    number(rect, 'x'),
    number(rect, 'x') + number(rect, 'width'),
  ]);
  expect(ends).toEqual([0, 3, 3, 10, 2, 4].map((hours) => expect.closeTo(x(at(hours)))));
  const [first, second, third] = rects.map((rect) => number(rect, 'y'));
  expect([second, third > first]).toEqual([first, true]);
  const placeOf = (node) => Number(/translate\(([\d.]+)/.exec(node.getAttribute('transform'))[1]);
  const now = [...svg.querySelectorAll('text')].find((text) => text.textContent === 'now');
  expect(placeOf(now)).toBeCloseTo(x(at(1)));
  expect(placeOf(svg.querySelector('[aria-label=dot] path'))).toBeCloseTo(x(at(6)));
  expect(legend.map(({ label }) => label)).toEqual(['running', 'planned', 'deadline']);
});

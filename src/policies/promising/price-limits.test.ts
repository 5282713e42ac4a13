import { expect, test } from 'vitest';
import {
  cluster,
  HOUR,
  machine,
  MINUTE,
  SECOND,
  world,
} from '../../../test/support/engine-world.ts';

const DEAR = machine('dear', 4, { price: 600, speed: 2 });
const CHEAP = { price: 60 };

/** What the quote says, and where the job then is. */
function ask(grid, job) {
  const { promise, forecast } = grid.quote(job);
  grid.submit('j', job);
  expect(grid.engine.job('j').promise).toEqual(promise);
  return [promise.kind, forecast.pool.site.name, forecast.cost, grid.siteOf('j')];
}

test('a deadline goes to a slower site that is cheaper, if that is in time', () => {
  const grid = () => world('auto', DEAR, machine('cheap', 1, { ...CHEAP, speed: 0.5 }));
  expect(ask(grid(), { deadlineMs: 5 * MINUTE })).toEqual(['firm', 'cheap', 2, 'cheap']);
  expect(ask(grid(), { deadlineMs: 90 * SECOND })).toEqual(['firm', 'dear', 5, 'dear']);
});

test('a job with no deadline still takes the quickest', () => {
  const grid = world('auto', DEAR, machine('cheap', 1, CHEAP));
  grid.submit('j');
  expect(grid.siteOf('j')).toBe('dear');
});

test('the transfer counts', () => {
  const grid = () => world('auto', DEAR, machine('cheap', 1, { ...CHEAP, bytesPerSecond: 1 }));
  const job = { deadlineMs: 5 * MINUTE, inputAt: ['dear'] };
  expect(ask(grid(), { ...job, inputBytes: 60 })[3]).toBe('cheap');
  expect(ask(grid(), { ...job, inputBytes: 600 })[3]).toBe('dear');
});

test.each([
  ['firm', machine],
  ['likely', cluster],
])('a %s job waits for the cheaper site, though a dearer one is idle', (kind, site) => {
  const grid = world('auto', DEAR, site('cheap', 1, CHEAP));
  grid.report('cheap', 1);
  grid.submit('ahead', { site: 'cheap', limitMs: 1.5 * HOUR });
  grid.engine.onBegin('ahead', 0, 0);
  expect(ask(grid, { deadlineMs: 8 * HOUR })).toEqual([kind, 'cheap', 1, undefined]);
  expect(grid.engine.queueForecast().of('j', 0).pool.site.name).toBe('cheap');
  grid.pass(80 * MINUTE);
  grid.decide();
  grid.end('ahead');
  expect(grid.siteOf('j')).toBe('cheap');
});

test('a saving is not worth a wait that auto would allow no job', () => {
  const grid = world('auto', DEAR, machine('cheap', 1, CHEAP));
  grid.submit('ahead', { site: 'cheap', limitMs: 3 * HOUR });
  expect(ask(grid, { deadlineMs: 8 * HOUR })).toEqual(['firm', 'dear', 5, 'dear']);
});

test("a cheaper cluster is used only if its queue's waits are safe", () => {
  const after = (deadlineMs) => {
    const grid = world('auto', DEAR, cluster('cheap', 8, CHEAP));
    const theirs = { id: 'theirs', user: 'them', cpus: 8, limitMs: HOUR, submitMs: 0, startMs: 0 };
    grid.report('cheap', 0, { jobs: [theirs] });
    return ask(grid, { deadlineMs });
  };
  expect(after(72 * HOUR)).toEqual(['likely', 'cheap', 1, 'cheap']);
  expect(after(90 * MINUTE)).toEqual(['firm', 'dear', 5, 'dear']);
});

test('a job stops holding out for a cheaper cluster while there is still time', () => {
  const grid = world('auto', DEAR, cluster('cheap', 1, CHEAP));
  grid.report('cheap', 1);
  grid.submit('ahead', { site: 'cheap' });
  grid.engine.onBegin('ahead', 0, 0);
  grid.submit('j', { deadlineMs: HOUR });
  grid.pass(10 * MINUTE);
  expect(grid.siteOf('j')).toBeUndefined();
  grid.pass(30 * MINUTE);
  expect(grid.siteOf('j')).toBe('dear');
});

test('a saving is not made with the time that a dependant needs', () => {
  const grid = world('auto', DEAR, machine('cheap', 1, { ...CHEAP, speed: 0.25 }));
  const chain = [
    grid.spec('first', { deadlineMs: 4 * MINUTE }),
    grid.spec('then', { deadlineMs: 4 * MINUTE, after: ['first'] }),
  ];
  expect(grid.engine.quote(chain, 0).promise.kind).toBe('firm');
});

import { describe, expect, test } from 'vitest';
import { HOUR, ids, machine, MINUTE, SECOND, world } from '../../../test/support/engine-world.ts';

/** Site `a` is busy for the first minute, and has a reservation for each job behind that. The others are closed. */
function booked(name, jobs, terms, ...others) {
  const grid = world(name, machine('a', 1), ...others);
  for (const site of others) grid.tell(site.name, 'closed');
  grid.submit('first', { deadlineMs: MINUTE });
  for (const [index, id] of jobs.entries())
    grid.engine.onArrival(grid.spec(id, terms(index)), grid.nowMs);
  grid.decide();
  grid.pass(30 * SECOND);
  expect(jobs.filter((id) => grid.engine.job(id).promise?.kind !== 'firm')).toEqual([]);
  return grid;
}

const slots = ({ engine }, jobs) =>
  jobs.map((id) => engine.job(id).reservation).map((held) => [held?.pool.label, held?.startMs]);
const sitesOf = ({ engine }, jobs) =>
  new Set(jobs.map((id) => (engine.job(id).reservation ?? engine.job(id).run)?.pool.site.name));
const risks = (grid) => [...grid.risks().keys()];

/** The first job ends on time during a pause, which makes the next reservation late by so much. */
function delay(grid, lateMs) {
  grid.tell('a', 'paused');
  grid.pass(MINUTE - grid.nowMs);
  grid.end('first');
  grid.pass(lateMs);
  grid.engine.onAvailability(grid.pool('a'), 'open', grid.nowMs);
}

describe.each(['auto', 'sla-learn', 'cuckoo'])('%s', (name) => {
  const jobs = ids(400);
  const withSlack = (slackMs) => (index) => ({ deadlineMs: (index + 2) * MINUTE + slackMs });

  test('a paused pool keeps its reservations, and takes nothing new', () => {
    const grid = booked(name, jobs, () => ({ deadlineMs: 10 * HOUR }));
    const before = slots(grid, jobs);
    grid.tell('a', 'paused');
    grid.end('first');
    grid.submit('newcomer', { deadlineMs: 20 * HOUR });
    grid.pass(SECOND);
    expect(slots(grid, jobs)).toEqual(before);
    expect(sitesOf(grid, ['newcomer'])).toEqual(new Set([undefined]));
    expect([...grid.pool('a').running]).toEqual([]);
    expect(risks(grid)).toEqual([]);
  });

  test('a pool on trial starts jobs and keeps its reservations, and takes no new ones', () => {
    const grid = booked(name, ['old'], () => ({ deadlineMs: HOUR }));
    grid.tell('a', 'on-trial');
    expect(grid.quote({ deadlineMs: 2 * HOUR }).promise?.kind).not.toBe('firm');
    grid.submit('new', { deadlineMs: 2 * HOUR });
    expect(sitesOf(grid, ['old', 'new'])).toEqual(new Set(['a', undefined]));
    expect(grid.runAll()).toEqual([]);
  });

  test('a delay breaks no promise that has the slack for it, whatever else is waiting', () => {
    const grid = booked(name, jobs, withSlack(20 * SECOND));
    delay(grid, 20 * SECOND);
    grid.submit('urgent', { priority: 100, limitMs: 30 * SECOND });
    expect(grid.siteOf('j0')).toBe('a');
    expect(grid.runAll()).toEqual([]);
  });

  test('reservations that a long pause has passed by go ahead of newcomers', () => {
    const grid = booked(name, jobs, withSlack(HOUR));
    delay(grid, HOUR);
    grid.submit(ids(50, 'new'), { priority: 100, deadlineMs: 2 * HOUR });
    expect(grid.runAll().filter((id) => id.startsWith('j'))).toEqual([]);
  });

  test('a delay that leaves room for all but one breaks only one promise', () => {
    const grid = booked(name, jobs, withSlack(0));
    delay(grid, 20 * SECOND);
    grid.decide();
    expect(risks(grid)).toEqual(['j0']);
    expect(grid.runAll()).toEqual(['j0']);
  });

  test('a late job with slack makes way for those that have none', () => {
    const grid = booked(name, ['loose'], () => ({ deadlineMs: 10 * HOUR }));
    for (const [index, id] of jobs.entries()) grid.submit(id, withSlack(MINUTE)(index));
    delay(grid, 20 * SECOND);
    grid.decide();
    expect(grid.runAll()).toEqual([]);
  });

  test('a promise is at risk once the pause has used up its slack', () => {
    const grid = booked(name, ['tight', 'loose'], (index) =>
      withSlack(MINUTE * 60 ** index)(index),
    );
    grid.tell('a', 'paused');
    grid.end('first');
    grid.pass(MINUTE + SECOND);
    expect([...grid.risks()]).toEqual([
      ['tight', 'its reservation is in a/p, which has taken no work for 1m 1s'],
    ]);
  });

  test('jobs leave a pool that stays paused, and at once if they cannot wait', () => {
    const terms = (index) =>
      index === 0 ? { deadlineMs: 2 * MINUTE, priority: 0 } : { deadlineMs: 10 * HOUR };
    const grid = booked(name, jobs, terms, machine('b', 1));
    grid.pass(15 * SECOND);
    grid.engine.onAvailability(grid.pool('b'), 'open', grid.nowMs);
    grid.tell('a', 'paused');
    expect(sitesOf(grid, ['j0'])).toEqual(new Set(['b']));
    expect(sitesOf(grid, jobs.slice(1))).toEqual(new Set(['a']));
    grid.pass(30 * SECOND);
    expect(sitesOf(grid, jobs)).toEqual(new Set(['b']));
  });

  test(
    'lost reservations are found again before any other job has room, over several rounds',
    { tags: 'slow' },
    () => {
      const many = ids(2500);
      const grid = booked(name, many, () => ({ deadlineMs: 2502 * MINUTE }), machine('b', 1));
      const { engine, spec, pool, nowMs } = grid;
      engine.onAvailability(pool('a'), 'closed', nowMs);
      engine.onAvailability(pool('b'), 'open', nowMs);
      engine.onArrival(spec('urgent', { limitMs: 2 * HOUR, deadlineMs: 3 * HOUR }), nowMs);
      engine.onArrival(spec('unpromised', { priority: 100, limitMs: 2 * HOUR }), nowMs);
      grid.decide(1);
      expect(sitesOf(grid, many)).toContain(undefined);
      grid.pass(SECOND);
      expect(sitesOf(grid, many)).toEqual(new Set(['b']));
      expect(sitesOf(grid, ['urgent', 'unpromised'])).toEqual(new Set([undefined]));
    },
  );

  test('a lost attempt has the room that it left, ahead of a newcomer', () => {
    const grid = world(name, machine('a', 1));
    grid.submit('firm', { deadlineMs: 100 * SECOND });
    grid.pass(30 * SECOND);
    grid.engine.onEnd('firm', 'requeued', grid.nowMs);
    grid.submit('new', { priority: 100, deadlineMs: 95 * SECOND });
    expect(grid.runAll()).toEqual(['new']);
  });

  test('reservations that are restored stand while their pool is paused, though a run overlaps them', () => {
    const grid = world(name, machine('a', 1));
    const pool = grid.pool('a');
    const promise = { kind: 'firm', probability: 1 };
    grid.nowMs = SECOND;
    grid.engine.onRecovered(
      grid.spec('first'),
      { run: { pool, startMs: SECOND, price: 0 } },
      SECOND,
    );
    for (const [index, id] of jobs.entries()) {
      const reservation = { pool, startMs: (index + 1) * MINUTE };
      grid.engine.onRecovered(
        grid.spec(id, withSlack(SECOND)(index)),
        { promise, reservation },
        SECOND,
      );
    }
    grid.tell('a', 'paused');
    expect(sitesOf(grid, jobs)).toEqual(new Set(['a']));
    grid.tell('a', 'open');
    expect(grid.engine.job('j399').reservation.startMs).toBe(400 * MINUTE + SECOND);
    expect(grid.runAll()).toEqual([]);
  });
});

test('the caller hears of every reservation that is lost, so many at a time', () => {
  const jobs = ids(5000);
  const grid = booked('auto', jobs, () => ({ deadlineMs: 100 * HOUR }));
  const lost = () => grid.decisions.filter((each) => each.type === 'reserve' && !each.reservation);
  grid.engine.onAvailability(grid.pool('a'), 'closed', grid.nowMs);
  grid.decide(1);
  expect(lost().length).toBe(2000);
  grid.pass(SECOND);
  expect(new Set(lost().map(({ job }) => job.id))).toEqual(new Set(jobs));
});

test('a job gets no firm promise that rests on a reservation in a paused pool', () => {
  const grid = booked('auto', ['stuck'], () => ({ deadlineMs: HOUR, site: 'a' }), machine('b', 1));
  grid.tell('b', 'open');
  const kind = () => grid.quote({ after: ['stuck'], deadlineMs: 2 * HOUR }).promise?.kind;
  expect(kind()).toBe('firm');
  grid.tell('a', 'paused');
  expect(kind()).toBeUndefined();
});

test.each(['waiting', 'running'])(
  'a dependant of a job that is %s at a paused site breaks no promise at another site',
  (phase) => {
    const grid = world('auto', machine('a', 1), machine('b', 1));
    const due = (minutes, slackMs = 0) => ({ deadlineMs: minutes * MINUTE + slackMs });
    grid.submit('first', { site: 'a', ...due(1) });
    grid.submit('awaited', { site: 'a', ...due(2, 30 * SECOND) });
    grid.submit('busy', { site: 'b', limitMs: 2 * MINUTE });
    grid.submit('dependant', { site: 'b', after: ['awaited'], ...due(3, 30 * SECOND) });
    grid.submit('bystander', { site: 'b', ...due(4) });
    if (phase === 'waiting') {
      delay(grid, 20 * SECOND);
    } else {
      grid.pass(MINUTE);
      grid.end('first');
      grid.tell('a', 'paused');
      grid.pass(MINUTE);
      grid.end('busy');
      grid.pass(20 * SECOND);
      grid.engine.onAvailability(grid.pool('a'), 'open', grid.nowMs);
      grid.engine.onEnd('awaited', 'completed', grid.nowMs);
    }
    grid.decide();
    expect(grid.runAll()).toEqual(['dependant']);
  },
);

test('cuckoo serves other jobs, and rests, while thousands wait for a paused pool', () => {
  const jobs = ids(2500);
  const grid = booked('cuckoo', jobs, () => ({ deadlineMs: 50 * HOUR }), machine('b', 1));
  grid.engine.onAvailability(grid.pool('b'), 'on-trial', grid.nowMs);
  grid.tell('a', 'paused');
  grid.submit('other');
  expect(grid.siteOf('other')).toBe('b');
  expect(grid.engine.nextWakeMs).toBeGreaterThan(grid.nowMs + SECOND);
});

import { describe, expect, test } from 'vitest';
import { HOUR, ids, machine, MINUTE, SECOND, world } from '../../test/support/engine-world.ts';
import { POLICIES } from '../policies/registry.ts';

test('a site admits its groups, and keeps out a job that is barred from it', () => {
  const { engine, spec } = world('easy', machine('a', 1, { allow: ['@lab'] }), machine('b', 1));
  const refusals = (rest) => engine.filter(spec('j', rest)).map((refusal) => refusal?.by);
  expect(refusals({ user: 'ann', groups: ['lab'] })).toEqual([undefined, undefined]);
  expect(refusals({ user: '@lab' })).toEqual(['access', undefined]);
  const barred = [{ site: 'b', reason: 'it cannot see /data' }];
  expect(engine.whyNoPool(spec('j', { barred })).reason).toContain('b/p: it cannot see /data');
});

test('input travels only to the sites that lack it, and overhead counts in a firm promise', () => {
  const grid = world('auto', machine('a', 1, { bytesPerSecond: 1, overheadMs: 5 * SECOND }));
  const quote = (inputAt, deadlineMs) => grid.quote({ inputBytes: 10, inputAt, deadlineMs });
  // Until it has been measured, the overhead is expected to be a twentieth of what is allowed.
  expect(quote([], HOUR).forecast.finishMs).toBe(70.25 * SECOND);
  expect(quote(['a'], 65 * SECOND).promise.kind).toBe('firm');
  expect(quote(['a'], 64 * SECOND).promise).toBeUndefined();
});

describe.each(POLICIES.map(({ name }) => name))('%s', (name) => {
  test('uses an avoided pool only while no other is up', () => {
    const grid = world(name, machine('a', 4, { speed: 2 }), machine('b', 1));
    grid.setUp('b', false);
    grid.submit('failed', { limitMs: HOUR });
    grid.pass(5 * MINUTE);
    grid.setUp('b', true);
    grid.engine.onEnd('failed', 'requeued', grid.nowMs, 0);
    grid.engine.avoid('failed', grid.pool('a'));
    grid.decide();
    grid.pass(5 * MINUTE);
    grid.submit('waits', { avoid: [{ site: 'a', pool: 'p' }] });
    grid.pass(5 * MINUTE);
    expect(['failed', 'waits'].map(grid.siteOf)).toEqual(['b', undefined]);
    grid.setUp('b', false);
    grid.decide();
    grid.pass(5 * MINUTE);
    expect(grid.siteOf('waits')).toBe('a');
  });

  test('keeps runs and waiting jobs while their only site is out', () => {
    const grid = world(name, machine('a', 1));
    grid.submit('running', { limitMs: HOUR });
    grid.pass(5 * MINUTE);
    grid.submit('before', { deadlineMs: 9 * HOUR });
    grid.setUp('a', false);
    grid.submit('during');
    grid.submit('urgent', { deadlineMs: 8 * HOUR });
    grid.pass(5 * MINUTE);
    expect(grid.siteOf('running')).toBe('a');
    expect(grid.quote({ deadlineMs: 9 * HOUR }).refusal).toMatchObject({
      reason: 'every pool that could run the job is faulty, down or drained: a/p',
      temporary: true,
    });
    expect(grid.quote().refusal).toBeUndefined();
    expect(grid.engine.explain('during', grid.nowMs).pools[0].refusal.reason).toMatch(/down/);
    grid.end('running');
    grid.pass(HOUR);
    expect([...grid.pool('a').running]).toEqual([]);

    grid.setUp('a', true);
    grid.decide();
    for (let left = 3; left > 0; left--) {
      grid.pass(MINUTE);
      const [run] = grid.pool('a').running;
      grid.end(run.job.id);
    }
    expect(grid.engine.size).toBe(0);
  });
});

test.each(['auto', 'sla-learn', 'cuckoo'])(
  '%s reserves again for every promise of a site that is out',
  (name) => {
    const grid = world(name, machine('a', 1), machine('b', 1));
    for (const site of ['a', 'b']) grid.submit(site, { site, limitMs: HOUR });
    grid.pass(5 * MINUTE);
    grid.setUp('b', false);
    grid.submit(ids(10), { deadlineMs: 3 * HOUR });
    grid.pass(5 * MINUTE);
    const reservedAt = () => ids(10).map((id) => grid.engine.job(id).reservation?.pool.site.name);
    expect(reservedAt()).toEqual(Array(10).fill('a'));
    grid.setUp('a', false);
    grid.decide();
    expect(grid.risks().size).toBe(10);
    grid.setUp('b', true);
    grid.decide();
    expect(reservedAt()).toEqual(Array(10).fill('b'));
    expect(grid.risks().size).toBe(0);
  },
);

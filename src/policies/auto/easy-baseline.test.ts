import { expect, test } from 'vitest';
import { ids, machine, SECOND, world } from '../../../test/support/engine-world.ts';

test('a flood is judged by a replay of its oldest jobs, stretched over the rest', () => {
  const lab = world('auto', machine('lab', 1));
  const { engine, policy, decisions } = lab;
  const requests = () => decisions.filter(({ type }) => type === 'work');
  lab.submit(ids(12_000));
  // No review is asked for until there is some past.
  expect(requests()).toEqual([]);
  lab.nowMs = 10 * SECOND;
  lab.decide();
  expect(requests()[0].input.baselineJobs).toHaveLength(5000);
  // EASY's longest wait would be 200 hours, of which half counts. A job as wide as its pool is protected after 65% of that.
  const { reason } = policy.explain(engine.job('j11999'), { nowMs: lab.nowMs });
  expect(reason).toMatch(/may pass it for another 2d 17h/);
});

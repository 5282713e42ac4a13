import { expect, test } from 'vitest';
import { ids, machine, world } from '../../../test/support/engine-world.ts';

test('a flood is judged by a replay of its oldest jobs, stretched over the rest', () => {
  const { engine, policy, decisions, submit } = world('auto', machine('lab', 1));
  submit(ids(12_000));
  const [request] = decisions.filter(({ type }) => type === 'work');
  expect(request.input.shadow).toHaveLength(5000);
  // EASY's longest wait would be 200 hours, and a job as wide as its pool is protected after 70% of that.
  const { reason } = policy.explain(engine.job('j11999'), { nowMs: 0 });
  expect(reason).toMatch(/may pass it for another 5d ?(19|20)h/);
});

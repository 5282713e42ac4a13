import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  expectResultOrClearError,
  forEachMutant,
  mutatedValue,
} from '../../test/support/mutants.ts';
import { scenario } from '../../test/support/scenarios.ts';
import { replay } from '../../test/support/replay.ts';
import { createPolicy } from '../create-policy.ts';
import { POLICIES } from './registry.ts';

const SCENARIOS = fc.sample(scenario, { seed: 1, numRuns: 20 });
const LEARNERS = POLICIES.filter((policy) => createPolicy(policy).restore).map(({ name }) => name);

describe.each(LEARNERS)('%s', (name) => {
  function live({ jobs, grid }, saved) {
    const policy = createPolicy(name);
    if (saved !== undefined) policy.restore(saved);
    return {
      jobs: replay(jobs, grid, policy).jobs,
      saved: JSON.parse(JSON.stringify(policy.save())),
    };
  }

  test('restores whatever it has saved', () => {
    const saved = SCENARIOS.reduce((earlier, each) => live(each, earlier).saved, undefined);
    const policy = createPolicy(name);
    expect(policy.save()).not.toEqual(saved);
    policy.restore(saved);
    expect(JSON.parse(JSON.stringify(policy.save()))).toEqual(saved);
  });

  test('schedules with a mutated state, or refuses it clearly', () => {
    const sample = SCENARIOS.find(({ jobs }) => jobs.length > 10);
    return forEachMutant(mutatedValue(live(sample).saved), 150, (saved) =>
      expectResultOrClearError(() => live(sample, saved).jobs),
    );
  });
});

import type { Policy } from '../engine/policy.ts';
import { eligibleMachines, indices } from '../methods/assignment/problem.ts';
import { leastBy } from '../methods/least.ts';
import type { PolicyDefinition } from './definition.ts';
import { assigning } from './shared/assigning.ts';
import { scoresOf } from './shared/pool-estimates.ts';

export const roundRobin: PolicyDefinition = {
  name: 'round-robin',
  description: 'The pools take jobs in turn. One that cannot run a job is passed over.',
  plan(problem) {
    let turn = 0;
    const machineOf = eligibleMachines(problem).map((machines) => {
      const machine = machines.find((candidate) => candidate >= turn) ?? machines[0]!;
      turn = machine + 1;
      return machine;
    });
    return { machineOf, order: indices(problem.tasks) };
  },
  create: () => inTurn(0),
};

function inTurn(turn: number): Policy {
  return {
    ...assigning((_job, pools, round) => {
      const { length } = round.pools;
      const scores = scoresOf(pools, (pool) => (pool.index - turn + length) % length);
      const pool = leastBy(pools, (candidate) => [scores.get(candidate)!])!;
      turn = pool.index + 1;
      return {
        pool,
        scores,
        reason: "it was this pool's turn; a score is how many turns a pool had to go",
      };
    }),
    copyForForecast: () => inTurn(turn),
  };
}

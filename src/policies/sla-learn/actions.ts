import { balancedAntColony } from '../../methods/assignment/baco.ts';
import { hillClimb } from '../../methods/assignment/hill-climb.ts';
import type { Problem, Solution } from '../../methods/assignment/problem.ts';
import { particleSwarm } from '../../methods/assignment/pso.ts';
import { Random } from '../../methods/random.ts';

export const ACTIONS = ['make-room', 'slow-down', 'nearby', 'baco', 'auction', 'pso'] as const;

export type Action = (typeof ACTIONS)[number];

export const ACTION_NAMES: Readonly<Record<Action, string>> = {
  'make-room': 'hill climbing nearby, making room if need be',
  'slow-down': 'hill climbing nearby, with a longer slot',
  nearby: 'hill climbing nearby',
  baco: 'balanced ant colony',
  auction: 'auction',
  pso: 'particle swarm',
};

export type Search = {
  readonly action: Exclude<Action, 'auction'>;
  readonly problem: Problem;
  readonly seed: number;
};

export function staysNearby(action: Action): boolean {
  return action === 'make-room' || action === 'slow-down' || action === 'nearby';
}

/** Each method runs with the defaults of the policy that bears its name. */
export function search({ action, problem, seed }: Search): Solution {
  if (action === 'baco') return balancedAntColony(problem, { halfBusy: 1 });
  const context = { random: new Random(seed), timeIsUp: () => false };
  const start = 'heuristic';
  return action === 'pso'
    ? particleSwarm(
        problem,
        { particles: 25, iterations: 300, makespanWeight: 0.7, start },
        context,
      )
    : hillClimb(problem, { sweeps: 1000, start }, context);
}

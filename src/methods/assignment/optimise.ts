import type { Random } from '../random.ts';
import { branchAndBound } from './branch-and-bound.ts';
import { EjectionSearch } from './ejection-search.ts';
import { makespan, type Problem } from './problem.ts';
import { meetsBound, type Relaxation } from './relaxation.ts';
import { firstAssignment } from './rounding.ts';

interface Effort {
  readonly random: Random;
  /** The most steps of local search. */
  readonly steps: number;
  readonly timeIsUp: () => boolean;
}

export interface Outcome {
  readonly machineOf: readonly number[];
  /** Whether it was shown that no assignment finishes sooner. */
  readonly optimal: boolean;
}

/** The shortest makespan that we can find for a problem with no delays, starting from its relaxation. */
export function optimise(
  problem: Problem,
  relaxation: Relaxation,
  { random, steps, timeIsUp }: Effort,
): Outcome {
  const start = firstAssignment(problem, relaxation);
  if (meetsBound(makespan(problem, start), relaxation)) return { machineOf: start, optimal: true };
  const exact = branchAndBound(problem, relaxation, start, timeIsUp);
  if (exact.optimal || timeIsUp()) return exact;

  const search = new EjectionSearch(problem, relaxation, exact.machineOf, random);
  const optimal = () => meetsBound(search.shortest, relaxation);
  for (let step = 0; step < steps && !optimal() && !timeIsUp(); step++) search.step();
  return { machineOf: search.best, optimal: optimal() };
}

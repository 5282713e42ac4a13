import type { Policy } from '../engine/policy.ts';
import type { Problem, Solution } from '../methods/assignment/problem.ts';
import type { FuzzySystem } from '../methods/fuzzy/system.ts';
import type { Random } from '../methods/random.ts';
import type { Grid } from '../model/grid.ts';
import type { JobResult } from '../model/results.ts';
import type { WorkloadJob } from '../model/workload.ts';

/** Something a user can change with `--set name=value`. */
export interface Parameter<Value = unknown> {
  readonly description: string;
  /** The default value, as a user would write it. */
  readonly default: string;
  /** Throws an error that says what is wrong with the text. */
  parse(text: string, files: FileReaders): Value;
}

/** Readers for the files that settings name. They are passed in, because a policy does no I/O. */
export interface FileReaders {
  /** @internal */
  fuzzySystem(path: string): FuzzySystem;
}

export type Parameters = Readonly<Record<string, Parameter>>;

export type Settings<P extends Parameters> = {
  readonly [Name in keyof P]: ReturnType<P[Name]['parse']>;
};

export type Replay = (
  jobs: readonly WorkloadJob[],
  grid: Grid,
  policy: Policy,
) => readonly JobResult[];

export interface PolicyContext {
  /** The only source of randomness that a policy may use. */
  readonly seed: number;
  /** Simulates jobs that the policy has already seen. It is slow, so call it from `Policy.work`. @internal */
  readonly replay: Replay;
}

export interface PlanContext {
  readonly random: Random;
  /** Whether a search must stop and return its best result so far. Never true in a simulation. */
  readonly timeIsUp: () => boolean;
}

/** A kind of policy. Each simulation or broker creates an instance of its own. */
export interface PolicyDefinition<P extends Parameters = Parameters> {
  readonly name: string;
  readonly description: string;
  readonly parameters?: P;
  /** Whether the seed changes the schedule, so that a comparison should try several. */
  readonly seeded?: boolean;
  create(settings: Settings<P>, context: PolicyContext): Policy;
  /** Solves a static batch, for a policy that can. @internal */
  plan?(problem: Problem, settings: Settings<P>, context: PlanContext): Solution;
}

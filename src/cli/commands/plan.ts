import type { Command } from 'commander';
import { readMatrix } from '../../formats/matrix.ts';
import { optimise, type Outcome } from '../../methods/assignment/optimise.ts';
import { finishTimes, makespan, type Problem } from '../../methods/assignment/problem.ts';
import { meetsBound, relax, type Relaxation } from '../../methods/assignment/relaxation.ts';
import { Random } from '../../methods/random.ts';
import { badInput } from '../../model/errors.ts';
import { parseDuration, SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { readSettings } from '../../create-policy.ts';
import { DEFAULT_SEED } from '../../policies/settings.ts';
import type { PlanContext } from '../../policies/definition.ts';
import { POLICIES } from '../../policies/registry.ts';
import { atLeast, withExample } from '../flags/readers.ts';
import { print, printFields, printJson } from '../output/print.ts';
import { withPolicyFlags } from '../flags/policy.ts';
import type { PolicyFlags } from '../../wiring/policy-choice.ts';
import { printTable } from '../output/table.ts';

interface Flags extends PolicyFlags {
  readonly time?: number;
  readonly steps?: number;
  readonly json?: boolean;
}

type Planner = (problem: Problem, relaxation: Relaxation, context: PlanContext) => Outcome;

const OPTIMISER = 'auto';
const PLANNERS = [
  ...new Set([OPTIMISER, ...POLICIES.filter((known) => 'plan' in known).map(({ name }) => name)]),
].join(', ');
/** The parameters that `plan` refuses. They concern arrivals, prices and pools, none of which a matrix has. */
const GRID_PARAMETERS = ['batch', 'remap', 'chance', 'loneBidder'];
const DEFAULT_TIME_MS = 10 * SECOND_MS;

export function define(command: Command): void {
  command
    .description('share a batch of tasks among machines, so that the last finishes soonest')
    .argument('<matrix>', 'the time of each task on each machine, plain or gzipped');
  withPolicyFlags(command)
    .option(
      '--time <duration>',
      'for the whole command (default: 10s, or no limit with --steps)',
      atLeast(1, parseDuration),
    )
    .option('--steps <n>', 'stop after this many steps, for a repeatable result', atLeast(0))
    .option('--json', 'print JSON')
    .action(run);
  // The shared description offers any policy or module, and only some can plan.
  command.options.find(({ long }) => long === '--policy')!.description =
    `one of ${PLANNERS} (default: ${OPTIMISER})`;
  withExample(command, 'plan times.txt --time 2s', 'plan times.txt --policy min-min --json');
}

function run(path: string, flags: Flags): void {
  const planner = choosePlanner(flags);
  const problem = readMatrix(path);
  const stopMs = stopTime(flags.time ?? (flags.steps === undefined ? DEFAULT_TIME_MS : Infinity));
  const relaxation = relax(problem, after((performance.now() + stopMs) / 2));
  const { machineOf, optimal } = planner(problem, relaxation, {
    random: new Random(flags.seed ?? DEFAULT_SEED),
    timeIsUp: after(stopMs),
  });

  const length = makespan(problem, machineOf);
  const plan = {
    policy: flags.policy ?? OPTIMISER,
    tasks: problem.tasks,
    machines: problem.machines,
    makespan: length,
    // Rounding error can lift a bound that is met a hair above the makespan.
    lowerBound: Math.min(relaxation.lowerBound, length),
    optimal: optimal || meetsBound(length, relaxation),
    finishTimes: [...finishTimes(problem, machineOf)],
    assignment: machineOf,
  };
  if (flags.json) return printJson(plan);

  printFields([
    ['Policy', plan.policy],
    ['Batch', `${plural(plan.tasks, 'task')} on ${plural(plan.machines, 'machine')}`],
    ['Makespan', precise(length) + (plan.optimal ? ' (optimal)' : '')],
    ['Lower bound', precise(plan.lowerBound)],
    ['Above the bound', excess(length, plan.lowerBound)],
  ]);
  print('');
  printMachines(plan.finishTimes, machineOf);
}

/** Refuses a wrong name or setting before the file is read. */
function choosePlanner({ policy = OPTIMISER, set, steps }: Flags): Planner {
  if (policy === OPTIMISER) {
    if (set) throw badInput('the default planner has nothing to --set; use --time or --steps');
    return (problem, relaxation, context) =>
      optimise(problem, relaxation, { ...context, steps: steps ?? Infinity });
  }
  const definition = POLICIES.find(({ name }) => name === policy);
  const plan = definition?.plan?.bind(definition);
  if (!definition || !plan)
    throw badInput(`the policy ${policy} cannot plan a batch; use one of: ${PLANNERS}`);
  if (steps !== undefined)
    throw badInput(`--steps is for the default planner; bound ${policy} with --set or --time`);
  const settings = readSettings(definition, set);
  const idle = GRID_PARAMETERS.find((name) => set && name in set);
  if (idle) throw badInput(`--set ${idle} has no effect on a static batch; leave it out`);
  return (problem, _, context) => ({
    machineOf: plan(problem, settings, context).machineOf,
    optimal: false,
  });
}

/**
 * When to stop searching, on a clock that began with the process. What cannot be interrupted is slow
 * when starting and reading were, on a busy machine or a large matrix, so the margin grows with those.
 */
function stopTime(limitMs: number): number {
  return 0.97 * limitMs - 60 - performance.now() / 4;
}

function after(ms: number): () => boolean {
  return () => performance.now() >= ms;
}

function printMachines(finishes: readonly number[], machineOf: readonly number[]): void {
  const counts = finishes.map(() => 0);
  for (const machine of machineOf) counts[machine]!++;
  printTable([
    ['MACHINE', 'TASKS', 'FINISH'],
    ...finishes.map((finish, machine) => [machine, counts[machine], precise(finish)]),
  ]);
  print("\nFor each task's machine, add --json.");
}

/** How far a plan is above the bound, as a percentage unless the bound is 0. */
function excess(length: number, bound: number): string {
  return bound > 0 ? `${(100 * (length / bound - 1)).toFixed(3)}%` : precise(length);
}

/** A time with enough figures to tell good plans apart. */
function precise(time: number): string {
  return String(Number(time.toPrecision(9)));
}

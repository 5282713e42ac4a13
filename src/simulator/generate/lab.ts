/**
 * A made-up lab: a few people on three workstations. They run named programs, singly and in sweeps, under
 * loose limits and often with deadlines inside them. Some submissions crash at once and are sent again, and
 * now and then a program changes and takes another time.
 */
import type { Random } from '../../methods/random.ts';
import type { Grid } from '../../model/grid.ts';
import { totalOf } from '../../model/total.ts';
import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { Scenario, WorkloadJob } from '../../model/workload.ts';
import { totalWork } from './additions.ts';
import { busyMoment } from './realistic.ts';

const GRID: Grid = {
  sites: [{ name: 'lab', pools: [8, 8, 16].map((cpus, n) => ({ name: `ws-${n + 1}`, cpus })) }],
};

const PEOPLE = 5;
const PROGRAMS = ['train.py', 'align.sh', 'fit.R', 'simulate', 'plot.py', 'assemble'];
const LIMITS_MS = [0.5, 1, 2, 4, 8, 12, 24, 48].map((hours) => hours * HOUR_MS);
const LOAD = 0.4;
/** Shares of submissions. */
const SHARES = { sweeps: 0.2, deadlines: 0.7, crashing: 0.12, changed: 0.05 };
const SWEEP_TASKS = [4, 40] as const;
/** The share of jobs that crash while the rest of their submission runs. */
const LONE_CRASHES = 0.03;
/** A deadline is between these multiples of the limit, evenly on a log scale. */
const DEADLINES = [0.05, 5] as const;

interface Program {
  readonly user: string;
  readonly name: string;
  readonly cpus: number;
  readonly limitMs: number;
  /** The deviation of the logarithm of its run time. */
  readonly spread: number;
  usualMs: number;
}

/** A job whose times count from the moment when its submission is made. */
type Planned = Omit<WorkloadJob, 'id'>;

export function labScenario(random: Random, count = 2000): Scenario {
  const programs = Array.from({ length: PEOPLE }, (_, n) =>
    programsOf(`user-${n + 1}`, random),
  ).flat();
  const submissions: Planned[][] = [];
  for (let left = count; left > 0; left -= submissions.at(-1)!.length)
    submissions.push(submissionOf(random.pick(programs), random).slice(0, left));

  const cpus = totalOf(GRID.sites[0]!.pools, (pool) => pool.cpus);
  const spanMs = totalWork(submissions.flat()) / (LOAD * cpus);
  // They are made in this order, so that a change to a program holds from then on.
  const momentsMs = submissions.map(() => busyMoment(spanMs, random)).sort((a, b) => a - b);
  const jobs = submissions
    .flatMap((planned, index) => planned.map((job) => movedBy(job, momentsMs[index]!)))
    .sort((a, b) => a.submitMs - b.submitMs)
    .map((job, index) => ({ ...job, id: String(index + 1) }));
  return { grid: GRID, jobs };
}

function programsOf(user: string, random: Random): Program[] {
  const names = random.shuffled(PROGRAMS).slice(0, 2 + random.below(3));
  return names.map((name) => {
    const usualMs = logBetween(MINUTE_MS, 2 * HOUR_MS, random);
    const wantedMs = usualMs * random.between(3, 20);
    const limitMs = LIMITS_MS.find((ms) => ms >= wantedMs) ?? LIMITS_MS.at(-1)!;
    const cpus = random.pick([1, 1, 1, 2, 4, 8]);
    return { user, name, cpus, limitMs, usualMs, spread: random.between(0.1, 0.5) };
  });
}

/** One job or a sweep. If it crashes, the same is sent again some minutes later. */
function submissionOf(program: Program, random: Random): Planned[] {
  const { user, name, cpus, limitMs, spread } = program;
  if (random.next() < SHARES.changed)
    program.usualMs = Math.min(limitMs / 2, program.usualMs * logBetween(1 / 3, 3, random));
  const tasks = random.next() < SHARES.sweeps ? Math.round(logBetween(...SWEEP_TASKS, random)) : 1;
  const deadlineMs =
    random.next() < SHARES.deadlines
      ? seconds(limitMs * logBetween(...DEADLINES, random))
      : undefined;
  const jobsOf = (crashes: number) =>
    Array.from({ length: tasks }, (): Planned => {
      const ms =
        random.next() < crashes
          ? random.between(SECOND_MS, 20 * SECOND_MS)
          : program.usualMs * Math.exp(spread * random.normal());
      const runtimeMs = Math.min(limitMs, seconds(ms));
      return { user, name, cpus, limitMs, runtimeMs, submitMs: 0, deadlineMs };
    });
  if (random.next() >= SHARES.crashing) return jobsOf(LONE_CRASHES);
  const repairMs = seconds(random.between(2, 30) * MINUTE_MS);
  return [...jobsOf(1), ...jobsOf(LONE_CRASHES).map((job) => movedBy(job, repairMs))];
}

function movedBy(job: Planned, ms: number): Planned {
  return { ...job, submitMs: job.submitMs + ms, deadlineMs: job.deadlineMs && job.deadlineMs + ms };
}

function logBetween(least: number, most: number, random: Random): number {
  return least * (most / least) ** random.next();
}

function seconds(ms: number): number {
  return Math.ceil(ms / SECOND_MS) * SECOND_MS;
}

/** The chance that other jobs take so much longer than expected as to make a job late, by their own earlier runs. */
import { jobsNamed } from '../../engine/forecast/estimate.ts';
import { ranMs, type ExpectedRun } from '../../engine/forecast/expected-run.ts';
import type { Job, View } from '../../engine/policy.ts';
import { groupBy } from '../../model/group-by.ts';
import { totalOf } from '../../model/total.ts';
import { cpusTakenUp } from '../shared/pool-estimates.ts';
import { keyOf, type Evidence } from './evidence.ts';

/** The most dependencies whose own risks are counted. */
const MOST_AWAITED = 64;
/** More work ahead than this is left to the learnt odds. */
const MOST_AHEAD = { jobs: 256, programs: 4 };

/** The unfinished tasks of each job or array that the job waits for, directly or not. */
export function awaitedBy(job: Job, view: View, drafts: readonly Job[]): Job[][] {
  const awaited: Job[][] = [];
  const ids = new Set(job.after);
  for (const id of ids) {
    if (awaited.push(jobsNamed(id, view, drafts)) === MOST_AWAITED) break;
    for (const other of awaited.at(-1)!.at(-1)?.after ?? []) ids.add(other);
  }
  return awaited.filter((tasks) => tasks.length > 0);
}

/** The chance that no awaited program uses up the slack, or its own budget. */
export function chanceOfAwaited(
  awaited: readonly Job[][],
  slackMs: number,
  evidence: Evidence,
  nowMs: number,
): number {
  const byProgram = new Map<string, number>();
  for (const tasks of awaited) {
    const last = tasks.at(-1)!;
    const cpus = totalOf(last.pools, ({ capacity }) => capacity.cpus);
    const turns = Math.max(1, Math.ceil((tasks.length * cpusTakenUp(last)) / cpus));
    const times = evidence.runTimesOf(last);
    const soFarMs = ranSoFarMs(last, nowMs);
    const pools = last.run ? [last.run.pool] : last.pools;
    const affordableMs = Math.max(...pools.map((pool) => pool.affordableMs(last) * pool.speed));
    const withinMs = Math.min(times.expectedAfterMs(soFarMs) + slackMs / turns, affordableMs);
    const chance = times.chanceWithinAfter(soFarMs, withinMs);
    byProgram.set(keyOf(last), Math.min(chance, byProgram.get(keyOf(last)) ?? 1));
  }
  return [...byProgram.values()].reduce((all, chance) => all * chance, 1);
}

/**
 * As `Outlook.chanceAhead`. Each job may overrun by its share of the slack. One program's jobs are short or long
 * together, so they count as one risk.
 * @param counted jobs whose risks are counted elsewhere.
 */
export function chanceAheadOf(
  jobsAhead: Iterable<Job>,
  counted: readonly (readonly Job[])[],
  { pool, startMs, waitMs }: ExpectedRun,
  evidence: Evidence,
  nowMs: number,
): ((slackMs: number) => number) | undefined {
  const ahead = new Set<Job>();
  for (const job of jobsAhead) if (ahead.add(job).size > MOST_AHEAD.jobs) return undefined;
  for (const jobs of counted) for (const job of jobs) ahead.delete(job);
  const programs = [...groupBy([...ahead], keyOf).values()];
  if (programs.length > MOST_AHEAD.programs) return undefined;
  const untilStartMs = (startMs - waitMs - nowMs) * pool.speed;
  const risks = programs.map((jobs) =>
    [...groupBy(jobs, (job) => evidence.runTimesOf(job))].map(([times, alike]) => {
      const soFarMs = Math.max(...alike.map((job) => ranSoFarMs(job, nowMs)));
      const running = Math.max(1, alike.filter(({ run }) => run).length);
      const expectedMs = times.expectedAfterMs(soFarMs);
      const share = Math.min(1, expectedMs / (untilStartMs + soFarMs));
      return (slackMs: number) =>
        times.chanceWithinAfter(soFarMs, expectedMs + share * slackMs * pool.speed, running);
    }),
  );
  return (slackMs) =>
    risks.reduce((all, some) => all * Math.min(...some.map((chance) => chance(slackMs))), 1);
}

function ranSoFarMs({ run }: Job, nowMs: number): number {
  return run ? ranMs(run, nowMs) : 0;
}

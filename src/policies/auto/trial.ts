import type { Job, Policy } from '../../engine/policy.ts';
import type { Grid } from '../../model/grid.ts';
import { boundedSlowdown, type JobResult } from '../../model/results.ts';
import type { Replay } from '../definition.ts';
import { Admissions } from '../promising/admissions.ts';
import type { PastJob } from './history.ts';
import { StrategyRunner } from './strategy-runner.ts';
import { STRATEGIES, type Strategy } from './strategy.ts';
import { WaitLimits, type RecentLoad } from './wait-limits.ts';

/** The recent past, to be replayed under every strategy. */
export type Trial = {
  readonly jobs: readonly PastJob[];
  readonly recentLoad: RecentLoad;
  readonly fairness: number;
};

/** A missed deadline weighs as much as this much bounded slowdown in one job. */
const MISS_AS_SLOWDOWN = 2000;

/** What each strategy would have cost, by name. On one pool, placement makes no difference. */
export function runTrial(trial: Trial, grid: Grid, replay: Replay): Record<string, number> {
  const onePool = grid.sites.flatMap((site) => site.pools).length === 1;
  // Each job is named by its index, so that the replayed policy can look up its prediction.
  const jobs = trial.jobs.map((job, index) => {
    const deadlineMs = job.withinMs === null ? undefined : job.submitMs + job.withinMs;
    return Object.assign({}, job, { id: String(index), name: String(index), deadlineMs });
  });
  const tried = STRATEGIES.filter(({ placement }) => !onePool || placement === 'cheapest');
  return Object.fromEntries(
    tried.map((strategy) => [
      strategy.name,
      costOf(replay(jobs, grid, underStrategy(strategy, trial))),
    ]),
  );
}

function underStrategy(strategy: Strategy, { jobs, recentLoad, fairness }: Trial): Policy {
  const predictMs = (job: Job) => jobs[Number(job.name)]!.predictedMs;
  const waitLimits = new WaitLimits(strategy, recentLoad, predictMs);
  const admissions = new Admissions(waitLimits, predictMs);
  const runner = new StrategyRunner({ waitLimits, admissions, predictMs, fairness });
  return {
    prefersCheaper: true,
    order: runner.order.compare,
    onArrival(job) {
      admissions.onArrival(job);
      runner.onArrival(job);
    },
    onEnd({ job }) {
      admissions.onEnd(job);
      runner.onEnd(job);
    },
    decide(round) {
      waitLimits.nowMs = round.nowMs;
      admissions.admit(round);
      runner.dispatch(round);
    },
  };
}

function costOf(results: readonly JobResult[]): number {
  let cost = 0;
  for (const { submitMs, startMs, finishMs, deadlineMs = Infinity } of results) {
    if (startMs === undefined || finishMs === undefined) continue;
    cost += boundedSlowdown(submitMs, startMs, finishMs);
    if (finishMs > deadlineMs) cost += MISS_AS_SLOWDOWN;
  }
  return cost;
}

/** The inception unit: turns a batch and the state of the grid into features. */
import { mean, standardDeviation, sum } from 'simple-statistics';
import { TOP_PRIORITY } from '../../model/job.ts';
import type { Job, View } from '../../engine/policy.ts';
import { HOUR_MS, SECOND_MS } from '../../model/units.ts';
import type { RequestStatus, SystemStatus } from './experience.ts';
import { TIGHT, type Features } from './situations.ts';

type Means = 'weighted' | 'literal';

/** Times are scaled by their logarithm, up to this. Having no deadline counts as this. */
const HORIZON_MS = 30 * 24 * HOUR_MS;

export function featuresOf(
  jobs: readonly Job[],
  view: View,
  requests: RequestStatus,
  means: Means,
): Features {
  const { nowMs } = view;
  const weighted = (read: (job: Job) => number) => meanByPriority(jobs, read, 'weighted');
  const time = (read: (job: Job) => number) => scaled(meanByPriority(jobs, read, means));
  return {
    deadline: time((job) => Math.min(HORIZON_MS, Math.max(0, job.dueMs - nowMs))),
    service: time((job) => job.estimateMs),
    priority: mean(jobs.map((job) => job.priority)) / TOP_PRIORITY,
    tightness: Math.min(
      1,
      weighted((job) => tightnessOf(job, nowMs)),
    ),
    ...requests,
    ...systemStatus(view),
    scarcity: scarcityOf(view),
  };
}

export function isTight(job: Job, nowMs: number): boolean {
  return tightnessOf(job, nowMs) > TIGHT;
}

/** The share of the time left that the job needs: 0 with no deadline, and 1 with no laxity. */
function tightnessOf({ estimateMs, dueMs }: Job, nowMs: number): number {
  return estimateMs / Math.max(1, estimateMs, dueMs - nowMs);
}

export function systemStatus(view: View): SystemStatus {
  const loads = view.pools
    .filter(({ capacity }) => capacity.cpus > 0)
    .map(({ free, capacity }) => Math.min(1, 1 - free.cpus / capacity.cpus));
  const isIdle = loads.every((load) => load === 0);
  return {
    utilisation: utilisationOf(view),
    balance: isIdle ? 1 : Math.max(0, 1 - standardDeviation(loads) / mean(loads)),
  };
}

/** @param alsoBusy CPUs that are free, but are to count as in use. */
export function utilisationOf(view: View, alsoBusy = 0): number {
  const cpus = sum(view.pools.map(({ capacity }) => capacity.cpus));
  return cpus === 0 ? 0 : Math.min(1, 1 - (idleCpus(view) - alsoBusy) / cpus);
}

/** Equations 2 and 3. As printed they divide by the count, so that higher priorities stretch every time. */
function meanByPriority(jobs: readonly Job[], read: (job: Job) => number, means: Means): number {
  const total = sum(jobs.map((job) => job.priority * read(job)));
  if (means === 'literal') return total / jobs.length;
  const weight = sum(jobs.map((job) => job.priority));
  return weight === 0 ? mean(jobs.map(read)) : total / weight;
}

/** Waiting jobs against idle CPUs: above a half when there are more of the former. */
function scarcityOf(view: View): number {
  const waiting = view.queue.size + sum(view.pools.map(({ assigned }) => assigned.size));
  return waiting / Math.max(1, waiting + idleCpus(view));
}

function idleCpus({ pools }: View): number {
  return sum(pools.map(({ free }) => Math.max(0, free.cpus)));
}

function scaled(ms: number): number {
  return Math.min(1, Math.log1p(ms / SECOND_MS) / Math.log1p(HORIZON_MS / SECOND_MS));
}

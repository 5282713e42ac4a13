import { mean } from 'simple-statistics';
import {
  CHANCE_BIN_EDGES,
  metDeadline,
  type JobResult,
  type PromiseCount,
  type PromiseMetrics,
} from '../model/results.ts';

/** How the promises made at submission fared. */
export function measurePromises(promised: readonly JobResult[], deadlines: number): PromiseMetrics {
  const likely = promised.filter((job) => job.promise === 'likely');
  const stated = (job: JobResult) => job.probability ?? 1;
  const calibration = CHANCE_BIN_EDGES.slice(1).flatMap((to, index) => {
    const from = CHANCE_BIN_EDGES[index]!;
    const bin = likely.filter((job) => stated(job) >= from && (stated(job) < to || to === 1));
    if (bin.length === 0) return [];
    const { made, kept } = count(bin);
    return { from, to, made, meanProbability: mean(bin.map(stated)), shareKept: kept / made };
  });
  const squaredErrors = likely.map((job) => (stated(job) - Number(metDeadline(job))) ** 2);
  return {
    ...count(promised),
    share: deadlines === 0 ? 0 : promised.length / deadlines,
    firm: count(promised.filter((job) => job.promise === 'firm')),
    likely: count(likely),
    calibration,
    brierScore: likely.length === 0 ? null : mean(squaredErrors),
  };
}

function count(jobs: readonly JobResult[]): PromiseCount {
  return { made: jobs.length, kept: jobs.filter(metDeadline).length };
}

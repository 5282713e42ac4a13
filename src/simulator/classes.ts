import { cMeans, nearestCentre } from '../methods/c-means.ts';
import { SECOND_MS } from '../model/units.ts';
import { cutRuntimeMs, type WorkloadJob } from '../model/workload.ts';

const CLASS_NAMES = ['light', 'medium', 'heavy'] as const;

export interface JobClass {
  readonly name: (typeof CLASS_NAMES)[number];
  readonly jobs: number;
  /** In seconds; null for an empty class. */
  readonly minRuntime: number | null;
  readonly maxRuntime: number | null;
}

/** Sorts jobs into three classes by fuzzy c-means on their run times. */
export function classify(jobs: readonly WorkloadJob[]): JobClass[] {
  const runtimes = jobs.map((job) => cutRuntimeMs(job) / SECOND_MS);
  const centres = cMeans(runtimes, CLASS_NAMES.length);
  return CLASS_NAMES.map((name, index) => {
    const members = runtimes.filter((runtime) => nearestCentre(runtime, centres) === index);
    const empty = members.length === 0;
    return {
      name,
      jobs: members.length,
      minRuntime: empty ? null : members.reduce((a, b) => Math.min(a, b)),
      maxRuntime: empty ? null : members.reduce((a, b) => Math.max(a, b)),
    };
  });
}

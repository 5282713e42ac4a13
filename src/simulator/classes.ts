import { CLASSES, classesOf, type WeightClass } from '../methods/assignment/fcm-ga.ts';
import { SECOND_MS } from '../model/units.ts';
import { cutRuntimeMs, type WorkloadJob } from '../model/workload.ts';

interface JobClass {
  readonly name: WeightClass;
  readonly jobs: number;
  /** In seconds; null for an empty class. */
  readonly minRuntime: number | null;
  readonly maxRuntime: number | null;
}

/** Sorts jobs into three classes by fuzzy c-means on their run times. */
export function classify(jobs: readonly WorkloadJob[]): JobClass[] {
  const runtimes = jobs.map((job) => cutRuntimeMs(job) / SECOND_MS);
  const labels = classesOf(runtimes);
  return CLASSES.map((name) => {
    const members = runtimes.filter((_, index) => labels[index] === name);
    const empty = members.length === 0;
    return {
      name,
      jobs: members.length,
      minRuntime: empty ? null : members.reduce((a, b) => Math.min(a, b)),
      maxRuntime: empty ? null : members.reduce((a, b) => Math.max(a, b)),
    };
  });
}

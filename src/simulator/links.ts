import { dependencyOrder } from '../model/dependency-order.ts';
import { badInput } from '../model/errors.ts';
import type { WorkloadJob } from '../model/workload.ts';

/** For each job that has dependencies, their places in the file. Unknown ids and cycles are refused. */
export function resolveLinks(jobs: readonly WorkloadJob[]): ReadonlyMap<number, readonly number[]> {
  const links = new Map<number, number[]>();
  if (!jobs.some((job) => job.after?.length)) return links;

  const AMBIGUOUS = -1;
  const indexById = new Map<string, number>();
  jobs.forEach(({ id }, index) => indexById.set(id, indexById.has(id) ? AMBIGUOUS : index));
  jobs.forEach(({ id, after }, index) => {
    if (!after?.length) return;
    const resolve = (dependency: string) => {
      const found = indexById.get(dependency);
      if (found !== undefined && found !== AMBIGUOUS) return found;
      const problem = found === undefined ? 'no job has that id' : 'several jobs have that id';
      throw badInput(`job ${id} comes after "${dependency}", but ${problem}`);
    };
    links.set(index, after.map(resolve));
  });
  dependencyOrder(
    [...links.keys()],
    (index) => links.get(index) ?? [],
    (index) => jobs[index]!.id,
  );
  return links;
}

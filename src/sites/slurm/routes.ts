/** The partitions through which a job can reach a pool. The broker asks at submission, and the driver for `sbatch`. */
import type { ClusterRules, PartitionRules, PoolRules } from '../../model/cluster-rules.ts';
import type { SlurmPlace } from '../../model/job.ts';
import { termsAt, type Size, type Terms } from './terms.ts';

export interface Route extends Terms {
  readonly partition: PartitionRules;
}

export interface Routes {
  readonly routes: readonly Route[];
  /** Whether they are those that the job names. */
  readonly named: boolean;
  /** Why the first partition that does not take the job refuses it. */
  readonly refusal: string | undefined;
}

export function routesTo(
  rules: ClusterRules,
  pool: PoolRules,
  place: SlurmPlace,
  size?: Size,
): Routes {
  const asked = place.partitions?.filter((name) => pool.reached.includes(name)) ?? [];
  const named = asked.length > 0 || pool.listed !== undefined;
  const answers = (asked.length > 0 ? [...new Set(asked)] : pool.usual).map((name) => {
    const partition = rules.partitions.find((each) => each.name === name)!;
    if (partition.onlyByName && !named)
      return `the partition ${name} ${partition.onlyByName}, and the job does not name it`;
    const terms = termsAt(rules, partition, place, { size, named });
    return typeof terms === 'string' ? terms : { ...terms, partition };
  });
  return {
    routes: answers.filter((answer) => typeof answer !== 'string'),
    named: asked.length > 0,
    refusal: answers.find((answer) => typeof answer === 'string'),
  };
}

/** What speaks against sending a job that way, the weightiest first. */
export function drawbacksOf({ partition }: Route, pool: PoolRules, size: Size, named: boolean) {
  if (named) return [];
  return [
    partition.isForGpus && !size.gpus,
    !pool.own.includes(partition.name),
    partition.wholeNodes,
  ];
}

export const longestOf = (routes: readonly Terms[]) =>
  Math.max(0, ...routes.map(({ longestMs }) => longestMs));

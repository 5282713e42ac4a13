import { totalOf } from '../../model/total.ts';

const QUARTERS = 4;

interface WeightedLoad {
  readonly load: number;
  readonly weight: number;
}

/**
 * Fits a cluster of any size to a model of four inputs: lines its nodes up by load, cuts the line into
 * four parts of equal weight, and gives each part's mean. A node may straddle a cut.
 */
export function quarterMeans(nodes: readonly WeightedLoad[]): number[] {
  const quarterWeight = totalOf(nodes, ({ weight }) => weight) / QUARTERS;
  const means = new Array<number>(QUARTERS).fill(0);
  let from = 0;
  for (const { load, weight } of nodes.toSorted((a, b) => a.load - b.load)) {
    const to = from + weight / quarterWeight;
    for (let quarter = Math.floor(from); quarter < Math.min(to, QUARTERS); quarter++)
      means[quarter]! += load * (Math.min(to, quarter + 1) - Math.max(from, quarter));
    from = to;
  }
  return means;
}

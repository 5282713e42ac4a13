import { kmeans } from 'ml-kmeans';

export type Point = readonly number[];

export type Clustering = {
  readonly centres: readonly Point[];
  /** For each point, the index of its centre. */
  readonly clusterOf: readonly number[];
  /** The sum of the squared distances from the points to their centres. */
  readonly scatter: number;
};

export type RuleForK = 'thumb' | 'hartigan';

const HARTIGAN_THRESHOLD = 10;
const MOST_ITERATIONS = 30;

/** Clusters the points, of which there must be some, into as many groups as the rule asks for. */
export function clusterByRule(
  points: readonly Point[],
  rule: RuleForK,
  mostK: number,
  seed: number,
): Clustering {
  // k-means++ draws centres by their distance from those it has, so it needs k points that differ.
  const limit = Math.min(mostK, new Set(points.map(String)).size);
  if (rule === 'thumb') return kMeans(points, Math.min(limit, ruleOfThumb(points.length)), seed);

  let clustering = kMeans(points, 1, seed);
  for (let k = 1; k < limit; k++) {
    const finer = kMeans(points, k + 1, seed);
    if (hartiganIndex(points.length, k, clustering.scatter, finer.scatter) < HARTIGAN_THRESHOLD)
      break;
    clustering = finer;
  }
  return clustering;
}

function ruleOfThumb(count: number): number {
  return Math.max(1, Math.round(Math.sqrt(count / 2)));
}

/** What a further cluster gains, from Hartigan, "Clustering Algorithms". */
export function hartiganIndex(
  count: number,
  k: number,
  scatter: number,
  finerScatter: number,
): number {
  if (finerScatter === 0) return scatter === 0 ? 0 : Infinity;
  return ((count - k - 1) * (scatter - finerScatter)) / finerScatter;
}

function kMeans(points: readonly Point[], k: number, seed: number): Clustering {
  const data = points.map((point) => [...point]);
  const { centroids, clusters, distance } = kmeans(data, k, {
    seed,
    maxIterations: MOST_ITERATIONS,
  });
  const scatter = data.reduce(
    (sum, point, index) => sum + distance(point, centroids[clusters[index]!]!),
    0,
  );
  return { centres: centroids, clusterOf: clusters, scatter };
}

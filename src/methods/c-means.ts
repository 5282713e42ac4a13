interface CMeansOptions {
  /** How soft the clusters are. It must be above 1, which would be k-means. */
  readonly fuzziness?: number;
  /** Iteration ends when no membership changes by more than this. */
  readonly tolerance?: number;
  readonly maxIterations?: number;
}

/**
 * Bezdek's fuzzy c-means in one dimension. Returns the centres in ascending order: fewer than asked
 * for if there are not enough distinct values. The centres start evenly spread over the distinct
 * values, so the result needs no seed.
 */
export function cMeans(
  values: Iterable<number>,
  clusters: number,
  { fuzziness = 2, tolerance = 1e-5, maxIterations = 300 }: CMeansOptions = {},
): number[] {
  // Logs repeat values a great deal, so each distinct one is visited once, with its count.
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const points = Float64Array.from(counts.keys()).sort();
  if (points.length <= clusters) return [...points];
  const weights = points.map((point) => counts.get(point)!);

  let centres = Array.from(
    { length: clusters },
    (_, index) => points[Math.floor(((index + 0.5) / clusters) * points.length)]!,
  );
  const memberships = new Float64Array(points.length * clusters);
  const row = new Float64Array(clusters);
  for (
    let iteration = 0, change = Infinity;
    change > tolerance && iteration < maxIterations;
    iteration++
  ) {
    const moments = new Float64Array(clusters);
    const masses = new Float64Array(clusters);
    change = 0;
    points.forEach((point, index) => {
      fillMemberships(row, point, centres, fuzziness);
      for (let cluster = 0; cluster < clusters; cluster++) {
        const membership = row[cluster]!;
        change = Math.max(change, Math.abs(membership - memberships[index * clusters + cluster]!));
        memberships[index * clusters + cluster] = membership;
        const mass = weights[index]! * membership ** fuzziness;
        masses[cluster]! += mass;
        moments[cluster]! += mass * point;
      }
    });
    centres = centres.map((centre, cluster) =>
      masses[cluster] ? moments[cluster]! / masses[cluster] : centre,
    );
  }
  return centres.sort((a, b) => a - b);
}

/** The cluster of largest membership, which is that of the nearest centre. */
export function nearestCentre(value: number, centres: readonly number[]): number {
  let nearest = 0;
  for (let index = 1; index < centres.length; index++) {
    if (Math.abs(value - centres[index]!) < Math.abs(value - centres[nearest]!)) nearest = index;
  }
  return nearest;
}

function fillMemberships(
  row: Float64Array,
  point: number,
  centres: readonly number[],
  fuzziness: number,
): void {
  const nearest = nearestCentre(point, centres);
  const least = Math.abs(point - centres[nearest]!);
  let total = 0;
  for (let cluster = 0; cluster < row.length; cluster++) {
    // Distances are taken relative to the least, so a point on a centre belongs to it wholly.
    const closeness = cluster === nearest ? 1 : least / Math.abs(point - centres[cluster]!) || 0;
    total += row[cluster] = closeness ** (2 / (fuzziness - 1));
  }
  for (let cluster = 0; cluster < row.length; cluster++) row[cluster]! /= total;
}

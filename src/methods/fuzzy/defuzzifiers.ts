/** Ways to turn what the rules conclude into one number. */

/**
 * For Mamdani systems. Each takes a set's heights over equal slices of a range, not all 0, and gives a
 * position counted in slices: the middle of the first is 0.5.
 */
export const SET_DEFUZZIFIERS = {
  centroid(heights) {
    let [moment, area] = [0, 0];
    for (let slice = 0; slice < heights.length; slice++) {
      moment += (slice + 0.5) * heights[slice]!;
      area += heights[slice]!;
    }
    return moment / area;
  },
  // Where a gap parts two equal areas, halving from each end in turn finds the middle of the gap.
  bisector: (heights) => (halfway(heights) + heights.length - halfway(heights.toReversed())) / 2,
  som: (heights) => peaks(heights)[0]!,
  mom: (heights) => sum(peaks(heights)) / peaks(heights).length,
  lom: (heights) => peaks(heights).at(-1)!,
} satisfies Record<string, (heights: Float64Array) => number>;

/** For Sugeno systems. Each takes the sum of the rules' weighted values, and that of their weights. */
export const VALUE_DEFUZZIFIERS = {
  wtaver: (weightedSum, weight) => weightedSum / weight,
  wtsum: (weightedSum) => weightedSum,
} satisfies Record<string, (weightedSum: number, weight: number) => number>;

/** Heights and areas that differ by less than this share are equal but for rounding. */
const ROUNDING = 1e-12;

function halfway(heights: Float64Array): number {
  let rest = (sum(heights) / 2) * (1 - ROUNDING);
  let slice = 0;
  while (rest > heights[slice]!) rest -= heights[slice++]!;
  return slice + rest / heights[slice]!;
}

function peaks(heights: Float64Array): number[] {
  const top = Math.max(...heights) * (1 - ROUNDING);
  return [...heights].flatMap((height, slice) => (height >= top ? slice + 0.5 : []));
}

function sum(values: Iterable<number>): number {
  let total = 0;
  for (const value of values) total += value;
  return total;
}

import { linearRegression, linearRegressionLine, rSquared } from 'simple-statistics';

export interface Line {
  readonly intercept: number;
  readonly slope: number;
  /** The share of the variance of y that the line explains; 0 if y never varies. */
  readonly rSquared: number;
}

/** The least-squares line of y on x. There is none unless x varies. */
export function fitLine(points: readonly (readonly [x: number, y: number])[]): Line | undefined {
  const varies = (axis: 0 | 1) => points.some((point) => point[axis] !== points[0]![axis]);
  if (!varies(0)) return undefined;
  const data = points.map((point) => [...point]);
  const line = linearRegression(data);
  return {
    intercept: line.b,
    slope: line.m,
    rSquared: varies(1) ? rSquared(data, linearRegressionLine(line)) : 0,
  };
}

import { CholeskyDecomposition, Matrix } from 'ml-matrix';
import { dot } from './vectors.ts';

/**
 * Newton's equations for the prices: a graph's Laplacian plus a diagonal, times the relative changes,
 * is what is wanted less a common change of finish. Undefined if rounding error has made them singular.
 *
 * @param coupling the lower triangle of the graph's weights.
 */
export function solveForPrices(
  coupling: Float64Array,
  diagonal: Float64Array,
  wanted: Float64Array,
  price: Float64Array,
): Float64Array | undefined {
  const size = price.length;
  const system = Matrix.diag([...diagonal]);
  for (let row = 0; row < size; row++) {
    for (let column = 0; column < row; column++) {
      const weight = coupling[row * size + column]!;
      system.set(row, row, system.get(row, row) + weight).set(row, column, -weight);
      system.set(column, column, system.get(column, column) + weight).set(column, row, -weight);
    }
  }
  // The change is orthogonal to the prices, so this term alters nothing but the conditioning.
  const stiffness = system.trace();
  system.apply((row, column) => {
    system.set(row, column, system.get(row, column) + stiffness * (price[row]! * price[column]!));
  });
  const factors = new CholeskyDecomposition(system);
  if (!factors.isPositiveDefinite()) return undefined;
  const solveFor = (side: Float64Array) =>
    Float64Array.from(factors.solve(Matrix.columnVector([...side])).getColumn(0));
  const [free, perFinish] = [solveFor(wanted), solveFor(price)];
  const finishChange = dot(price, free) / dot(price, perFinish);
  const change = price.map((value, row) => value * (free[row]! - finishChange * perFinish[row]!));
  return change.every(Number.isFinite) ? change : undefined;
}

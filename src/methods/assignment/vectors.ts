export function sum(values: Float64Array): number {
  return values.reduce((total, value) => total + value, 0);
}

export function dot(a: Float64Array, b: Float64Array): number {
  let total = 0;
  for (let index = 0; index < a.length; index++) total += a[index]! * b[index]!;
  return total;
}

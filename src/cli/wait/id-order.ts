import { submissionNumberOf } from '../../model/array.ts';

/** Orders ids as their jobs were submitted. */
export function compareIds(a: string, b: string): number {
  const taskOf = (id: string) => Number(id.split('.')[1] ?? 0);
  return submissionNumberOf(a) - submissionNumberOf(b) || taskOf(a) - taskOf(b);
}

/** Parameters that the searches have in common. */
import { LARGE_BATCH } from '../../methods/assignment/search.ts';
import { choice, whole } from '../parameters.ts';

export const start = choice(
  'Whether the search starts from the schedules of min-min, max-min and mct, or from random ones.',
  ['heuristic', 'random'],
);

export function rounds(what: string, fallback: number) {
  return whole(
    `${what}. A batch of under ${LARGE_BATCH} jobs gets fewer, in proportion.`,
    fallback,
  );
}

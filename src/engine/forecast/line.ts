import type { Job, Reservation } from '../policy.ts';
import type { Snapshot } from '../containers/snapshot.ts';

/** Jobs in the order of service. An array will do, and the views below save copying a long one. */
export interface Line<Item = Job> {
  readonly length: number;
  at(position: number): Item | undefined;
  indexOf(item: Item): number;
}

export function reservedLine(reservations: Snapshot<Reservation>): Line {
  return {
    length: reservations.length,
    at: (position) => reservations.at(position)?.job,
    indexOf: ({ reservation }) => (reservation ? reservations.indexOf(reservation) : -1),
  };
}

export function partOf(line: Line, start: number, end = line.length): Line {
  return {
    length: end - start,
    at: (position) => line.at(start + position),
    indexOf(job) {
      const position = line.indexOf(job);
      return position >= start && position < end ? position - start : -1;
    },
  };
}

/** The line without the tail that `isBehind` passes. */
export function frontOf(line: Line, isBehind: (job: Job) => boolean): Line {
  let [low, high] = [0, line.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBehind(line.at(middle)!)) high = middle;
    else low = middle + 1;
  }
  return partOf(line, 0, low);
}

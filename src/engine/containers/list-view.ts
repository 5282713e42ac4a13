import type { Indexed } from '../../model/indexed.ts';
import type { Job, View } from '../policy.ts';

/** A read-only list: an array, or one of the views below, which avoid copying a long queue. */
export interface ListView<Item = Job> extends Indexed<Item> {
  indexOf(item: Item): number;
}

/** The jobs that have reservations, by start. */
export function reservedJobs(view: View): ListView {
  const reservations = view.reservations.snapshot();
  return {
    length: reservations.length,
    at: (position) => reservations.at(position)?.job,
    indexOf: ({ reservation }) => (reservation ? reservations.indexOf(reservation) : -1),
  };
}

export function sliceOf(list: ListView, start: number, end = list.length): ListView {
  return {
    length: end - start,
    at: (position) => list.at(start + position),
    indexOf(job) {
      const position = list.indexOf(job);
      return position >= start && position < end ? position - start : -1;
    },
  };
}

/** The jobs before the first for which `isBehind` is true. It must be true for all later ones too. */
export function takeUntil(list: ListView, isBehind: (job: Job) => boolean): ListView {
  let [low, high] = [0, list.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBehind(list.at(middle)!)) high = middle;
    else low = middle + 1;
  }
  return sliceOf(list, 0, low);
}

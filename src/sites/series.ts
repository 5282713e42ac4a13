/**
 * A series is a leader and its followers: short jobs that take turns on one set of CPUs, with no word
 * from the broker in between. A follower's tag is its leader's and its place, as in `12-1-ab34+2`.
 */

/**
 * No follower begins later than this after its leader. It must be well within the time that a firm
 * promise allows for a launch, since the followers spend their leader's.
 */
export const SERIES_MS = 250;

/** The leader's place is 0. A job that runs alone is a leader with no followers. */
export function tagAt(leader: string, place: number): string {
  return place === 0 ? leader : `${leader}+${place}`;
}

export function seatOf(tag: string): { leader: string; place: number } {
  const plus = tag.indexOf('+');
  return plus < 0
    ? { leader: tag, place: 0 }
    : { leader: tag.slice(0, plus), place: Number(tag.slice(plus + 1)) };
}

export function isFollower(tag: string): boolean {
  return seatOf(tag).place > 0;
}

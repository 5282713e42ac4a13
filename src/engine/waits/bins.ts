/** Waits are learnt in bins, each twice as long as the one before: from 5 seconds to a month. */
import { SECOND_MS } from '../../model/units.ts';

export const BINS = 20;
/** A wait up to this long is only the time to launch a job, and does not show that the queue is full. */
export const IMMEDIATE_START_MS = 20 * SECOND_MS;
export const FIRST_BIN_MS = 5 * SECOND_MS;

/** A wait's place among the bins: bin `n` runs from `n` to `n + 1`. */
export function placeOf(waitMs: number): number {
  return waitMs <= FIRST_BIN_MS ? waitMs / FIRST_BIN_MS : 1 + Math.log2(waitMs / FIRST_BIN_MS);
}

export function waitAt(place: number): number {
  return FIRST_BIN_MS * (place <= 1 ? place : 2 ** (place - 1));
}

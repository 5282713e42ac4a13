import type { View } from '../../engine/policy.ts';
import { MOST_MOVED } from './propose.ts';

/** How many reservations may be moved for each job that ends, and how many such moves can be saved up. */
const MOVES = { perEnd: 40, most: 20_000 };

/** Bounds the moves of reservations that only improve a schedule. On a busy grid they would take most of a policy's time. */
export class MoveBudget {
  left = MOVES.most;

  onEnd(): void {
    this.left = Math.min(MOVES.most, this.left + MOVES.perEnd);
  }

  covers(view: View): boolean {
    return costOf(view) <= this.left;
  }

  /** Pays for one try at moving the reservations, and returns whether it could. */
  spend(view: View): boolean {
    if (!this.covers(view)) return false;
    this.left -= costOf(view);
    return true;
  }
}

function costOf({ reservations }: View): number {
  return Math.min(reservations.size, MOST_MOVED);
}

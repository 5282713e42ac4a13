import type { View } from '../../engine/policy.ts';
import { MOST_MOVED } from './propose.ts';

/** How many reservations may be moved for each job that ends, and how many such moves can be saved up. */
const MOVES = { perEnd: 20, most: 20_000 };

/** Bounds the moves of reservations that only improve a schedule. On a busy grid they would take most of a policy's time. */
export class MoveBudget {
  left = MOVES.most;

  onEnd(): void {
    this.left = Math.min(MOVES.most, this.left + MOVES.perEnd);
  }

  /** Pays for one try at moving all the reservations, and returns whether it could. */
  spend({ reservations: { size } }: View): boolean {
    if (size > Math.min(this.left, MOST_MOVED)) return false;
    this.left -= size;
    return true;
  }
}

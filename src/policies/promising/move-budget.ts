import type { View } from '../../engine/policy.ts';
import { MOST_MOVED } from './propose.ts';

/** How many moves are earned by each job that ends, and how many can be saved up or overdrawn. */
const MOVES = { perEnd: 120, most: 20_000 };
/** How many reservations may be moved for the arrivals of one instant. */
const AT_ONE_INSTANT = { atFirst: 12_000, perSubmission: 10 };

/** Rations the moves of reservations. On a busy grid they would take most of a policy's time. */
export class MoveBudget {
  private left = MOVES.most;
  private instant = { nowMs: -Infinity, left: 0 };

  copyFrom(original: MoveBudget): void {
    this.left = original.left;
  }

  onEnd(): void {
    this.left = Math.min(MOVES.most, this.left + MOVES.perEnd);
  }

  /** Whether a few reservations may be moved. Urgent moves may overdraw, and so come before the others. */
  allowsFew(isUrgent: boolean): boolean {
    return this.left > (isUrgent ? -MOVES.most : 0);
  }

  charge(moves: number): void {
    this.left -= moves;
  }

  /** Whether all the soonest reservations may be placed again. */
  allowsAll(view: View): boolean {
    return costOfAll(view) <= this.left;
  }

  /** As `allowsAll`, and pays for it. */
  spendOnAll(view: View): boolean {
    const isAllowed = this.allowsAll(view);
    if (isAllowed) this.charge(costOfAll(view));
    return isAllowed;
  }

  /**
   * Whether a batch that arrives at one instant may place the reservations again for one more of its jobs.
   * @param isQuote a quote spends nothing, so that the submission gets the same answer.
   */
  spendAtInstant(view: View, isQuote: boolean): boolean {
    const { nowMs } = view;
    const left = nowMs === this.instant.nowMs ? this.instant.left : AT_ONE_INSTANT.atFirst;
    const cost = left > 0 ? costOfAll(view) : 0;
    if (!isQuote) this.instant = { nowMs, left: left + AT_ONE_INSTANT.perSubmission - cost };
    return left > 0;
  }
}

function costOfAll({ reservations }: View): number {
  return Math.min(reservations.size, MOST_MOVED);
}

import { ACTIONS, type Action } from './actions.ts';
import type { Risks } from './deadline-risk.ts';
import type { RiskTally } from './experience.ts';

/** No action is ruled out on fewer batches than this. */
const ENOUGH_BATCHES = 30;
/** The cap on the count of batches, so that newer ones gradually replace older ones. */
const MOST_BATCHES = 500;
/** Mean risks this close count as equal, in deadlines for each batch. */
const TOLERANCE = 0.02;

/**
 * What each action has put at risk, by kind of situation. A cluster sees too few batches to have its own.
 * Every action is measured on the same batches, so a hard batch counts against none of them.
 */
export class RiskTable {
  private readonly tallies: Map<number, RiskTally>;

  constructor(saved: readonly RiskTally[] = []) {
    this.tallies = new Map(saved.map((tally) => [tally.kind, tally]));
  }

  add(kind: number, risks: Risks): void {
    const before = this.tallies.get(kind);
    const batches = Math.min(MOST_BATCHES, (before?.batches ?? 0) + 1);
    const least = Math.min(...Object.values(risks));
    const means = ACTIONS.map((action) => {
      const mean = before?.extra[action] ?? 0;
      return [action, mean + (risks[action] - least - mean) / batches];
    });
    this.tallies.set(kind, { kind, batches, extra: Object.fromEntries(means) as Risks });
  }

  isFull(kind: number): boolean {
    return (this.tallies.get(kind)?.batches ?? 0) >= MOST_BATCHES;
  }

  /** The actions that are about the best for deadlines, least risk first. All of them, until enough is known. */
  safeActions(kind: number): readonly Action[] {
    const tally = this.tallies.get(kind);
    if (!tally || tally.batches < ENOUGH_BATCHES) return ACTIONS;
    const { extra } = tally;
    const least = Math.min(...Object.values(extra));
    return ACTIONS.filter((action) => extra[action] <= least + TOLERANCE).sort(
      (a, b) => extra[a] - extra[b],
    );
  }

  save(): RiskTally[] {
    return [...this.tallies.values()];
  }
}

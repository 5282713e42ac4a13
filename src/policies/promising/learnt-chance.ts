import { OnlineLogistic } from '../../methods/logistic.ts';

/** An outcome seems sure from these odds on. */
const SURE_FROM = 0.9;
/** About how many sure outcomes are remembered, and how many are taken to have come true before any is seen. */
const SURE_OUTCOMES = { remembered: 300, atFirst: 50 };
/** Upsets come in spells, so their count is raised by about this many standard errors. */
const MARGIN = 1.5;

export type SavedChance = { weights: number[]; evidence: number[]; sure: number; upsets: number };

/**
 * A chance that is learnt by logistic regression. That fits the middle odds well, and overstates the highest.
 * So it is capped by how often outcomes that seemed sure did not come true.
 */
export class LearntChance {
  private model: OnlineLogistic;
  private sure = SURE_OUTCOMES.atFirst;
  private upsets = 0;

  /** @param firstEvidence as `OnlineLogistic.evidence`. The more there is, the less one outcome moves a weight. */
  constructor(firstWeights: readonly number[], firstEvidence?: readonly number[]) {
    this.model = new OnlineLogistic(firstWeights, firstEvidence);
  }

  of(features: readonly number[]): number {
    const { sure, upsets } = this;
    const ceiling = 1 - (upsets + MARGIN * Math.sqrt(Math.max(0, upsets - 1))) / sure;
    return Math.min(this.model.probability(features), Math.max(0.5, ceiling));
  }

  /** Returns by how much the outcome, 1 or 0, exceeded the model's odds. */
  learn(features: readonly number[], cameTrue: boolean): number {
    const chance = this.model.probability(features);
    this.model.learn(features, cameTrue);
    if (chance >= SURE_FROM) {
      const kept = 1 - 1 / SURE_OUTCOMES.remembered;
      this.sure = kept * this.sure + 1;
      this.upsets = kept * this.upsets + Number(!cameTrue);
    }
    return Number(cameTrue) - chance;
  }

  save(): SavedChance {
    const { model, sure, upsets } = this;
    return { weights: [...model.weights], evidence: [...model.evidence], sure, upsets };
  }

  restore({ weights, evidence, sure, upsets }: SavedChance): void {
    this.model = new OnlineLogistic(weights, evidence);
    this.sure = sure;
    this.upsets = upsets;
  }
}

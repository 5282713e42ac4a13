import { chanceFrom } from './log-odds.ts';

/** Logistic regression that learns one example at a time, by AdaGrad. */
export class OnlineLogistic {
  readonly weights: number[];
  /** For each weight, the sum of its squared gradients. It makes the steps shrink as evidence grows. */
  readonly evidence: number[];

  constructor(
    weights: readonly number[],
    evidence: readonly number[] = weights.map(() => 1),
    private readonly rate = 0.25,
  ) {
    this.weights = [...weights];
    this.evidence = [...evidence];
  }

  probability(features: readonly number[]): number {
    const sum = features.reduce(
      (total, feature, index) => total + feature * this.weights[index]!,
      0,
    );
    return chanceFrom(sum);
  }

  learn(features: readonly number[], happened: boolean): void {
    const error = Number(happened) - this.probability(features);
    features.forEach((feature, index) => {
      const gradient = error * feature;
      this.evidence[index]! += gradient ** 2;
      this.weights[index]! += (this.rate * gradient) / Math.sqrt(this.evidence[index]!);
    });
  }
}

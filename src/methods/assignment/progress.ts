import type { Curve } from './problem.ts';

const MOST_POINTS = 128;

/** Follows a search's best cost. Only improvements are kept, and they are thinned when there are many. */
export class Progress {
  private rounds = 0;
  private best: number;
  private points: (readonly [number, number])[] = [[0, 1]];

  constructor(private readonly first: number) {
    this.best = first;
  }

  onRound(cost: number): void {
    this.rounds++;
    if (cost >= this.best) return;
    this.best = cost;
    if (this.points.length === MOST_POINTS)
      this.points = this.points.filter((_, index) => index % 2 === 0);
    this.points.push([this.rounds, cost / this.first]);
  }

  curve(name: string): Curve {
    return { name, points: [...this.points, [this.rounds, this.points.at(-1)![1]]] };
  }
}

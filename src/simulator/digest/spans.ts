import type { Indexed } from '../../model/indexed.ts';

/** A stretch of time, cut into spans of one length. The last may be shorter. */
export class Spans {
  readonly count: number;

  constructor(
    readonly fromMs: number,
    readonly toMs: number,
    readonly stepMs: number,
  ) {
    this.count = Math.max(1, Math.ceil((toMs - fromMs) / stepMs));
  }

  /** A time outside the stretch belongs to the nearest span. */
  indexOf(ms: number): number {
    return Math.max(0, Math.min(this.count - 1, Math.floor((ms - this.fromMs) / this.stepMs)));
  }

  startMs(index: number): number {
    return Math.min(this.toMs, this.fromMs + index * this.stepMs);
  }

  zeros(): number[] {
    return new Array<number>(this.count).fill(0);
  }
}

/** A quantity over time, such as the CPUs in use. Adding an interval takes constant time, whatever its length. */
export class Level {
  /** The sum of weight times duration. */
  total = 0;
  private readonly changes: Float64Array;
  /** Each change, times the part of its span that had gone by. */
  private readonly early: Float64Array;

  constructor(private readonly spans: Spans) {
    this.changes = new Float64Array(spans.count);
    this.early = new Float64Array(spans.count);
  }

  add(fromMs: number, toMs: number, weight: number): void {
    this.total += weight * (toMs - fromMs);
    this.change(fromMs, weight);
    this.change(toMs, -weight);
  }

  /** The mean over each span. */
  means(): number[] {
    const { spans } = this;
    let level = 0;
    return Array.from(this.changes, (change, index) => {
      level += change;
      return level - this.early[index]! / (spans.startMs(index + 1) - spans.startMs(index));
    });
  }

  private change(atMs: number, by: number): void {
    const index = this.spans.indexOf(atMs);
    this.changes[index]! += by;
    this.early[index]! += by * (atMs - this.spans.startMs(index));
  }
}

/** The levels' means added up, as a share of `whole`. */
export function sumOf(levels: readonly Level[], whole = 1): number[] {
  return levels
    .map((level) => level.means())
    .reduce((sums, means) => sums.map((sum, index) => sum + means[index]!))
    .map((sum) => whole && sum / whole);
}

/** At most `most` items, evenly spaced. */
export function sample<Item>(items: Indexed<Item>, most: number): Item[] {
  const length = Math.min(items.length, most);
  return Array.from({ length }, (_, index) =>
    items.at(Math.floor((index * items.length) / length))!,
  );
}

/** All that a `JobMap` needs of a job. */
export interface Sequenced {
  readonly sequence: number;
}

const PARTS = 16;
/** So many consecutive jobs share a part, which makes the parts grow at different times. */
const RUN_LENGTH = 4096;

/**
 * A map from jobs, in no order. A built-in `Map` grows by rehashing every entry at once, which takes a fifth of
 * a second at half a million jobs. This one is in parts, which each take a sixteenth of that.
 */
export class JobMap<Key extends Sequenced, Value> implements Iterable<[Key, Value]> {
  /** Each is made on first use, since every array of jobs has a map that is usually empty. */
  private readonly parts: (Map<Key, Value> | undefined)[] = [];

  get size(): number {
    return this.parts.reduce((size, part) => size + (part?.size ?? 0), 0);
  }

  get(job: Key): Value | undefined {
    return this.parts[partOf(job)]?.get(job);
  }

  set(job: Key, value: Value): void {
    (this.parts[partOf(job)] ??= new Map()).set(job, value);
  }

  /** Sets another map's values under the copies of its jobs. */
  copyFrom(
    original: JobMap<Key, Value>,
    copies: ReadonlyMap<Key, Key>,
    copyOf = (value: Value) => value,
  ): void {
    for (const [job, copy] of copies) {
      const value = original.get(job);
      if (value !== undefined) this.set(copy, copyOf(value));
    }
  }

  delete(job: Key): void {
    this.parts[partOf(job)]?.delete(job);
  }

  *[Symbol.iterator](): Iterator<[Key, Value]> {
    for (const part of this.parts) yield* part ?? [];
  }
}

function partOf({ sequence }: Sequenced): number {
  return Math.floor(sequence / RUN_LENGTH) % PARTS;
}

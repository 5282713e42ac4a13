/** An array, or a list that makes each item when asked, so that millions need not be held at once. */
export interface Indexed<Item> {
  readonly length: number;
  /** @param index from 0, and below `length`. */
  at(index: number): Item | undefined;
}

export function arrayOf<Item>(items: Indexed<Item>): Item[] {
  return Array.from({ length: items.length }, (_, index) => items.at(index)!);
}

/** The items at these places. */
export function picked<Item>(items: Indexed<Item>, places: ArrayLike<number>): Indexed<Item> {
  return { length: places.length, at: (index) => items.at(places[index]!) };
}

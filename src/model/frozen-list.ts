const THAWED = Symbol('thawed');

type List<Item> = readonly Item[] & { readonly [THAWED]?: readonly Item[] };

/** A frozen copy, for code that is not ours to read. */
export function frozenList<Item>(items: readonly Item[]): readonly Item[] {
  return Object.freeze(Object.defineProperty([...items], THAWED, { value: items }));
}

/** The same items, for a hot loop: V8 walks a frozen array five to ten times slower than a plain one. */
export function thawed<Item>(list: List<Item>): readonly Item[] {
  return list[THAWED] ?? list;
}

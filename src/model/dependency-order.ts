import { badInput } from './errors.ts';
import { listSome } from './words.ts';

/**
 * Orders items so that each follows those it depends on, and otherwise keeps their order.
 * A cycle is bad input. The walk keeps its own stack, since chains can be very long.
 */
export function dependencyOrder<T>(
  items: readonly T[],
  dependenciesOf: (item: T) => readonly T[],
  nameOf: (item: T) => string,
): T[] {
  const ordered = new Set<T>();
  const open = new Set<T>();
  const path: { item: T; pending: Iterator<T> }[] = [];
  const enter = (item: T) => {
    if (ordered.has(item)) return;
    if (open.has(item)) {
      const cycle = [...open].slice([...open].indexOf(item)).concat([item]);
      throw badInput(
        `dependency cycle: ${listSome(cycle.map(nameOf), 12, ' -> ')}; remove one of these "after" entries`,
      );
    }
    open.add(item);
    path.push({ item, pending: dependenciesOf(item)[Symbol.iterator]() });
  };

  for (const item of items) {
    enter(item);
    for (let top = path.at(-1); top; top = path.at(-1)) {
      const next = top.pending.next();
      if (next.done) {
        path.pop();
        open.delete(top.item);
        ordered.add(top.item);
      } else {
        enter(next.value);
      }
    }
  }
  return [...ordered];
}

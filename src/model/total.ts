export function totalOf<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  return items.reduce((sum, item) => sum + amountOf(item), 0);
}

export function total(amounts: readonly number[]): number {
  return totalOf(amounts, (amount) => amount);
}

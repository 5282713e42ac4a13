export type QueryValues = Readonly<Record<string, string | number | boolean | undefined>>;

export function query(values: QueryValues): string {
  const stated = Object.entries(values).filter(([, value]) => value !== undefined);
  return `?${new URLSearchParams(stated.map(([key, value]): [string, string] => [key, String(value)])).toString()}`;
}

export type Fields = ReadonlyMap<string, string>;

/** Reads a line of `scontrol --oneliner`. If a name comes again, it is in free text such as a comment. */
export function readFields(line: string): Fields {
  const pairs = [...line.matchAll(/(?<!\S)(\w+)=(\S*)/g)];
  return new Map(pairs.reverse().map(([, name, value]) => [name!, value!]));
}

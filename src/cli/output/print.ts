/** Results go to standard output; progress and warnings go to standard error. */

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** Prints pieces as fast as the reader takes them, and stops if the reader has gone. */
export async function printPieces(pieces: AsyncIterable<string | Uint8Array>): Promise<void> {
  for await (const piece of pieces) {
    const error = await new Promise((resolve) => process.stdout.write(piece, resolve));
    if (error) return;
  }
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

/** Prints pages that are not empty as one array, just as `printJson` would. */
export function printJsonPages(pages: AsyncIterable<readonly unknown[]>): Promise<void> {
  async function* pieces() {
    let before = '[';
    for await (const page of pages) {
      yield before + JSON.stringify(page, null, 2).slice('['.length, -'\n]'.length);
      before = ',';
    }
    yield before === '[' ? '[]\n' : '\n]\n';
  }
  return printPieces(pieces());
}

export type Field = readonly [label: string, value: string | number | false | null | undefined];

/** Prints labels and values, leaving out those that have no value. */
export function printFields(fields: readonly Field[]): void {
  const shown = fields.filter(([, value]) => value || value === 0);
  const width = Math.max(...shown.map(([label]) => label.length));
  const lines = shown.map(([label, value]) => `${label.padEnd(width)}  ${String(value)}`);
  print(lines.map((line) => printable(line).trimEnd()).join('\n'));
}

export function complain(message: string): void {
  process.stderr.write(`gridlark: ${message.split('\n').map(printable).join('\n')}\n`);
}

/** Spells out control characters, so that a job's name cannot steer the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, (character) =>
    character === '\n' ? '\\n' : `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

/** To four significant figures, with thousands marked and no exponent. */
export function figure(value: number): string {
  const rounded = Number(value.toPrecision(4));
  // To load a locale takes a tenth of a short command's time, and these need none.
  if (rounded === 0 || (rounded >= 1e-6 && rounded < 1000)) return String(rounded);
  return value.toLocaleString(
    'en-US',
    Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 },
  );
}

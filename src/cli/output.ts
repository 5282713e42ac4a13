/** Results go to standard output; progress and warnings go to standard error. */

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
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
  return value.toLocaleString(
    'en-US',
    Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 },
  );
}

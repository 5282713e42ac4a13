import { closeSync, openSync, writeFileSync } from 'node:fs';
import { stringify } from 'csv-stringify/sync';
import type { Indexed } from '../model/indexed.ts';
import { SECOND_MS } from '../model/units.ts';

const BUFFER_BYTES = 2 ** 18;
const MOST_BYTES_A_CHARACTER = 3;

const COMMA = 0x2c;
const MINUS = 0x2d;
const NEWLINE = 0x0a;
const POINT = 0x2e;
const ZERO = 0x30;

/** By character code. Text of these needs no quotes, and is no formula unless it begins with a minus. */
const IS_PLAIN = Array.from({ length: 128 }, (_, code) =>
  /[\w .-]/.test(String.fromCharCode(code)),
);

/** Writes a row for each item. `fill` gives the row's cells, in the order of the header. */
export function writeCsv<Item>(
  path: string,
  header: readonly string[],
  items: Indexed<Item>,
  fill: (row: Cells, item: Item) => void,
): void {
  const file = openSync(path, 'w');
  try {
    const cells = new Cells(file);
    for (const name of header) cells.text(name);
    cells.endRow();
    for (let index = 0; index < items.length; index++) {
      fill(cells, items.at(index)!);
      cells.endRow();
    }
    cells.flush();
  } finally {
    closeSync(file);
  }
}

export type { Cells };

/**
 * Writes cells straight into bytes. Passing every cell through csv-stringify raised the CPU time of a replay
 * of 447,784 jobs from about 4.3 to 6.3 seconds.
 */
class Cells {
  private bytes = Buffer.allocUnsafe(BUFFER_BYTES);
  private length = 0;

  constructor(private readonly file: number) {}

  /** Quotes the text and defuses formulas. Only text that may need it goes through the library. */
  text(value = ''): void {
    const bytes = this.roomFor(value.length);
    const start = this.length;
    for (let at = 0; at < value.length; at++) {
      const code = value.charCodeAt(at);
      if (!IS_PLAIN[code] || (at === 0 && code === MINUS && !/^-\d+$/.test(value)))
        return this.verbatim(stringify([[value]], { escape_formulas: true, eof: false }));
      bytes[start + at] = code;
    }
    this.endCell(value.length);
  }

  number(value: number | undefined): void {
    if (value === undefined) return this.text();
    if (!isSmallCount(value)) return this.verbatim(String(value));
    this.digits(value, 1);
  }

  /** Writes milliseconds as `number` would write them in seconds. */
  seconds(ms: number | undefined): void {
    if (ms === undefined) return this.text();
    const whole = Math.floor(ms / SECOND_MS);
    let fraction = ms - whole * SECOND_MS;
    if (fraction === 0 || !isSmallCount(whole) || !isSmallCount(fraction))
      return this.number(ms / SECOND_MS);
    let places = 3;
    for (; fraction % 10 === 0; places--) fraction /= 10;
    this.digits(whole, 1);
    this.bytes[this.length - 1] = POINT;
    this.digits(fraction, places);
  }

  /** The last cell's comma is still in the buffer, which is emptied only before a cell. */
  endRow(): void {
    this.bytes[this.length - 1] = NEWLINE;
  }

  flush(): void {
    writeFileSync(this.file, this.bytes.subarray(0, this.length));
    this.length = 0;
  }

  private digits(value: number, least: number): void {
    let size = 1;
    for (let power = 10; power <= value || size < least; power *= 10) size++;
    const bytes = this.roomFor(size);
    for (let at = this.length + size - 1, rest = value | 0; at >= this.length; at--) {
      bytes[at] = ZERO + (rest % 10);
      rest = (rest / 10) | 0;
    }
    this.endCell(size);
  }

  private verbatim(text: string): void {
    this.endCell(this.roomFor(MOST_BYTES_A_CHARACTER * text.length).write(text, this.length));
  }

  /** With one byte more, for the comma. */
  private roomFor(size: number): Buffer {
    if (this.length + size >= this.bytes.length) {
      this.flush();
      if (size >= this.bytes.length) this.bytes = Buffer.allocUnsafe(size + 1);
    }
    return this.bytes;
  }

  private endCell(size: number): void {
    this.length += size;
    this.bytes[this.length++] = COMMA;
  }
}

/** Whether it is whole, not negative, and within reach of 32-bit arithmetic. */
function isSmallCount(value: number): boolean {
  return (value | 0) === value && value >= 0;
}

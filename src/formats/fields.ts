const MINUS = 0x2d;
const ZERO = 0x30;

/** Any more might not fit a double exactly. */
const MOST_DIGITS = 15;

/**
 * The fields of one row after another. They are kept as places in the text, since cutting each one
 * out as a string is most of the cost of reading a log.
 */
export class Fields {
  count = 0;
  private source = '';
  private readonly starts: number[] = [];
  private readonly ends: number[] = [];

  /** Takes the first words of a stretch of text. */
  split(source: string, from: number, to: number, most: number): void {
    this.source = source;
    this.count = 0;
    for (let at = from; at < to && this.count < most; at++) {
      const start = at;
      while (at < to && !isSpace(source.charCodeAt(at))) at++;
      if (at > start) this.add(start, at);
    }
  }

  /** Takes fields that are already apart. */
  set(cells: readonly string[]): void {
    this.source = cells.join('');
    this.count = 0;
    let at = 0;
    for (const cell of cells) this.add(at, (at += cell.length));
  }

  text(index: number): string | undefined {
    return index < this.count ? this.source.slice(this.starts[index], this.ends[index]) : undefined;
  }

  /** What `Number` makes of a field that exists. */
  number(index: number): number {
    const { source } = this;
    const start = this.starts[index]!;
    const end = this.ends[index]!;
    const first = source.charCodeAt(start) === MINUS ? start + 1 : start;
    let value = 0;
    let at = first;
    for (; at < end; at++) {
      const digit = source.charCodeAt(at) - ZERO;
      if (digit < 0 || digit > 9) break;
      value = 10 * value + digit;
    }
    if (at < end || at === first || at - first > MOST_DIGITS) return Number(this.text(index));
    return first === start ? value : -value;
  }

  private add(start: number, end: number): void {
    this.starts[this.count] = start;
    this.ends[this.count++] = end;
  }
}

function isSpace(code: number): boolean {
  return code <= 0x20 || code === 0xa0;
}

import type { LogTail } from '../../../api/dashboard.ts';

const MOST_CHARACTERS = 200_000;
const MOST_LINES = 5000;

// eslint-disable-next-line no-control-regex -- A terminal's colours and moves would show as litter.
const TERMINAL_CODES = /\x1b\[[\d;?]*[A-Za-z]/g;

/** The end of a log, in bounded memory. */
export class LogText {
  /** Where the next piece should begin. */
  offset = 0;
  /** Whether the beginning has been dropped. */
  cut = false;
  private text = '';
  private decoder = new TextDecoder();

  /** Returns whether there was anything new. */
  add({ start, base64 }: LogTail): boolean {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const gap = start !== this.offset;
    if (gap) [this.text, this.decoder, this.cut] = ['', new TextDecoder(), start > 0];
    this.offset = start + bytes.length;
    // A character may be split between two pieces.
    const whole = this.text + this.decoder.decode(bytes, { stream: true });
    this.text = whole.slice(-MOST_CHARACTERS).split('\n').slice(-MOST_LINES).join('\n');
    this.cut ||= this.text.length < whole.length;
    return gap || bytes.length > 0;
  }

  /** As a terminal would leave it: a progress bar that redraws its line shows once. */
  get shown(): string {
    return this.text
      .replace(TERMINAL_CODES, '')
      .split('\n')
      .map((line) => line.split('\r').findLast(Boolean) ?? '')
      .join('\n');
  }
}

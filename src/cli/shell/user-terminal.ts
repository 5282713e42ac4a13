import { spawnSync } from 'node:child_process';
import type { Watchdog } from './watchdog.ts';

const ESC = '\x1b';
const MODE_CHANGE = new RegExp(`${ESC}\\[\\?([\\d;]+)([hl])`, 'g');
/** What full-screen programs change, and how a terminal has each at rest: cursor keys, cursor, screen, mouse and paste. */
const AT_REST = new Map([
  ['25', 'h'],
  ...['1', '47', '1047', '1049', '1000', '1002', '1003', '1004', '1006', '2004'].map(
    (mode) => [mode, 'l'] as const,
  ),
]);

/** The user's terminal, while it passes everything to and from the job's. */
export class UserTerminal {
  private readonly changedModes = new Set<string>();

  /** As with ssh, output that goes to a file or a pipe must not pass through a terminal. */
  static isPresent(): boolean {
    return process.stdin.isTTY && process.stdout.isTTY;
  }

  /** Rows and columns. */
  static size(): string {
    return `${process.stdout.rows} ${process.stdout.columns}`;
  }

  constructor(watchdog: Watchdog) {
    const before = stty('-g');
    process.stdin.setRawMode(true);
    // Node's raw mode still turns a line feed into a new line, which would misplace a full-screen program's cursor.
    stty('-opost');
    watchdog.setModes(before, stty('-g'));
  }

  /** Notes what the output changes, since a program that is killed cannot undo that itself. */
  observe(output: Buffer): void {
    for (const [, modes = '', setting] of output.toString('latin1').matchAll(MODE_CHANGE))
      for (const mode of modes.split(';').filter((each) => AT_REST.has(each))) {
        if (setting === AT_REST.get(mode)) this.changedModes.delete(mode);
        else this.changedModes.add(mode);
      }
  }

  restore(): void {
    for (const mode of this.changedModes)
      process.stdout.write(`${ESC}[?${mode}${AT_REST.get(mode)!}`);
    process.stdin.setRawMode(false);
  }
}

function stty(setting: string): string {
  const { stdout } = spawnSync('stty', [setting], { stdio: [0, 'pipe', 'ignore'] });
  return (stdout as Buffer | null)?.toString().trim() ?? '';
}

/** Keeps a list of jobs up to date until it is interrupted, however long the broker is away. */
import { setTimeout as delay } from 'node:timers/promises';
import stringWidth from 'string-width';
import type { Client } from '../../api/client.ts';
import { NoAnswerError } from '../../api/idempotency.ts';
import { GridlarkError } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { localTime } from '../output/describe.ts';
import { complain, printable } from '../output/print.ts';
import type { Filter } from './filters.ts';
import { overviewOf } from './overview.ts';
import { printTasks } from './task-table.ts';

const LEAST_PAUSE_MS = SECOND_MS;
/** The pause after a look is so many times what the look took, so that a deep queue costs the broker little. */
const PAUSE_FACTOR = 5;
const AWAY = 'the broker has gone; waiting for it to return';

const TO_TOP = '\x1b[H';
const CLEAR_LINE = '\x1b[K';
const CLEAR_BELOW = '\x1b[J';
/** The heading, the table's header, the last line, and the cursor's. */
const OTHER_LINES = 4;

export function watchOverview(
  client: Client,
  filters: readonly Filter[],
  all: boolean,
): Promise<void> {
  let lines: string[] = [];
  return repeat(
    async () => {
      const { table, notes, lastLine } = await overviewOf(client, filters, all, roomForJobs());
      const room = roomForJobs() + 1 - table.length;
      const noteLines = notes.flatMap((note) => note.split('\n')).slice(0, Math.max(0, room));
      lines = [...table, ...noteLines.map(printable), ...(lastLine ? [lastLine] : [])];
      draw([`Jobs at ${localTime(new Date().toISOString()) ?? ''} (Ctrl-C to leave)`, ...lines]);
    },
    () => draw([`gridlark: ${AWAY}`, ...lines]),
  );
}

/** Prints the whole list again whenever a job in it has changed. */
export function watchTasks(
  client: Client,
  filters: readonly Filter[],
  json: boolean,
): Promise<void> {
  let printed: string | undefined;
  return repeat(
    async () => {
      const counts = [];
      for (const filter of filters)
        counts.push(await client.summaries({ ...filter, mostUnfinished: 0, mostEnded: 0 }));
      const present = JSON.stringify(counts);
      if (present !== printed) await printTasks(client, filters, json);
      printed = present;
    },
    () => complain(AWAY),
  );
}

/** It ends when nothing reads the output. With no broker at the start, it fails at once. */
async function repeat(look: () => Promise<void>, onAway: () => void): Promise<void> {
  const unread = new AbortController();
  process.stdout.once('error', () => unread.abort());
  for (let broker: 'unseen' | 'up' | 'away' = 'unseen'; !unread.signal.aborted;) {
    const begunMs = performance.now();
    try {
      await look();
      broker = 'up';
    } catch (error) {
      if (broker === 'unseen' || !isAway(error)) throw error;
      if (broker === 'up') onAway();
      broker = 'away';
    }
    const tookMs = broker === 'up' ? performance.now() - begunMs : 0;
    const pauseMs = Math.max(LEAST_PAUSE_MS, PAUSE_FACTOR * tookMs);
    await delay(pauseMs, undefined, unread).catch(() => undefined);
  }
}

function isAway(error: unknown): boolean {
  return (
    error instanceof NoAnswerError ||
    (error instanceof GridlarkError && error.code === 'unreachable')
  );
}

/** A terminal that does not know its size gives 0. */
function roomForJobs(): number {
  return Math.max(1, (process.stdout.rows || 24) - OTHER_LINES);
}

function draw(lines: readonly string[]): void {
  const columns = process.stdout.columns || Infinity;
  const text = lines.map((line) => `${cutTo(columns - 1, line)}${CLEAR_LINE}\n`).join('');
  process.stdout.write(TO_TOP + text + CLEAR_BELOW);
}

/** A line that wraps would push the heading off the screen. */
function cutTo(columns: number, line: string): string {
  const characters = Array.from(line).slice(0, columns);
  while (stringWidth(characters.join('')) > columns) characters.pop();
  return characters.join('');
}

import { SECOND_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';

/** Changes gather for at least this long. */
const LEAST_PAUSE_MS = 250;
/** Loads and forecasts move with no change to any job, and a page takes a long silence for a lost broker. */
const LONGEST_PAUSE_MS = 2 * SECOND_MS;
/** A costly event earns a pause of this many times its cost, which leaves the broker time for its work. */
const REST = 20;

/**
 * Server-sent events, each a whole picture, until `look` gives nothing. One is made only when the reader
 * asks for it, so a slow reader misses pictures and nothing piles up.
 */
export async function* feed(
  { clock, dispatcher }: BrokerParts,
  look: () => Promise<object | undefined>,
  abandoned: AbortSignal,
): AsyncGenerator<string> {
  let changes = 0;
  let wake: () => void = () => undefined;
  const stopListening = dispatcher.onCommit(() => {
    changes++;
    wake();
  });
  abandoned.addEventListener('abort', () => {
    stopListening();
    wake();
  });

  const sleep = (ms: number, over = () => false) =>
    new Promise<void>((resolve) => {
      const cancel = clock.after(ms, resolve);
      wake = () => {
        if (!abandoned.aborted && !over()) return;
        cancel();
        resolve();
      };
      wake();
    });

  while (!abandoned.aborted) {
    const seen = changes;
    const startMs = clock.now();
    const picture = await look();
    if (!picture) return;
    const restMs = REST * (clock.now() - startMs);
    yield `data: ${JSON.stringify(picture)}\n\n`;
    const pauseMs = Math.min(LONGEST_PAUSE_MS, Math.max(LEAST_PAUSE_MS, restMs));
    await sleep(pauseMs);
    await sleep(LONGEST_PAUSE_MS - pauseMs, () => changes > seen);
  }
}

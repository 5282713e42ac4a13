import { SECOND_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';

/** The shortest time between two events. */
const LEAST_PAUSE_MS = 250;
/** The longest. Loads and forecasts change by themselves, and a page takes a long silence for a lost broker. */
const LONGEST_PAUSE_MS = 2 * SECOND_MS;
/** The pause after an event, as a multiple of the time that it took. The rest is left for the broker's work. */
const PAUSE_PER_COST = 20;

/**
 * Paces the events for one page, until `read` gives nothing. Each holds the whole state and is made only
 * when the page has taken the last, so a slow page skips states and nothing piles up.
 */
export async function* feed(
  { clock, dispatcher }: BrokerParts,
  read: () => Promise<object | undefined>,
  abandoned: AbortSignal,
): AsyncGenerator<{ data: object }> {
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
    const data = await read();
    if (!data) return;
    const restMs = PAUSE_PER_COST * (clock.now() - startMs);
    yield { data };
    const pauseMs = Math.min(LONGEST_PAUSE_MS, Math.max(LEAST_PAUSE_MS, restMs));
    await sleep(pauseMs);
    await sleep(LONGEST_PAUSE_MS - pauseMs, () => changes > seen);
  }
}

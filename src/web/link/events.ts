import { createParser } from 'eventsource-parser';
import type { Overview } from '../../api/dashboard.ts';
import { SECOND_MS } from '../../model/units.ts';
import { send } from './http.ts';

/** The silence after which the connection counts as lost. The broker sends an event every two seconds. */
const LONGEST_SILENCE_MS = 10 * SECOND_MS;

/** Reads the event stream until it ends. `EventSource` cannot send a bearer. */
export async function readEvents(
  bearer: string,
  abandoned: AbortSignal,
  onOverview: (overview: Overview) => void,
): Promise<void> {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), LONGEST_SILENCE_MS);
  let timer = watch();
  try {
    const signal = AbortSignal.any([abandoned, silence.signal]);
    const { body } = await send('dashboard/events', { bearer, signal });
    const parser = createParser({
      onEvent: ({ data }) => onOverview(JSON.parse(data) as Overview),
    });
    const write = (text: string) => {
      clearTimeout(timer);
      timer = watch();
      parser.feed(text);
    };
    await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
  } finally {
    clearTimeout(timer);
  }
}

import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import * as schemas from '../../api/schemas.ts';

/** How long a client may stop reading a list before it is cut off. The list holds a snapshot open. */
const SLOWEST_READER_MS = 120_000;

export const jobList = z.array(schemas.job);

export function answers<Body extends z.ZodType>(body: Body) {
  return { 200: body, default: schemas.failure };
}

/**
 * Sends pages as one JSON array, making each only when the client has taken the one before. They do not
 * pass the route's schema, so to its types this is no value.
 */
export async function sendList(
  reply: FastifyReply,
  pages: AsyncGenerator<readonly unknown[], void>,
): Promise<never> {
  const items = (page: readonly unknown[]) => JSON.stringify(page).slice(1, -1);
  // A failure in the first page can still be answered as one.
  const first = await pages.next();
  async function* text() {
    yield `[${first.done ? '' : items(first.value)}`;
    for await (const page of pages) yield `,${items(page)}`;
    yield ']';
  }
  const body = Readable.from(text(), { highWaterMark: 1 });
  const idle = setTimeout(() => reply.raw.destroy(), SLOWEST_READER_MS);
  reply.raw.on('drain', () => idle.refresh());
  body.once('close', () => {
    clearTimeout(idle);
    void pages.return();
  });
  return reply.type('application/json; charset=utf-8').send(body) as never;
}

/** Aborts when the client stops waiting. */
export function whenAbandoned(reply: FastifyReply): AbortSignal {
  const connection = new AbortController();
  reply.raw.once('close', () => connection.abort());
  return connection.signal;
}

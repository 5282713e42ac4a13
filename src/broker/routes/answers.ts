import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import * as schemas from '../../api/schemas.ts';

export const jobList = z.array(schemas.job);

export function answers<Body extends z.ZodType>(body: Body) {
  return { 200: body, default: schemas.failure };
}

/** Aborts when the client stops waiting. */
export function whenAbandoned(reply: FastifyReply): AbortSignal {
  const connection = new AbortController();
  reply.raw.once('close', () => connection.abort());
  return connection.signal;
}

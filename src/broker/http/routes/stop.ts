import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { requireOwner } from '../../access/caller.ts';
import { answers } from '../answers.ts';

export function addStopRoute(api: FastifyInstance, onStop: () => void): void {
  api.post(
    '/stop',
    {
      schema: {
        summary: 'End the broker, once it has answered. Running jobs carry on. For the owner.',
        response: answers(z.object({ pid: z.int() })),
      },
    },
    ({ service }, reply) => {
      requireOwner(service.caller, 'stop the broker');
      reply.raw.once('close', onStop);
      return { pid: process.pid };
    },
  );
}

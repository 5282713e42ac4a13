import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { promiseScore } from '../../../api/promise-score.ts';
import { pruneAnswer, pruneRequest } from '../../../api/schemas.ts';
import { whatIfAnswer, whatIfChoices, whatIfRequest } from '../../../api/what-if.ts';
import type { History } from '../../history/history.ts';
import { answers, whenAbandoned } from '../answers.ts';

export function addHistoryRoutes(server: FastifyInstance, history: History): void {
  const api = server.withTypeProvider<ZodTypeProvider>();

  api.get(
    '/history',
    { schema: { summary: 'The jobs that have run, as a workload in CSV.' } },
    async ({ service }, reply) => {
      const { bytes, csv } = await history.asCsv(service.caller, whenAbandoned(reply));
      // With its length, an answer that was cut short cannot pass for a whole one.
      return reply.type('text/csv; charset=utf-8').header('content-length', bytes).send(csv);
    },
  );
  api.get(
    '/promises',
    {
      schema: {
        summary: 'What was promised, kept and broken, and the stated odds against the outcomes.',
        response: answers(promiseScore),
      },
    },
    ({ service }) => service.promises(),
  );
  api.post(
    '/prune',
    {
      schema: {
        summary: 'Forget jobs that ended long ago, and delete their logs. For the owner.',
        body: pruneRequest,
        response: answers(pruneAnswer),
      },
    },
    ({ service, body }) => service.prune(body),
  );
  api.get(
    '/what-if',
    {
      schema: { summary: 'The policies that a replay may use.', response: answers(whatIfChoices) },
    },
    () => history.choices,
  );
  api.post(
    '/what-if',
    {
      schema: {
        summary: 'Replay the history under another policy, or with one more pool. For the owner.',
        body: whatIfRequest,
        response: answers(whatIfAnswer),
      },
    },
    ({ service, body }, reply) => history.whatIf(service.caller, body, whenAbandoned(reply)),
  );
}

import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import * as schemas from '../../../api/schemas.ts';
import { summaries, summaryFilter } from '../../../api/summaries.ts';
import { terminalAccess } from '../../../api/terminal.ts';
import { answers, jobList, sendList, whenAbandoned } from '../answers.ts';

const params = z.object({ id: schemas.jobId });

export function addJobRoutes(server: FastifyInstance): void {
  const api = server.withTypeProvider<ZodTypeProvider>();

  api.post(
    '/jobs',
    {
      schema: {
        summary: 'Submit a job or an array. The answer comes once it is on disk.',
        headers: schemas.submitHeaders,
        body: schemas.jobRequest,
        response: { 201: schemas.jobReceipt, default: schemas.failure },
      },
    },
    async ({ body, headers, service }, reply) => {
      const context = {
        offers: await service.offersFor(body),
        idempotencyKey: headers['idempotency-key'],
      };
      return reply.status(201).send(await service.submit(body, context));
    },
  );
  api.post(
    '/quotes',
    {
      schema: {
        summary: 'The answer that a submission would get. Nothing is queued or held.',
        body: schemas.quoteRequest,
        response: answers(schemas.quoteAnswer),
      },
    },
    async ({ body, service }) => service.quote(body, { offers: await service.offersFor(body) }),
  );
  api.get(
    '/jobs',
    {
      schema: {
        summary: 'List jobs, or wait for them to change.',
        querystring: schemas.jobFilter,
        response: answers(jobList),
      },
    },
    ({ query, service }, reply) => sendList(reply, service.jobPages(query, whenAbandoned(reply))),
  );
  api.get(
    '/summaries',
    {
      schema: {
        summary: 'List jobs, with one entry for a whole array.',
        querystring: summaryFilter,
        response: answers(summaries),
      },
    },
    ({ query, service }) => service.summaries(query),
  );
  api.post(
    '/jobs/cancel',
    {
      schema: {
        summary: 'Cancel jobs or arrays.',
        body: schemas.cancelRequest,
        response: answers(jobList),
      },
    },
    async ({ body, service }, reply) => sendList(reply, await service.cancel(body.ids)),
  );
  api.post(
    '/jobs/retry',
    {
      schema: {
        summary: 'Queue again jobs that did not complete.',
        body: schemas.retryRequest,
        response: answers(jobList),
      },
    },
    async ({ body, service }, reply) =>
      sendList(reply, await service.retry(body.ids, body.changes, body)),
  );
  api.patch(
    '/jobs/:id',
    {
      schema: {
        summary: 'Change, hold or release a job, a task or an array. A refusal changes nothing.',
        params,
        body: schemas.updateRequest,
        response: answers(schemas.updateReceipt),
      },
    },
    ({ params: { id }, body, service }) => service.update(id, body),
  );
  api.post(
    '/jobs/cancelled-dependants',
    {
      schema: {
        summary:
          'The ids of the cancelled jobs that a retry of these could take with it. Nothing is changed.',
        body: schemas.dependantsRequest,
        response: answers(z.array(z.string())),
      },
    },
    ({ body, service }) => service.cancelledDependants(body.ids, body),
  );
  api.get(
    '/jobs/:id',
    {
      schema: {
        summary: 'Show a job, a task or a whole array.',
        params,
        response: answers(schemas.jobDetail),
      },
    },
    (request) => request.service.job(request.params.id),
  );
  api.get(
    '/jobs/:id/explanation',
    {
      schema: {
        summary: 'Why a job waits, or ran where it did.',
        params,
        response: answers(schemas.explanation),
      },
    },
    (request) => request.service.explain(request.params.id),
  );
  api.get(
    '/jobs/:id/terminal',
    {
      schema: {
        summary: 'How "gridlark shell" reaches a running shell. It also needs the key.',
        params,
        response: answers(terminalAccess),
      },
    },
    (request) => request.service.terminalAccess(request.params.id),
  );
  api.get(
    '/risks',
    {
      schema: {
        summary: 'The unfinished jobs and arrays that may miss their deadlines, promised or not.',
        querystring: schemas.riskFilter,
        response: answers(z.array(schemas.deadlineRisk)),
      },
    },
    ({ query, service }) => service.risks(query),
  );
  api.get(
    '/jobs/:id/log',
    {
      schema: {
        summary: "Up to 4 MiB of an attempt's output, as bytes.",
        params,
        querystring: schemas.attemptLogQuery,
      },
    },
    async (request, reply) => {
      const piece = await request.service.log(request.params.id, request.query);
      return reply
        .type('application/octet-stream')
        .header('x-content-type-options', 'nosniff')
        .send(piece);
    },
  );
  api.post(
    '/batch-quotes',
    {
      schema: {
        summary: 'One answer for all the jobs of a batch. Nothing is queued or held.',
        body: schemas.batchQuoteRequest,
        response: answers(schemas.batchQuote),
      },
    },
    ({ body, service }) => service.quoteBatch(body),
  );
  api.put(
    '/batches/:batch',
    {
      schema: {
        summary: 'Submit, or resume, many jobs at once.',
        description:
          'A key seen before keeps its job, which is queued again if it ended without completing. ' +
          'Unfinished jobs whose keys are absent are cancelled. A refusal fails nothing: see onRefusal.',
        params: z.object({ batch: z.string().min(1) }),
        body: schemas.batchRequest,
        response: answers(schemas.batchReceipt),
      },
    },
    ({ service, params: { batch }, body }, reply) =>
      sendList(reply, service.batchPages(batch, body)),
  );
}

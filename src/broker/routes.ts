import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import * as schemas from '../api/schemas.ts';
import type { Broker } from './broker.ts';

const params = z.object({ id: schemas.jobId });
const jobList = z.array(schemas.job);

function answers<Body extends z.ZodType>(body: Body) {
  return { 200: body, default: schemas.failure };
}

export function addRoutes(server: FastifyInstance, broker: Broker): void {
  const api = server.withTypeProvider<ZodTypeProvider>();

  api.post(
    '/jobs',
    {
      schema: {
        summary: 'Submit a job or an array. The answer comes once it is on disk.',
        body: schemas.jobRequest,
        response: { 201: schemas.jobReceipt, default: schemas.failure },
      },
    },
    ({ body }, reply) => {
      reply.status(201);
      return broker.submit(body);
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
    ({ body }) => broker.quote(body),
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
    ({ query }, reply) => {
      const connection = new AbortController();
      reply.raw.once('close', () => connection.abort());
      return broker.jobs(query, connection.signal);
    },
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
    ({ body }) => broker.cancel(body.ids),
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
    ({ body }) => broker.retry(body.ids, body.changes),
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
    (request) => broker.job(request.params.id),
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
    (request) => broker.explain(request.params.id),
  );
  api.get(
    '/jobs/:id/log',
    {
      schema: {
        summary: "Up to 4 MiB of the latest attempt's output, as bytes.",
        params,
        querystring: schemas.logQuery,
      },
    },
    async (request, reply) => {
      const piece = await broker.log(request.params.id, request.query);
      return reply
        .type('application/octet-stream')
        .header('x-content-type-options', 'nosniff')
        .send(piece);
    },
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
    (request) => broker.putBatch(request.params.batch, request.body),
  );
  api.get(
    '/sites',
    {
      schema: {
        summary: 'The grid, and how busy it is.',
        response: answers(z.array(schemas.siteStatus)),
      },
    },
    () => broker.sites(),
  );
  api.get('/openapi.json', { schema: { summary: 'This document.' } }, () => server.swagger());
}

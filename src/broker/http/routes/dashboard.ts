import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import * as schemas from '../../../api/dashboard.ts';
import { jobId, logQuery } from '../../../api/schemas.ts';
import type { Broker } from '../../broker.ts';
import { feed } from '../../dashboard/feed.ts';
import type { Authenticator } from '../../access/authenticator.ts';
import { logTail } from '../../dashboard/log-tail.ts';
import { answers, whenAbandoned } from '../answers.ts';

/** The dashboard's own routes. They are outside the API's prefix and its OpenAPI document. */
export function addDashboardRoutes(
  server: FastifyInstance,
  broker: Broker,
  authenticator: Authenticator,
): void {
  const api = server.withTypeProvider<ZodTypeProvider>();
  const { dashboard } = broker;
  const hide = true;
  const params = z.object({ id: jobId });

  api.get(
    '/dashboard/events',
    { schema: { hide }, exposeHeadRoute: false, sse: 'manual' },
    (request, reply) => {
      // The bearer is checked for each event, since it may be revoked while the stream is open.
      const overview = async () =>
        authenticator.identify(request) &&
        schemas.overview.parse(await dashboard.overview(request.service));
      reply.header('cache-control', 'no-store');
      return reply.sse.send(feed(broker.parts, overview, whenAbandoned(reply)));
    },
  );
  api.get(
    '/dashboard/jobs',
    { schema: { hide, querystring: schemas.pageQuery, response: answers(schemas.jobPage) } },
    ({ service, query }) => dashboard.page(service.caller, query),
  );
  api.get(
    '/dashboard/jobs/:id',
    { schema: { hide, params, response: answers(schemas.jobSheet) } },
    (request) => dashboard.job(request.service, request.params.id),
  );
  api.get(
    '/dashboard/jobs/:id/tail',
    {
      schema: {
        hide,
        params,
        querystring: logQuery,
        response: answers(schemas.logTail),
      },
    },
    async ({ service, params: { id }, query }) =>
      logTail(await service.logFile(id, query.stream), query.offset),
  );
  api.get(
    '/dashboard/plan',
    { schema: { hide, querystring: schemas.planQuery, response: answers(schemas.plan) } },
    ({ service, query }) => dashboard.plan(service.caller, query.most),
  );
  api.get(
    '/dashboard/learning',
    { schema: { hide, response: answers(schemas.learning) } },
    ({ service }) => dashboard.learning(service.caller),
  );
}

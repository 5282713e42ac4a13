import type { FastifyInstance } from 'fastify';
import { Registry } from 'prom-client';
import type { Broker } from '../broker.ts';

/** These stand outside the API's prefix, where monitoring tools look for them. */
export function addMonitoringRoutes(server: FastifyInstance, broker: Broker): void {
  server.get(
    '/health',
    {
      config: { public: true },
      schema: { summary: 'Whether the broker can record work: 200 or 503.', security: [] },
    },
    (_request, reply) =>
      broker.healthy ? { status: 'ok' } : reply.status(503).send({ status: 'failing' }),
  );
  server.get(
    '/metrics',
    { schema: { summary: "Sites, and the caller's jobs, in Prometheus's text format." } },
    async ({ desk }, reply) =>
      reply.type(Registry.PROMETHEUS_CONTENT_TYPE).send(await broker.metricsFor(desk.caller)),
  );
}

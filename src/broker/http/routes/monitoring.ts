import type { FastifyInstance } from 'fastify';
import { Registry } from 'prom-client';
import type { Broker } from '../../broker.ts';
import type { HomeCheck } from '../../home/home-check.ts';

/** `/health` and `/metrics`. They are outside the API's prefix, where monitoring tools look for them. */
export function addMonitoringRoutes(
  server: FastifyInstance,
  broker: Broker,
  homeCheck?: HomeCheck,
): void {
  server.get(
    '/health',
    {
      config: { public: true },
      schema: { summary: 'Whether the broker can record work: 200 or 503.', security: [] },
    },
    (_request, reply) => {
      const cause = homeCheck?.problem()?.summary ?? (!broker.healthy && 'the last step failed');
      if (!cause) return { status: 'ok' };
      // Anyone may ask, so the path and the remedy are left to the broker's output.
      const problem = `${cause}; the broker's output says more`;
      return reply.status(503).send({ status: 'failing', problem });
    },
  );
  server.get(
    '/metrics',
    { schema: { summary: "Sites, and the caller's jobs, in Prometheus's text format." } },
    async ({ service }, reply) =>
      reply.type(Registry.PROMETHEUS_CONTENT_TYPE).send(await broker.metricsFor(service.caller)),
  );
}

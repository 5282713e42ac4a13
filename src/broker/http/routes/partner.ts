import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { ARCHIVE_TYPE } from '../../../api/http.ts';
import * as schemas from '../../../api/partner.ts';
import type { Broker } from '../../broker.ts';
import { answers } from '../answers.ts';

/** The routes for a partner: a broker that lists this one as a site of kind `peer`. */
export function addPartnerRoutes(server: FastifyInstance, broker: Broker): void {
  const api = server.withTypeProvider<ZodTypeProvider>();
  const serviceOf = ({ service }: FastifyRequest) => broker.partnerServiceFor(service.caller);
  // The route reads the archive as it arrives.
  api.addContentTypeParser(ARCHIVE_TYPE, (_request, _body, done) => done(null));

  api.post(
    '/partner/contacts',
    {
      schema: {
        summary: 'Follow, take back or forget forwarded jobs, and get the report.',
        description: 'A tag that has no job when it is named here can never have one.',
        body: schemas.contactRequest,
        response: answers(schemas.contactAnswer),
      },
    },
    (request) => serviceOf(request).contact(request.body),
  );
  api.post(
    '/partner/offers',
    {
      schema: {
        summary: 'What this broker would do with a job. Nothing is queued or held.',
        body: schemas.offerRequest,
        response: answers(schemas.offerAnswer),
      },
    },
    (request) => ({ offer: serviceOf(request).offer(request.body) }),
  );
  api.put(
    '/partner/inputs',
    {
      schema: {
        summary: "Send a job's inputs ahead of it, as a tar archive with no links.",
        querystring: schemas.tagQuery,
        response: answers(schemas.inputsAnswer),
      },
    },
    (request) => {
      const { raw, query } = request;
      // The connection must outlast a refusal, or the sender would never read it.
      return serviceOf(request)
        .receive(query.tag, raw.iterator({ destroyOnReturn: false }))
        .finally(() => raw.resume());
    },
  );
  api.post(
    '/partner/jobs',
    {
      schema: {
        summary: 'Forward a job. A tag runs once at most, however often it is sent.',
        body: schemas.forwardedJob,
        response: answers(schemas.news),
      },
    },
    (request) => serviceOf(request).start(request.body),
  );
  api.get(
    '/partner/log',
    {
      schema: { summary: "A forwarded job's output, as bytes.", querystring: schemas.tagLogQuery },
    },
    async (request, reply) => {
      const log = await serviceOf(request).log(request.query.tag, request.query);
      return reply.type('application/octet-stream').send(log);
    },
  );
  api.get(
    '/partner/outputs',
    {
      schema: {
        summary: 'The declared outputs of a forwarded job that has ended, as a tar archive.',
        querystring: schemas.tagQuery,
      },
    },
    async (request, reply) => {
      const archive = await serviceOf(request).outputs(request.query.tag);
      return reply.type(ARCHIVE_TYPE).send(archive);
    },
  );
}

import type { FastifyInstance, FastifyRequest } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import { z } from 'zod';
import * as schemas from '../../../api/schemas.ts';
import { requireOwner } from '../../access/caller.ts';
import type { Members } from '../../access/members.ts';
import { answers, jobList, sendList } from '../answers.ts';

const params = z.object({ name: z.string() });

/** The sites, and who may use them. */
export function addGridRoutes(server: FastifyInstance, members: Members): void {
  const api = server.withTypeProvider<ZodTypeProvider>();
  const membersFor = ({ service }: FastifyRequest) => {
    requireOwner(service.caller, 'manage members');
    return members;
  };

  api.get(
    '/sites',
    {
      schema: {
        summary: 'The grid, and how busy it is.',
        response: answers(z.array(schemas.siteStatus)),
      },
    },
    ({ service }) => service.sites(),
  );
  for (const [action, summary] of [
    ['drain', 'Give a site no new work. For the owner.'],
    ['resume', 'Let a drained site take work again. For the owner.'],
  ]) {
    api.post(
      `/sites/:name/${action}`,
      { schema: { summary, params, response: answers(schemas.siteStatus) } },
      (request) => request.service.setDrained(request.params.name, action === 'drain'),
    );
  }
  api.get(
    '/members',
    {
      schema: {
        summary: 'List the members. For the owner.',
        response: answers(z.array(schemas.member)),
      },
    },
    (request) => membersFor(request).list(),
  );
  api.post(
    '/members',
    {
      schema: {
        summary: 'Add a member, and get their token. For the owner.',
        body: schemas.memberRequest,
        response: { 201: schemas.newMember, default: schemas.failure },
      },
    },
    async (request, reply) => {
      const member = await membersFor(request).add(request.body);
      reply.status(201);
      return member;
    },
  );
  api.delete(
    '/members/:name',
    {
      schema: {
        summary: "Revoke a member's token and cancel their jobs. For the owner.",
        params,
        response: answers(jobList),
      },
    },
    async (request, reply) =>
      sendList(reply, await membersFor(request).remove(request.params.name)),
  );
}

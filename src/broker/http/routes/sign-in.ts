import type { FastifyInstance } from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import * as schemas from '../../../api/dashboard.ts';
import { portOf } from '../../access/authenticator.ts';
import type { Sessions } from '../../access/sessions.ts';
import { answers } from '../answers.ts';

const OPEN_TO_ALL = { config: { public: true }, bodyLimit: 2048 };

/** A token gets a code, the code gets a session, and the broker proves that it gave that session. */
export function addSignInRoutes(server: FastifyInstance, sessions: Sessions): void {
  const api = server.withTypeProvider<ZodTypeProvider>();

  api.post(
    '/sign-in/codes',
    { schema: { hide: true, response: answers(schemas.signInCode) } },
    ({ service }) => sessions.issueCode(service.caller),
  );
  api.post(
    '/sign-in/sessions',
    {
      ...OPEN_TO_ALL,
      schema: { hide: true, body: schemas.sessionRequest, response: answers(schemas.session) },
    },
    (request) => sessions.redeem(request.body.code, portOf(request)),
  );
  api.post(
    '/sign-in/proof',
    {
      ...OPEN_TO_ALL,
      schema: { hide: true, body: schemas.proofRequest, response: answers(schemas.proofAnswer) },
    },
    (request) => {
      const { id, challenge } = request.body;
      return { proof: sessions.prove(id, challenge, portOf(request)) };
    },
  );
}

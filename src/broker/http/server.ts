import { fastifySSE } from '@fastify/sse';
import swagger from '@fastify/swagger';
import Fastify, { type FastifyError, type FastifyInstance } from 'fastify';
import {
  hasZodFastifySchemaValidationErrors,
  jsonSchemaTransform,
  serializerCompiler,
} from 'fastify-type-provider-zod';
import { MAX_REQUEST_BYTES, REQUEST_TOO_LARGE } from '../../api/http.ts';
import { RefusalError } from '../../api/refusal-error.ts';
import type { Failure } from '../../api/schemas.ts';
import { GridlarkError, type ErrorCode } from '../../model/errors.ts';
import type { Broker } from '../broker.ts';
import { Authenticator } from '../access/authenticator.ts';
import type { JobService } from '../job-service.ts';
import type { HomeCheck } from '../home/home-check.ts';
import { addBodyReader, describeProblems } from './bodies.ts';
import { addDashboardRoutes } from './routes/dashboard.ts';
import { addGridRoutes } from './routes/grid.ts';
import { addHistoryRoutes } from './routes/history.ts';
import { addJobRoutes } from './routes/jobs.ts';
import { addMonitoringRoutes } from './routes/monitoring.ts';
import { addPages } from './routes/pages.ts';
import { addPartnerRoutes } from './routes/partner.ts';
import { addSignInRoutes } from './routes/sign-in.ts';
import { addStopRoute } from './routes/stop.ts';

const STATUS: Readonly<Record<ErrorCode, number>> = {
  'bad-input': 400,
  unauthorized: 401,
  forbidden: 403,
  'not-found': 404,
  conflict: 409,
  unmeetable: 422,
  failed: 500,
  unreachable: 502,
};

/** The routes that queue jobs, or take their files. */
const SUBMISSIONS = /^(POST|PUT) \/api\/v1\/(jobs|jobs\/retry|batches\/.*|partner\/(jobs|inputs))$/;

/** The error for a request that a damaged home cannot serve. The log has told of the damage already. */
class Unavailable extends GridlarkError {
  readonly statusCode = 503;

  constructor(message: string) {
    super('failed', message);
  }
}

declare module 'fastify' {
  interface FastifyRequest {
    /** The service for the caller that the request's token names. */
    service: JobService;
  }
  interface FastifyContextConfig {
    /** The route needs no token, and has no service. */
    public?: boolean;
  }
}

export interface ServerOptions {
  /** The owner's token. */
  readonly token: string;
  readonly tls?: { readonly cert: Buffer; readonly key: Buffer };
  /** The directory of the dashboard's built files. */
  readonly pages?: string;
  readonly version: string;
  readonly homeCheck?: HomeCheck;
  readonly onFault: (error: unknown) => void;
  /** Ends the broker, at its owner's request. Without it there is no route for that. */
  readonly onStop?: () => void;
}

/** The broker's HTTP server, ready to listen. */
export async function createServer(
  broker: Broker,
  { token, tls, pages, version, homeCheck, onFault, onStop }: ServerOptions,
): Promise<FastifyInstance> {
  const server = Fastify({
    bodyLimit: MAX_REQUEST_BYTES,
    forceCloseConnections: true,
    https: tls ?? null,
  });
  server.setSerializerCompiler(serializerCompiler);
  addBodyReader(server, broker.parts);

  const authenticator = new Authenticator(broker, token);
  // Authentication is on the root, so that no route can lack it. Other users share loopback too.
  server.decorateRequest('service').addHook('onRequest', (request, _reply, done) => {
    if (request.routeOptions.config.public) return done();
    const caller = authenticator.identify(request);
    if (!caller) {
      const problem = "the token is missing, revoked, or not this broker's; check GRIDLARK_TOKEN";
      return done(new GridlarkError('unauthorized', problem));
    }
    const submits = SUBMISSIONS.test(`${request.method} ${request.routeOptions.url ?? ''}`);
    const problem = submits && homeCheck?.problem();
    if (problem) return done(new Unavailable(problem.message));
    request.service = broker.serviceFor(caller);
    done();
  });
  const { log } = broker.parts;
  server.addHook('onResponse', ({ method, routeOptions, service }, reply, done) => {
    // The route and not the URL, whose query may hold a user's text.
    const fields = {
      method,
      route: routeOptions.url,
      status: reply.statusCode,
      user: (service as JobService | null)?.caller.user,
    };
    log.debug(fields, `${method} ${fields.route ?? '(no route)'} answered ${fields.status}`);
    done();
  });
  server.setNotFoundHandler((request) => {
    throw new GridlarkError('not-found', `there is no route ${request.method} ${request.url}`);
  });
  server.setErrorHandler((thrown: FastifyError, request, reply) => {
    const damage = homeCheck?.problemIn(thrown);
    // A member's token is looked up in the database, so the caller may not be known yet.
    const known = Boolean(request.service);
    const error = damage
      ? new Unavailable(known ? damage.message : damage.summary)
      : (homeCheck?.explain(thrown) ?? thrown);
    const failure = failureOf(error);
    if (failure.code === 'failed' && !(error instanceof Unavailable)) onFault(error);
    if (failure.code === 'unauthorized') reply.header('www-authenticate', 'Bearer');
    return reply
      .status(error.statusCode ?? STATUS[failure.code])
      .type('application/json')
      .send(failure);
  });

  await server.register(swagger, {
    openapi: {
      info: { title: 'Gridlark', version },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
    transform: jsonSchemaTransform,
  });
  await server.register(
    (api, _options, done) => {
      addJobRoutes(api);
      addGridRoutes(api, broker.members);
      addPartnerRoutes(api, broker);
      addHistoryRoutes(api, broker.history);
      if (onStop) addStopRoute(api, onStop);
      api.get('/openapi.json', { schema: { summary: 'This document.' } }, () => api.swagger());
      done();
    },
    { prefix: '/api/v1' },
  );
  await server.register(fastifySSE, { heartbeatInterval: 0 });
  addMonitoringRoutes(server, broker, homeCheck);
  addDashboardRoutes(server, broker, authenticator);
  addSignInRoutes(server, authenticator.sessions);
  if (pages) await addPages(server, pages);
  return server;
}

function failureOf(error: FastifyError | Unavailable): Failure {
  const { message, statusCode = 500 } = error;
  if (error instanceof RefusalError)
    return { code: error.code, message, offers: [...error.offers], basis: error.basis };
  if (error instanceof GridlarkError) return { code: error.code, message };
  if (statusCode === 413) return { code: 'bad-input', message: REQUEST_TOO_LARGE };
  if (hasZodFastifySchemaValidationErrors(error)) {
    const problems = error.validation.map(
      (problem) => [problem.instancePath.slice(1), problem.message] as const,
    );
    return { code: 'bad-input', message: describeProblems(problems) };
  }
  return statusCode < 500
    ? { code: 'bad-input', message }
    : { code: 'failed', message: `the broker failed: ${message}` };
}

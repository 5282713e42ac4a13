import type { FastifyRequest } from 'fastify';
import { GridlarkError } from '../../model/errors.ts';
import type { Broker } from '../broker.ts';
import type { Caller } from './caller.ts';
import { sameToken } from './members.ts';
import { Sessions } from './sessions.ts';

/** All that a browser's session may call. No route here gives out a token or a code. */
const SESSION_ROUTES = /^\/dashboard\/|^\/api\/v1\/(jobs\b|(quotes|history|what-if)$)/;

export const portOf = (request: FastifyRequest) => request.socket.localPort ?? 0;

/** Says whose request this is, from a token or a browser's session. */
export class Authenticator {
  readonly sessions: Sessions;

  constructor(
    private readonly broker: Broker,
    private readonly ownerToken: string,
  ) {
    this.sessions = new Sessions(broker, ownerToken);
  }

  /** The caller, or nothing if the token is unknown or revoked. */
  identify(request: FastifyRequest): Caller | undefined {
    const { broker } = this;
    const offered = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
    if (sameToken(offered, this.ownerToken)) return broker.owner;
    const signedIn = this.sessions.identify(offered, portOf(request));
    if (signedIn && !SESSION_ROUTES.test(request.routeOptions.url ?? ''))
      throw new GridlarkError('forbidden', "this needs a token, and not a browser's session");
    return signedIn ?? broker.members.identify(offered);
  }
}

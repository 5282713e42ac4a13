import { createHmac, randomBytes } from 'node:crypto';
import type { Session, SignInCode } from '../../api/dashboard.ts';
import { GridlarkError } from '../../model/errors.ts';
import { HOUR_MS, MINUTE_MS } from '../../model/units.ts';
import type { Broker } from '../broker.ts';
import type { Caller } from './caller.ts';
import { digestOf, sameToken } from './members.ts';
import { iso } from '../queries/job-views.ts';

const CODE_MS = 5 * MINUTE_MS;
const SESSION_MS = 12 * HOUR_MS;
const MOST_CODES_EACH = 20;

interface Claims {
  readonly member: string | null;
  readonly expiresMs: number;
}

/**
 * Signs browsers in. Nothing is stored of a session: it is signed with a key made from the token that it
 * came from, so it outlasts a restart and dies with that token. The port is signed too, so whoever
 * takes over a port that the broker has left gains nothing by relaying to the broker's new one.
 */
export class Sessions {
  /** The sign-in codes that have not been used, by digest. */
  private readonly codes = new Map<string, Claims & { readonly key: string | undefined }>();

  constructor(
    private readonly broker: Pick<Broker, 'owner' | 'members' | 'clock'>,
    private readonly ownerToken: string,
  ) {}

  issueCode({ member }: Caller): SignInCode {
    const earlier = [...this.codes].filter(([, claims]) => claims.member === member);
    if (earlier.length >= MOST_CODES_EACH) this.codes.delete(earlier[0]![0]);
    const code = randomBytes(24).toString('base64url');
    const expiresMs = this.broker.clock.now() + CODE_MS;
    this.codes.set(digestOf(code), { member, expiresMs, key: this.keyOf(member) });
    return { code, expiresAt: iso(expiresMs) };
  }

  redeem(code: string, port: number): Session {
    const issued = this.codes.get(digestOf(code));
    this.codes.delete(digestOf(code));
    const nowMs = this.broker.clock.now();
    if (!issued?.key || issued.expiresMs <= nowMs || issued.key !== this.keyOf(issued.member))
      throw new GridlarkError('unauthorized', 'the link has been used, or has expired');
    const claims: Claims = { member: issued.member, expiresMs: nowMs + SESSION_MS };
    const body = Buffer.from(JSON.stringify(claims)).toString('base64url');
    return sessionOf(body, issued.key, port);
  }

  identify(token: string, port: number): Caller | undefined {
    const found = this.rebuild(token, port);
    if (!found || !sameToken(token, `${found.id}.${found.secret}`)) return undefined;
    const { member } = found;
    return member === null ? this.broker.owner : this.broker.members.withId(member);
  }

  /** Shows a page that this is the broker that signed it in, before the page sends its secret. */
  prove(id: string, challenge: string, port: number): string {
    const found = this.rebuild(id, port);
    if (found && sameToken(id, found.id)) return sign(found.secret, challenge);
    throw new GridlarkError('unauthorized', 'the session has ended');
  }

  /** The genuine session for the claims at the start of the text, if they still stand. */
  private rebuild(text: string, port: number): (Session & Claims) | undefined {
    const [body = ''] = text.split('.');
    const claims = claimsIn(body);
    if (!claims || claims.expiresMs <= this.broker.clock.now()) return undefined;
    const key = this.keyOf(claims.member);
    return key === undefined ? undefined : { ...claims, ...sessionOf(body, key, port) };
  }

  /** The key that signs sessions. It includes the owner's token, or a copy of the database could forge them. */
  private keyOf(member: string | null): string | undefined {
    const digest = member === null ? 'owner' : this.broker.members.tokenDigest(member);
    return digest && sign(this.ownerToken, digest);
  }
}

function sessionOf(body: string, key: string, port: number): Session {
  return {
    id: `${body}.${sign(key, `id ${port} ${body}`)}`,
    secret: sign(key, `secret ${port} ${body}`),
  };
}

function claimsIn(body: string): Claims | undefined {
  try {
    const json = Buffer.from(body, 'base64url').toString();
    const { member, expiresMs } = JSON.parse(json) as Record<string, unknown>;
    const wellFormed = member === null || typeof member === 'string';
    return wellFormed && typeof expiresMs === 'number' ? { member, expiresMs } : undefined;
  } catch {
    return undefined;
  }
}

function sign(key: string, text: string): string {
  return createHmac('sha256', key).update(text).digest('hex');
}

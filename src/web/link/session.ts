/** Gets and stores the browser's session, and checks the broker before the session is sent to it. */
import type { ProofAnswer, Session } from '../../api/dashboard.ts';
import { SECOND_MS } from '../../model/units.ts';
import { json, send, unreachable } from './http.ts';

const PROOF_PATIENCE_MS = 5 * SECOND_MS;

/** A proxy may serve several brokers from one origin. */
export const SESSION_NAME = `gridlark ${location.pathname}`;

/** Takes a sign-in code out of the address, and so out of the tab's history. */
export function takeCode(): string | undefined {
  const code = /^#\/sign-in\/(.*)$/.exec(location.hash)?.[1];
  if (code !== undefined) location.replace('#/');
  return code;
}

export function redeem(code: string): Promise<Session> {
  return json(send('sign-in/sessions', { body: { code } }));
}

/** Storage for this tab alone, which a later page from another program on this port is least likely to meet. */
export function store(session: Session | undefined): void {
  if (session) sessionStorage.setItem(SESSION_NAME, JSON.stringify(session));
  else sessionStorage.removeItem(SESSION_NAME);
}

export function stored(): Session | undefined {
  return (
    (JSON.parse(sessionStorage.getItem(SESSION_NAME) ?? 'null') as Session | null) ?? undefined
  );
}

/** Anyone may take the port of a broker that has stopped. This fails unless its holder knows the secret already. */
export async function demandProof({ id, secret }: Session): Promise<void> {
  const challenge = crypto.randomUUID();
  const signal = AbortSignal.timeout(PROOF_PATIENCE_MS);
  const { proof } = await json<ProofAnswer>(
    send('sign-in/proof', { body: { id, challenge }, signal }),
  );
  if (proof !== (await sign(secret, challenge))) throw unreachable();
}

async function sign(secret: string, text: string): Promise<string> {
  const bytes = (of: string) => new TextEncoder().encode(of);
  const hmac = { name: 'HMAC', hash: 'SHA-256' };
  const key = await crypto.subtle.importKey('raw', bytes(secret), hmac, false, ['sign']);
  const signature = new Uint8Array(await crypto.subtle.sign(hmac, key, bytes(text)));
  return Array.from(signature, (byte) => byte.toString(16).padStart(2, '0')).join('');
}

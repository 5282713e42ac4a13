import { RefusalError } from '../../api/refusal-error.ts';
import type { Failure } from '../../api/schemas.ts';
import { GridlarkError, type ErrorCode } from '../../model/errors.ts';

export interface Call {
  /** Makes the request a POST. */
  readonly body?: object;
  readonly bearer?: string;
  readonly idempotencyKey?: string;
  readonly signal?: AbortSignal;
}

export const unreachable = () => new GridlarkError('unreachable', 'the broker does not answer');

export function hasCode(error: unknown, code: ErrorCode): boolean {
  return error instanceof GridlarkError && error.code === code;
}

/** The path is relative, so the page works under a proxy's prefix. Every failure is a `GridlarkError`. */
export async function send(
  path: string,
  { body, bearer, idempotencyKey, signal }: Call,
): Promise<Response> {
  const response = await fetch(path, {
    method: body ? 'POST' : 'GET',
    headers: {
      ...(bearer && { authorization: `Bearer ${bearer}` }),
      ...(idempotencyKey && { 'idempotency-key': idempotencyKey }),
      ...(body && { 'content-type': 'application/json' }),
    },
    body: body && JSON.stringify(body),
    cache: 'no-store',
    redirect: 'error',
    signal,
  }).catch(() => undefined);
  if (response?.ok) return response;
  // An error that is not in the broker's form is a proxy's, or a stranger's.
  const failure = (await response?.json().catch(() => undefined)) as Partial<Failure> | undefined;
  if (!failure?.code || typeof failure.message !== 'string') throw unreachable();
  throw failure.code === 'unmeetable'
    ? new RefusalError(failure.message, failure.offers ?? [])
    : new GridlarkError(failure.code, failure.message);
}

export async function json<T>(response: Promise<Response>): Promise<T> {
  return (await response).json().catch(() => Promise.reject(unreachable())) as Promise<T>;
}

/** Ends early if the signal aborts. */
export function pause(ms: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, signal.aborted ? 0 : ms);
    signal.addEventListener('abort', end);
  });
}

/** How a client, or another broker, talks to a broker. */
import type { IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { Readable } from 'node:stream';
import { badInput } from '../model/errors.ts';
import { formatSize } from '../model/units.ts';
import type { Connection } from './home.ts';
import type { JobStatus } from './schemas.ts';

export const ARCHIVE_TYPE = 'application/x-tar';

export const MAX_REQUEST_BYTES = 64 * 2 ** 20;

export const REQUEST_TOO_LARGE = `a request may be at most ${formatSize(MAX_REQUEST_BYTES)}; send fewer or shorter jobs at a time`;

export interface Call extends Pick<RequestOptions, 'agent' | 'ca' | 'signal'> {
  readonly method: string;
  /** Under the API's prefix, unless it begins with a slash. */
  readonly path: string;
  /** A stream is sent as an archive, and anything else as JSON. */
  readonly body?: object;
  readonly headers?: Readonly<Record<string, string>>;
  /** Until this is called, nothing can have reached the broker. */
  readonly onConnect?: () => void;
  /** The call fails if nothing passes for this long. */
  readonly silenceMs: number;
}

export function checkConnection({ url, token }: Connection): void {
  if (!/^https?:\/\//.test(url) || !URL.canParse(url)) {
    throw badInput(`"${url}" is not a broker's address; write it like http://127.0.0.1:7070`);
  }
  if (!/^[!-~]+$/.test(token.trim())) throw badInput('the token has characters that no token has');
}

/** Makes one request. It uses node:http, because loading `fetch` would be a large share of a short command's time. */
export async function exchange(
  { url, token }: Connection,
  { path, body, silenceMs, onConnect, ...options }: Call,
): Promise<IncomingMessage> {
  const secure = url.startsWith('https:');
  const { request } = secure ? await import('node:https') : await import('node:http');
  const headers = {
    ...options.headers,
    authorization: `Bearer ${token.trim()}`,
    ...(body && { 'content-type': body instanceof Readable ? ARCHIVE_TYPE : 'application/json' }),
  };
  const json = body instanceof Readable ? undefined : body && JSON.stringify(body);
  // The broker would hang up on it, which would look like no broker at all.
  if (Buffer.byteLength(json ?? '') > MAX_REQUEST_BYTES) throw badInput(REQUEST_TOO_LARGE);
  const target = url.replace(/\/+$/, '') + (path.startsWith('/') ? path : `/api/v1/${path}`);
  return new Promise((resolve, reject) => {
    const outgoing = request(target, { ...options, headers, timeout: silenceMs }, resolve);
    outgoing.on('error', reject).on('timeout', () => outgoing.destroy(new Error('timed out')));
    if (onConnect) {
      outgoing.on('socket', (socket) => {
        if (socket.connecting) socket.once(secure ? 'secureConnect' : 'connect', onConnect);
        else if (!socket.destroyed) onConnect();
      });
    }
    if (!(body instanceof Readable)) return void outgoing.end(json);
    body.on('error', (error) => outgoing.destroy(error));
    outgoing
      .on('socket', () => body.pipe(outgoing))
      .on('close', () => body.destroy())
      // An answer that comes early makes the rest of the stream pointless.
      .on('response', (response) =>
        response.on('end', () => outgoing.writableEnded || outgoing.destroy()),
      );
  });
}

/** The whole body. `stream/consumers` would do, but it uses Blob, which is slow to load. */
export function bodyOf(answer: IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  return new Promise((resolve, reject) => {
    answer.on('data', (chunk: Buffer) => chunks.push(chunk));
    answer.on('error', reject).on('end', () => resolve(Buffer.concat(chunks)));
  });
}

/** Reads a list of jobs a few at a time, since a whole array's may be 100 MB. */
export async function readJobs(
  answer: IncomingMessage,
  onJobs: (jobs: JobStatus[]) => void,
): Promise<void> {
  let text = '';
  for await (const piece of answer.setEncoding('utf8')) {
    text += piece as string;
    // Within a string the quotes would be escaped, and nothing within a job has an id.
    const cut = text.lastIndexOf(',{"id":"');
    if (cut < 0) continue;
    onJobs(JSON.parse(`${text.slice(0, cut)}]`) as JobStatus[]);
    text = `[${text.slice(cut + 1)}`;
  }
  onJobs(JSON.parse(text) as JobStatus[]);
}

export function parseJson(bytes: Buffer): unknown {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return undefined;
  }
}

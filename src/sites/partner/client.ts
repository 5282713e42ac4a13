import { readFile } from 'node:fs/promises';
import { Agent as HttpAgent } from 'node:http';
import { Agent as HttpsAgent } from 'node:https';
import type { z } from 'zod';
import { checkConnection, exchange, parseJson, type Call } from '../../api/http.ts';
import { LONGEST_REMARK } from '../../api/partner.ts';
import { failure } from '../../api/schemas.ts';
import { GridlarkError, messageOf, systemCode } from '../../model/errors.ts';
import type { Reach } from '../../model/grid.ts';
import { formatDuration, formatSize, SECOND_MS } from '../../model/units.ts';
import { AwakeTimer } from '../polling/awake-timer.ts';

const MAX_JSON_BYTES = 16 * 1024 * 1024;
/** Statuses that the same request would get again. */
const REFUSALS = [400, 403, 409, 413, 422];
/** How a full disk or quota is put, by the system, by SQLite or by a broker. */
const NO_ROOM = /\b(ENOSPC|EDQUOT)\b|system error -122|disk is full|make room on its disk/;
const HANDOVER = /^(jobs|inputs)\b/;
/** Each kind of request has connections of its own, so that large files hold up nothing else. */
const MAX_SOCKETS = { talk: Infinity, logs: 4, files: 4 };
const ANSWER_TIMEOUT_MS = 8 * SECOND_MS;
const IDLE_TIMEOUT_MS = 30 * SECOND_MS;

/** The partner could not be reached, or made no sense. Another try may do better. */
export class PartnerError extends Error {}

/** The answer did not come within the time that the request allowed. */
export class PartnerTimeout extends PartnerError {}

/** The partner would not take a job or its inputs. */
export class PartnerRefusal extends GridlarkError {
  constructor(
    /** `member` and `room` would hold for any job. */
    readonly scope: 'job' | 'member' | 'room',
    words: string,
  ) {
    super('failed', `the partner ${scope === 'room' ? 'has no room' : 'refused'}: ${words}`);
  }
}

export interface Request extends Pick<Call, 'method' | 'path' | 'body' | 'signal'> {
  readonly agent?: keyof typeof MAX_SOCKETS;
  /** For the whole answer. Without it, only silence ends the wait. */
  readonly withinMs?: number;
}

/** A partner's words, made safe for a terminal. */
export function printable(text: string): string {
  return text.slice(0, LONGEST_REMARK).replace(/\p{Cc}/gu, ' ');
}

/** Requests to one partner. A `GridlarkError` from here would recur; all else is `Trouble`. */
export class PartnerClient {
  private readonly url: string;
  private readonly agents: Readonly<Record<string, HttpAgent>>;
  private readonly open = new Set<AbortController>();
  private closed = false;

  constructor(private readonly reach: Reach) {
    this.url = reach.url ?? '';
    const Agent = this.url.startsWith('https:') ? HttpsAgent : HttpAgent;
    this.agents = Object.fromEntries(
      Object.entries(MAX_SOCKETS).map(([agent, maxSockets]) => [
        agent,
        // An idle connection is closed before a proxy would close it under a request.
        new Agent({ keepAlive: true, maxSockets, timeout: 4 * SECOND_MS }),
      ]),
    );
  }

  post<Answer>(
    path: string,
    body: object,
    schema: z.ZodType<Answer>,
    withinMs = ANSWER_TIMEOUT_MS,
  ) {
    return this.json(schema, { method: 'POST', path, body, withinMs });
  }

  async json<Answer>(schema: z.ZodType<Answer>, request: Request): Promise<Answer> {
    const answer = schema.safeParse(await readJson(this.stream(request), this.url));
    if (answer.success) return answer.data;
    const { path, message } = answer.error.issues[0]!;
    const flaw = printable([path.join('.'), message].filter(Boolean).join(': '));
    throw new PartnerError(`the answer from ${this.url} is not a Gridlark broker's (${flaw})`);
  }

  async *stream({ agent = 'talk', withinMs, signal, ...request }: Request): AsyncGenerator<Buffer> {
    const ending = new AbortController();
    const abort = () => ending.abort();
    if (this.closed || signal?.aborted) throw new PartnerError('the request was called off');
    this.open.add(ending);
    signal?.addEventListener('abort', abort);
    const giveUp = (ms: number) => () =>
      ending.abort(
        new PartnerTimeout(`cannot reach ${this.url} (no answer in ${formatDuration(ms)})`),
      );
    const timer = withinMs ? new AwakeTimer(withinMs, giveUp(withinMs)) : undefined;
    try {
      const { token, ca } = await this.credentials();
      const response = await exchange(
        { url: this.url, token },
        {
          ...request,
          path: `partner/${request.path}`,
          agent: this.agents[agent],
          ca,
          signal: ending.signal,
          silenceMs: IDLE_TIMEOUT_MS,
        },
      );
      const { statusCode: status = 500 } = response;
      if (status !== 200)
        throw this.failureOf(
          status,
          await readJson(response, this.url),
          HANDOVER.test(request.path),
        );
      yield* response;
    } catch (error) {
      if (error instanceof PartnerError || error instanceof GridlarkError) throw error;
      if (ending.signal.reason instanceof PartnerTimeout) throw ending.signal.reason;
      throw this.unreachable(ending.signal.aborted ? ending.signal.reason : error);
    } finally {
      timer?.clear();
      signal?.removeEventListener('abort', abort);
      this.open.delete(ending);
    }
  }

  close(): void {
    this.closed = true;
    for (const ending of this.open) ending.abort();
    for (const agent of Object.values(this.agents)) agent.destroy();
  }

  /** Read each time, so that a token can be put in place or replaced while the broker runs. */
  private async credentials() {
    const { tokenFile = '', caFile } = this.reach;
    const cannotUse = (file: string, remedy: string) => (error: unknown) => {
      throw new PartnerError(
        `cannot use ${file} (${systemCode(error) ?? messageOf(error)}); ${remedy}`,
      );
    };
    const token = await readFile(tokenFile, 'utf8')
      .then((text) => {
        checkConnection({ url: this.url, token: text });
        return text;
      })
      .catch(cannotUse(`the token file ${tokenFile}`, this.tokenRemedy));
    const ca =
      caFile &&
      (await readFile(caFile).catch(cannotUse(caFile, "it should hold the partner's certificate")));
    return { token, ca };
  }

  private get tokenRemedy(): string {
    return `ask the partner's owner to run "gridlark member add", and put the token in ${this.reach.tokenFile ?? ''}`;
  }

  private failureOf(status: number, body: unknown, isHandover: boolean): Error {
    if (status === 401)
      return new PartnerError(`${this.url} refuses the token; ${this.tokenRemedy}`);
    const words = printable(failure.safeParse(body).data?.message ?? `status ${status}`);
    if (isHandover && NO_ROOM.test(words)) return new PartnerRefusal('room', words);
    return REFUSALS.includes(status)
      ? new PartnerRefusal(status === 403 ? 'member' : 'job', words)
      : new PartnerError(`${this.url} answered: ${words}`);
  }

  private unreachable(error: unknown): PartnerError {
    const code = systemCode(error);
    return new PartnerError(
      /CERT|VERIFY/.test(code ?? '')
        ? `${this.url} is not trusted (${printable(messageOf(error))}); name its certificate in "caFile"`
        : `cannot reach ${this.url} (${code ?? messageOf(error)})`,
    );
  }
}

async function readJson(body: AsyncIterable<Buffer>, url: string): Promise<unknown> {
  const chunks = [];
  let bytes = 0;
  for await (const chunk of body) {
    if ((bytes += chunk.length) > MAX_JSON_BYTES)
      throw new PartnerError(`the answer from ${url} is longer than ${formatSize(MAX_JSON_BYTES)}`);
    chunks.push(chunk);
  }
  return parseJson(Buffer.concat(chunks));
}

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
/** The messages for a full disk or quota, from the system, SQLite or a broker. */
const NO_ROOM = /\b(ENOSPC|EDQUOT)\b|system error -122|disk is full|make room on its disk/;
const SENDS_A_JOB = /^(jobs|inputs)\b/;
const ANSWER_TIMEOUT_MS = 8 * SECOND_MS;
const IDLE_TIMEOUT_MS = 30 * SECOND_MS;

/** The partner could not be reached, or its answer was invalid. Another try may succeed. */
export class PartnerError extends Error {}

/** The answer did not come within the time that the request allowed. */
export class TimeoutError extends PartnerError {}

/** The partner would not take a job or its inputs. */
export class PartnerRefusal extends GridlarkError {
  constructor(
    /** What was refused. `member` and `room` would apply to any job. */
    readonly scope: 'job' | 'member' | 'room',
    words: string,
  ) {
    super('failed', `the partner ${scope === 'room' ? 'has no room' : 'refused'}: ${words}`);
  }
}

export interface Request extends Pick<Call, 'method' | 'path' | 'body' | 'signal'> {
  readonly agent?: 'logs' | 'files';
  /** A timeout for the whole answer. Without it, there is only the idle timeout. */
  readonly withinMs?: number;
}

/** A partner's text, made safe for a terminal. */
export function partnerRemark(text: string): string {
  return text.slice(0, LONGEST_REMARK).replace(/\p{Cc}/gu, ' ');
}

/** Requests to one partner. A `GridlarkError` from here would recur; any other is a `PartnerError`. */
export class PartnerClient {
  private readonly url: string;
  /** Each kind of request has connections of its own, so that large files hold up nothing else. */
  private readonly agents: Readonly<Record<'json' | 'logs' | 'files', HttpAgent>>;
  private readonly open = new Set<AbortController>();
  private closed = false;

  constructor(private readonly reach: Reach) {
    this.url = reach.url ?? '';
    const Agent = this.url.startsWith('https:') ? HttpsAgent : HttpAgent;
    // An idle connection is closed before a proxy would close it under a request.
    const agent = (maxSockets: number) =>
      new Agent({ keepAlive: true, maxSockets, timeout: 4 * SECOND_MS });
    this.agents = { json: agent(Infinity), logs: agent(4), files: agent(4) };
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
    const problem = partnerRemark([path.join('.'), message].filter(Boolean).join(': '));
    throw new PartnerError(`the answer from ${this.url} is not a Gridlark broker's (${problem})`);
  }

  async *stream({ agent, withinMs, signal, ...request }: Request): AsyncGenerator<Buffer> {
    const ending = new AbortController();
    const abort = () => ending.abort();
    if (this.closed || signal?.aborted) throw new PartnerError('the request was called off');
    this.open.add(ending);
    signal?.addEventListener('abort', abort);
    const giveUp = (ms: number) => () =>
      ending.abort(
        new TimeoutError(`cannot reach ${this.url} (no answer in ${formatDuration(ms)})`),
      );
    const timer = withinMs ? new AwakeTimer(withinMs, giveUp(withinMs)) : undefined;
    try {
      const { token, ca } = await this.credentials();
      const call = { ...request, path: `partner/${request.path}`, ca, silenceMs: IDLE_TIMEOUT_MS };
      const response = await exchange(
        { url: this.url, token },
        { ...call, agent: this.agents[agent ?? 'json'], signal: ending.signal },
      );
      const { statusCode: status = 500 } = response;
      if (status !== 200) throw this.failureOf(status, await readJson(response, this.url), request);
      yield* response;
    } catch (error) {
      if (error instanceof PartnerError || error instanceof GridlarkError) throw error;
      if (ending.signal.reason instanceof TimeoutError) throw ending.signal.reason;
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

  /** Reads the token and certificate for each request, so that a token can be put in place or replaced while the broker runs. */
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

  private failureOf(status: number, body: unknown, { path }: Request): Error {
    if (status === 401)
      return new PartnerError(`${this.url} refuses the token; ${this.tokenRemedy}`);
    const words = partnerRemark(failure.safeParse(body).data?.message ?? `status ${status}`);
    if (SENDS_A_JOB.test(path) && NO_ROOM.test(words)) return new PartnerRefusal('room', words);
    return REFUSALS.includes(status)
      ? new PartnerRefusal(status === 403 ? 'member' : 'job', words)
      : new PartnerError(`${this.url} answered: ${words}`);
  }

  private unreachable(error: unknown): PartnerError {
    const code = systemCode(error);
    return new PartnerError(
      /CERT|VERIFY/.test(code ?? '')
        ? `${this.url} is not trusted (${partnerRemark(messageOf(error))}); name its certificate in "caFile"`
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

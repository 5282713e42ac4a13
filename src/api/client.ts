import type { IncomingMessage } from 'node:http';
import { GridlarkError, messageOf, systemCode } from '../model/errors.ts';
import type { SignInCode } from './dashboard.ts';
import { requireBroker, type Connection } from './home.ts';
import { bodyOf, checkConnection, exchange, parseJson, readJobs, type Call } from './http.ts';
import { KEY_HEADER, NoAnswerError, submitOnce, type SubmitOptions } from './idempotency.ts';
import type { PromiseScore } from './promise-score.ts';
import { query } from './query.ts';
import { RefusalError } from './refusal-error.ts';
import type {
  BatchQuote,
  BatchQuoteRequest,
  BatchReceipt,
  BatchRequest,
  DeadlineRisk,
  Failure,
  JobDetail,
  JobExplanation,
  JobFilter,
  JobReceipt,
  JobRequest,
  JobStatus,
  LogQuery,
  Member,
  MemberRequest,
  NewMember,
  PruneAnswer,
  PruneRequest,
  QuoteAnswer,
  QuoteRequest,
  RetryOptions,
  RiskFilter,
  SiteStatus,
  UpdateReceipt,
  UpdateRequest,
} from './schemas.ts';
import type { Summaries, SummaryFilter } from './summaries.ts';
import type { TerminalAccess } from './terminal.ts';
import type { AskedOptions } from '../job-options/schemas.ts';

/** How long a request may hear nothing. It is longer than the longest wait that a request may ask for. */
const SILENCE_MS = 120_000;

/** What a broker that is still running the first release says of the fields that have come since. */
const NEWER_KEYS =
  /^Unrecognized keys?: "(localEnvironment|umask|limit|after|unfinished|late|firm|name|user|held|skipped)"/;

type Extras = Partial<Pick<Call, 'silenceMs' | 'headers'>>;

/** Talks to a broker. Every failure is a `GridlarkError`. */
export class Client {
  /** With no connection, each request finds the broker as the command line does, so it follows a restart. */
  constructor(private readonly connection?: Connection) {}

  /**
   * Resolves once the job is on the broker's disk. A refusal is a `RefusalError`, which has the offers.
   * If the answer is lost, it asks again for up to a minute, and the job is queued only once.
   */
  submit(request: JobRequest, options: SubmitOptions = {}): Promise<JobReceipt> {
    return submitOnce(options, {
      send: (key) => this.json('POST', 'jobs', request, { headers: { [KEY_HEADER]: key } }),
      knowsKeys: async () => (await this.send('GET', 'openapi.json')).includes(KEY_HEADER),
    });
  }

  /** The answer that `submit` would give. A refusal is an answer here, and not a failure. */
  quote(request: QuoteRequest): Promise<QuoteAnswer> {
    return this.json('POST', 'quotes', request);
  }

  /**
   * Makes a batch consist of these jobs, all or none. A key seen before keeps its job, which is queued
   * again if it ended without completing. Unfinished jobs whose keys are absent are cancelled.
   */
  putBatch(batch: string, request: BatchRequest): Promise<BatchReceipt> {
    return this.json('PUT', `batches/${encodeURIComponent(batch)}`, request);
  }

  /** One answer for all the jobs of a batch, which are not queued. A refusal is an answer here too. */
  quoteBatch(request: BatchQuoteRequest): Promise<BatchQuote> {
    return this.json('POST', 'batch-quotes', request);
  }

  /** Oldest first. An array is listed task by task. */
  jobs(filter: JobFilter = {}): Promise<JobStatus[]> {
    return this.json('GET', `jobs${query(filter)}`);
  }

  /** One entry for each job or array. */
  summaries(filter: SummaryFilter = {}): Promise<Summaries> {
    return this.json('GET', `summaries${query(filter)}`);
  }

  job(id: string): Promise<JobDetail> {
    return this.json('GET', jobPath(id));
  }

  /** Returns the jobs that had not ended. Running ones stay `running` until they have stopped. */
  cancel(ids: readonly string[]): Promise<JobStatus[]> {
    return this.json('POST', 'jobs/cancel', { ids });
  }

  /** The same, but it hands over the jobs a few at a time. @internal */
  cancelInParts(ids: readonly string[], onJobs: (jobs: JobStatus[]) => void): Promise<void> {
    const request = { method: 'POST', path: 'jobs/cancel', body: { ids } };
    return this.call(request, (answer) => readJobs(answer, onJobs));
  }

  /** Queues again the jobs that ended without completing, and returns them. */
  retry(
    ids: readonly string[],
    changes?: AskedOptions,
    options?: RetryOptions,
  ): Promise<JobStatus[]> {
    return this.json('POST', 'jobs/retry', { ids, changes, ...options });
  }

  /** The same, but it hands over the jobs a few at a time. @internal */
  retryInParts(
    ids: readonly string[],
    more: RetryOptions & { changes: AskedOptions },
    onJobs: (jobs: JobStatus[]) => void,
  ): Promise<void> {
    const request = { method: 'POST', path: 'jobs/retry', body: { ids, ...more } };
    return this.call(request, (answer) => readJobs(answer, onJobs));
  }

  /** The ids of the cancelled jobs that a retry of these could take with it. */
  cancelledDependants(
    ids: readonly string[],
    { failedOnly }: RetryOptions = {},
  ): Promise<string[]> {
    return this.json('POST', 'jobs/cancelled-dependants', { ids, failedOnly });
  }

  /** Changes, holds or releases a job, a task or an array. A refusal is a `RefusalError`, and changes nothing. */
  update(id: string, request: UpdateRequest): Promise<UpdateReceipt> {
    return this.json('PATCH', jobPath(id), request);
  }

  explain(id: string): Promise<JobExplanation> {
    return this.json('GET', `${jobPath(id)}/explanation`);
  }

  /** The unfinished jobs and arrays that may miss their deadlines, promised or not. */
  risks(filter: RiskFilter = {}): Promise<DeadlineRisk[]> {
    return this.json('GET', `risks${query(filter)}`);
  }

  /** A piece of the latest attempt's output. It is empty when there is no more for now. */
  log(id: string, options: LogQuery = {}): Promise<Uint8Array> {
    return this.send('GET', `${jobPath(id)}/log${query(options)}`);
  }

  /** How to reach a running shell. @internal */
  terminalAccess(id: string): Promise<TerminalAccess> {
    return this.json('GET', `${jobPath(id)}/terminal`);
  }

  sites(): Promise<SiteStatus[]> {
    return this.json('GET', 'sites');
  }

  /** What was promised, kept and broken, and how the stated odds came out. A member gets their own. */
  promises(): Promise<PromiseScore> {
    return this.json('GET', 'promises');
  }

  /** The jobs that have run, as a workload in CSV. */
  async history(): Promise<string> {
    return (await this.send('GET', 'history')).toString();
  }

  /** The same text as it arrives. It throws if the answer breaks off. @internal */
  async *historyPieces(): AsyncIterable<Buffer> {
    const answer = await this.call({ method: 'GET', path: 'history' }, (it) => Promise.resolve(it));
    try {
      for await (const piece of answer) {
        // A slow reader, such as a pager, is not a silent broker.
        const socket = answer.complete ? undefined : answer.socket.setTimeout(0);
        yield piece as Buffer;
        if (!answer.complete) socket?.setTimeout(SILENCE_MS);
      }
    } catch (error) {
      const cause = systemCode(error) ?? messageOf(error);
      throw new GridlarkError('failed', `the history broke off before its end (${cause})`);
    }
  }

  /** Signs one browser in to the dashboard, as this caller, within five minutes. @internal */
  async signInLink(): Promise<string> {
    const connection = this.connection ?? requireBroker();
    const { code } = await new Client(connection).json<SignInCode>('POST', '/sign-in/codes');
    return `${connection.url.replace(/\/+$/, '')}/#/sign-in/${encodeURIComponent(code)}`;
  }

  /** The site gets no new work, and its jobs run on. For the owner, as is all that follows. */
  drain(site: string): Promise<SiteStatus> {
    return this.json('POST', `sites/${encodeURIComponent(site)}/drain`);
  }

  resume(site: string): Promise<SiteStatus> {
    return this.json('POST', `sites/${encodeURIComponent(site)}/resume`);
  }

  /** Forgets jobs that ended long ago, and deletes their logs. */
  prune(request: PruneRequest): Promise<PruneAnswer> {
    // Many logs on a slow file system take a long time.
    return this.json('POST', 'prune', request, { silenceMs: 0 });
  }

  /** Resolves once the broker has begun to stop. Running jobs carry on. @internal */
  stop(): Promise<{ pid: number }> {
    return this.json('POST', 'stop');
  }

  members(): Promise<Member[]> {
    return this.json('GET', 'members');
  }

  addMember(request: MemberRequest): Promise<NewMember> {
    return this.json('POST', 'members', request);
  }

  /** Revokes the member's token, cancels their unfinished jobs, and returns those. */
  removeMember(name: string): Promise<JobStatus[]> {
    return this.json('DELETE', `members/${encodeURIComponent(name)}`);
  }

  private async json<T>(method: string, path: string, body?: object, more?: Extras): Promise<T> {
    const value = parseJson(await this.send(method, path, body, more));
    if (value === undefined)
      throw new GridlarkError('failed', 'the answer did not come from a Gridlark broker');
    return value as T;
  }

  private send(method: string, path: string, body?: object, more?: Extras): Promise<Buffer> {
    return this.call({ method, path, body, ...more }, bodyOf);
  }

  /** @param read is given an answer that is not an error. */
  private async call<T>(
    request: Omit<Call, 'silenceMs'> & Extras,
    read: (answer: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const connection = this.connection ?? requireBroker();
    checkConnection(connection);
    const { url } = connection;
    const sending = { connected: false };
    const onConnect = () => (sending.connected = true);
    try {
      const answer = await exchange(connection, { silenceMs: SILENCE_MS, onConnect, ...request });
      const { statusCode: status = 500 } = answer;
      if (status < 300) return await read(answer);
      throw failureOf(url, status, await bodyOf(answer));
    } catch (error) {
      if (error instanceof GridlarkError) throw error;
      const cause = systemCode(error) ?? messageOf(error);
      const message = `no broker answers at ${url} (${cause}); is "gridlark serve" running?`;
      throw new (sending.connected ? NoAnswerError : GridlarkError)('unreachable', message);
    }
  }
}

function failureOf(url: string, status: number, body: Buffer): GridlarkError {
  const {
    code,
    message = `${url} answered with status ${status}`,
    offers = [],
    basis,
  } = (parseJson(body) ?? {}) as Partial<Failure>;
  if (code === 'unmeetable') return new RefusalError(message, offers, basis);
  // With no code it is a proxy's, which may have passed the request on.
  const Kind = code === undefined && status >= 500 ? NoAnswerError : GridlarkError;
  const hint = NEWER_KEYS.test(message)
    ? '; if Gridlark has been upgraded, restart the broker'
    : '';
  return new Kind(code ?? 'failed', message + hint);
}

function jobPath(id: string): string {
  return `jobs/${encodeURIComponent(id)}`;
}

import { query } from '../../api/query.ts';
import * as schemas from '../../api/partner.ts';
import { GridlarkError } from '../../model/errors.ts';
import { tidyPath, withMissingOutputs } from '../files/carrying.ts';
import { deliver } from '../files/delivery.ts';
import { LogCopy } from '../files/log-copy.ts';
import { packInputs } from '../files/pack.ts';
import { unpackOutputs } from '../files/unpack.ts';
import type { EndReport, Launch } from '../site.ts';
import { printable, Refusal, type Link } from './link.ts';

const STREAMS = ['stdout', 'stderr'] as const;

/** One attempt that goes to a partner, and the carrying of its files. */
export class Forwarded {
  /**
   * - `new`, `uploading`, `ready`: nothing that could run it has left.
   * - `sending`: it may have arrived. It is sent again until the partner answers.
   * - `sent`: only the partner can say what becomes of it.
   * - `ending`: its logs and outputs are on their way.
   */
  phase: 'new' | 'uploading' | 'ready' | 'sending' | 'sent' | 'ending';
  wish: 'follow' | 'withdraw' | 'stop' = 'follow';
  /** How it ends, once it is certain never to begin. */
  verdict: EndReport = { how: 'unstarted' };
  /** Whether the partner has ever said that it has the job. */
  accepted = false;
  /** The partner had no room for its inputs, so they wait for the next report. */
  deferred = false;
  pending: string | undefined;
  startedMs: number | undefined;
  /** Ends its transfers, other than of logs. */
  readonly transfers = new AbortController();
  readonly stop = new AbortController();
  /** How many copies of the request to run it have left. */
  sends = 0;
  private readonly logs: Readonly<Record<(typeof STREAMS)[number], LogCopy>>;
  /** Where the partner has its files. */
  private directory: string | undefined;

  constructor(
    readonly launch: Launch,
    private readonly link: Link,
    /** When an earlier broker recorded it, if one did. */
    recordedMs: number | undefined,
    private readonly sinceMs = recordedMs ?? Date.now(),
  ) {
    const copyAt = (path: string) => new LogCopy(path, recordedMs !== undefined);
    this.logs = { stdout: copyAt(launch.stdoutPath), stderr: copyAt(launch.stderrPath) };
    this.phase = recordedMs !== undefined ? 'sent' : launch.files?.inputs.length ? 'new' : 'ready';
  }

  get job(): schemas.ForwardedJob {
    const { tag, pool, name, command, environment, needs, limitMs, directory, files } = this.launch;
    const place = files
      ? { inputs: files.inputs.map(({ path }) => tidyPath(path)), outputs: [...files.outputs] }
      : { directory };
    const { priority, deadlineMs, umask } = this.launch;
    const deadlineInMs = deadlineMs === undefined ? undefined : deadlineMs - Date.now();
    return {
      tag,
      pool,
      name,
      command,
      environment,
      umask,
      needs,
      limitMs,
      priority,
      deadlineInMs,
      place,
    };
  }

  /** Whatever a partner says, a job runs between its sending and the present. */
  begin(agoMs: number): number {
    return (this.startedMs ??= Math.max(this.sinceMs, Date.now() - agoMs));
  }

  endBy({ hasJob }: schemas.News, end: NonNullable<schemas.News['end']>): EndReport {
    if (!hasJob && this.accepted)
      return { how: 'lost', detail: 'the partner no longer knows of it' };
    const { how, exitCode, detail, ranMs } = end;
    if (how === 'unstarted') return this.verdict;
    if (end.refused) return { how: 'refused', detail: detail && printable(detail) };
    this.directory = end.directory && printable(end.directory);
    const { startedMs } = this;
    const timed = startedMs !== undefined && ranMs !== undefined;
    const endedMs = timed ? Math.min(Date.now(), startedMs + ranMs) : undefined;
    return { how, exitCode, detail: detail && printable(detail), startedMs, endedMs };
  }

  async upload(): Promise<schemas.InputsAnswer> {
    const { tag, files } = this.launch;
    return this.link.json(schemas.inputsAnswer, {
      method: 'PUT',
      path: `inputs${query({ tag })}`,
      body: await packInputs(files?.inputs ?? []),
      lane: 'files',
      signal: this.transfers.signal,
    });
  }

  /** Brings back the logs and outputs, and says how the job ended in the light of them. */
  async collect(report: EndReport, onWait: (reason: string) => void): Promise<EndReport> {
    if (!this.accepted || report.how === 'unstarted') return report;
    if (report.how === 'lost' || report.startedMs === undefined) {
      // There is no result to protect, so the next attempt need not wait for these logs.
      await this.fetchLogs().catch((error: unknown) => {
        if (!(error instanceof GridlarkError)) throw error;
      });
      return report;
    }
    const { site, files } = this.launch;
    const place = `at ${site}, in ${this.directory ?? `${files ? 'forwarded' : 'logs'}/ in its broker's home`}`;
    return deliver({
      report,
      bring: () => this.bring(report),
      place,
      keep: () => Promise.resolve(`${place}, for 30 days`),
      onWait,
      stopped: this.stop.signal,
      abandoned: this.transfers.signal,
    });
  }

  /** Adds to our copies what they lack. */
  async fetchLogs(withinMs?: number): Promise<void> {
    const { tag } = this.launch;
    const results = await Promise.allSettled(
      STREAMS.map((stream) =>
        this.logs[stream].update((offset) => {
          const path = `log${query({ tag, stream, offset })}`;
          return this.link.stream({ method: 'GET', path, lane: 'logs', withinMs });
        }),
      ),
    );
    // A log that cannot be read there must not keep a job from ending.
    for (const result of results)
      if (result.status === 'rejected' && !(result.reason instanceof Refusal)) throw result.reason;
  }

  private async bring(report: EndReport): Promise<EndReport> {
    const { tag, directory, files } = this.launch;
    await this.fetchLogs();
    if (!files?.outputs.length) return report;
    const { signal } = this.transfers;
    const path = `outputs${query({ tag })}`;
    const archive = this.link.stream({ method: 'GET', path, lane: 'files', signal });
    return withMissingOutputs(report, await unpackOutputs(archive, directory, files.outputs, tag));
  }
}

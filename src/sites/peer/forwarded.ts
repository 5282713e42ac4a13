import { appendFile, stat, writeFile } from 'node:fs/promises';
import { query } from '../../api/query.ts';
import * as schemas from '../../api/partner.ts';
import { GridlarkError } from '../../model/errors.ts';
import { tidyPath, withMissingOutputs, withUndeliveredOutputs } from '../files/carrying.ts';
import { packInputs } from '../files/pack.ts';
import { unpackOutputs } from '../files/unpack.ts';
import type { EndReport, Launch } from '../site.ts';
import { printable, Trouble, type Link } from './link.ts';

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
  private lastFetch: Promise<unknown> = Promise.resolve();
  private hasLogs: boolean;

  constructor(
    readonly launch: Launch,
    private readonly link: Link,
    /** When an earlier broker recorded it, if one did. */
    recordedMs: number | undefined,
    private readonly sinceMs = recordedMs ?? Date.now(),
  ) {
    this.hasLogs = recordedMs !== undefined;
    this.phase = recordedMs !== undefined ? 'sent' : launch.files?.inputs.length ? 'new' : 'ready';
  }

  get job(): schemas.ForwardedJob {
    const { tag, pool, name, command, environment, needs, limitMs, directory, files } = this.launch;
    const place = files
      ? { inputs: files.inputs.map(({ path }) => tidyPath(path)), outputs: [...files.outputs] }
      : { directory };
    const { priority, deadlineMs } = this.launch;
    const deadlineInMs = deadlineMs === undefined ? undefined : deadlineMs - Date.now();
    return { tag, pool, name, command, environment, needs, limitMs, priority, deadlineInMs, place };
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
  async collect(report: EndReport): Promise<EndReport> {
    const { tag, directory, files } = this.launch;
    if (!this.accepted || report.how === 'unstarted') return report;
    await this.fetchLogs();
    if (!files?.outputs.length || report.how === 'lost' || report.startedMs === undefined)
      return report;
    const { signal } = this.transfers;
    const path = `outputs${query({ tag })}`;
    try {
      const archive = this.link.stream({ method: 'GET', path, lane: 'files', signal });
      return withMissingOutputs(
        report,
        await unpackOutputs(archive, directory, files.outputs, tag),
      );
    } catch (error) {
      if (signal.aborted) return report;
      if (!(error instanceof GridlarkError)) throw error;
      return withUndeliveredOutputs(report, printable(error.message));
    }
  }

  /** Adds to our copies what they lack. Fetches take turns. */
  fetchLogs(withinMs?: number): Promise<void> {
    const fetched = this.lastFetch.then(async () => {
      const flag = this.hasLogs ? 'a' : 'w';
      this.hasLogs = true;
      const streams = ['stdout', 'stderr'] as const;
      const results = await Promise.allSettled(
        streams.map((stream) => this.fetchLog(stream, flag, withinMs)),
      );
      // A log that cannot be read there, or written here, must not keep a job from ending.
      for (const result of results)
        if (result.status === 'rejected' && result.reason instanceof Trouble) throw result.reason;
    });
    this.lastFetch = fetched.catch(() => undefined);
    return fetched;
  }

  private async fetchLog(stream: 'stdout' | 'stderr', flag: string, withinMs?: number) {
    const file = this.launch[`${stream}Path`];
    await writeFile(file, '', { flag, mode: 0o600 });
    const { size: offset } = await stat(file);
    const path = `log${query({ tag: this.launch.tag, stream, offset })}`;
    // The file is not held open, because many jobs may be waiting for the lane.
    for await (const chunk of this.link.stream({ method: 'GET', path, lane: 'logs', withinMs }))
      await appendFile(file, chunk);
  }
}

import { query } from '../../api/query.ts';
import * as schemas from '../../api/partner.ts';
import { needsItsNodes } from '../../model/job.ts';
import { PARTNER_TRIP_MS } from '../../model/reports.ts';
import { LOGS, RemoteAttempt } from '../polling/attempt.ts';
import { UNSTARTED, type EndReport, type Launch, type OfferRequest } from '../site.ts';
import { setsPathOrHome } from './abilities.ts';
import { partnerRemark, PartnerRefusal, type PartnerClient } from './client.ts';

/** An attempt that is forwarded to a partner, and the transfer of its files. */
export class PartnerAttempt extends RemoteAttempt {
  /** What the next poll asks the partner to do with it. */
  action: 'follow' | 'withdraw' | 'stop' = 'follow';
  /** How it ends, once it is certain never to begin. */
  endIfUnstarted: EndReport = UNSTARTED;
  /** Whether the partner has ever said that it has the job. */
  accepted = false;
  /** The partner had no room for its inputs, so they wait for the next report. */
  deferred = false;
  /** How many copies of the request to run it have been sent. */
  sends = 0;
  /** When the first was sent. For a recovered attempt that has begun, it is not known. */
  sentMs: number | undefined;
  /** Where the partner has its files. */
  directory: string | undefined;
  /** The partner is told what was sent, so it need not know of patterns or optional inputs. */
  private sentInputs: ReadonlySet<string> = new Set();

  constructor(
    launch: Launch,
    private readonly client: PartnerClient,
    /** When an earlier broker recorded it, if one did. */
    recordedMs: number | undefined,
    readonly sinceMs = recordedMs ?? Date.now(),
  ) {
    super(launch, recordedMs !== undefined);
  }

  get job(): schemas.ForwardedJob {
    const { tag, pool, name, command, environment, umask, directory, files } = this.launch;
    const { outputPatterns } = files ?? {};
    const place = files
      ? { inputs: [...this.sentInputs], outputs: [...files.outputs], outputPatterns }
      : { directory };
    const { needs, limitMs, priority, deadlineMs, warning, askedGraceMs } = this.launch;
    // The partner may use all the time that it is given.
    const deadlineInMs =
      deadlineMs === undefined ? undefined : deadlineMs - PARTNER_TRIP_MS - Date.now();
    const request: OfferRequest = { needs, limitMs, priority, deadlineInMs };
    // A partner of an earlier release refuses these keys, where it would ignore one among the needs.
    const strict: schemas.ForwardedJob['place'] = {
      ...place,
      onItsNodes: needsItsNodes(needs) || undefined,
      warning,
      graceMs: askedGraceMs,
      withAllVariables: setsPathOrHome(this.launch) || undefined,
    };
    return { tag, pool, name, command, environment, umask, ...request, place: strict };
  }

  /** Notes and returns when it began: never before it was sent, whatever the partner says. */
  begin(agoMs: number): number {
    return (this.startedMs ??= Math.max(this.sinceMs, Date.now() - agoMs));
  }

  endBy({ hasJob }: schemas.News, end: NonNullable<schemas.News['end']>): EndReport {
    if (!hasJob && this.accepted)
      return { how: 'lost', detail: 'the partner no longer knows of it' };
    const { how, exitCode, detail, ranMs, usage } = end;
    if (how === 'unstarted') return this.endIfUnstarted;
    if (end.refused) return { how: 'refused', detail: detail && partnerRemark(detail) };
    this.directory = end.directory && partnerRemark(end.directory);
    const { startedMs } = this;
    const timed = startedMs !== undefined && ranMs !== undefined;
    const endedMs = timed ? Math.min(Date.now(), startedMs + ranMs) : undefined;
    const report = { how, exitCode, detail: detail && partnerRemark(detail), startedMs, endedMs };
    return usage ? { ...report, usage } : report;
  }

  async upload(): Promise<schemas.InputsAnswer> {
    const { tag } = this.launch;
    const body = await this.packInputs();
    this.sentInputs = body.paths;
    return this.client.json(schemas.inputsAnswer, {
      method: 'PUT',
      path: `inputs${query({ tag })}`,
      body,
      agent: 'files',
      signal: this.transfers.signal,
    });
  }

  /** Adds to our copies what they lack. */
  async fetchLogs(withinMs?: number): Promise<void> {
    const { tag } = this.launch;
    const results = await Promise.allSettled(
      LOGS.map((log) =>
        this.logs[log].update((offset) => {
          const path = `log${query({ tag, stream: `std${log}`, offset })}`;
          return this.client.stream({ method: 'GET', path, agent: 'logs', withinMs });
        }),
      ),
    );
    // A log that cannot be read there must not keep a job from ending.
    for (const result of results)
      if (result.status === 'rejected' && !(result.reason instanceof PartnerRefusal))
        throw result.reason;
  }

  async bring(report: EndReport): Promise<EndReport> {
    const { tag, files } = this.launch;
    await this.fetchLogs();
    if (!files?.outputs.length) return report;
    const { signal } = this.transfers;
    const path = `outputs${query({ tag })}`;
    const archive = this.client.stream({ method: 'GET', path, agent: 'files', signal });
    return this.unpackOutputs(archive, report);
  }
}

import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import {
  ABILITIES,
  type ContactAnswer,
  type ContactRequest,
  type ForwardedJob,
  type InputsAnswer,
  type News,
  type OfferQuestion,
} from '../../api/partner.ts';
import type { JobRequest, LogQuery } from '../../api/schemas.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import type { PartnerOffer } from '../../model/reports.ts';
import { WARNING_SIGNALS } from '../../model/signals.ts';
import { SECOND_MS } from '../../model/units.ts';
import { VARIABLE_NAME } from '../../model/words.ts';
import { declaredOutputs } from '../../sites/files/outputs.ts';
import type { JobService } from '../job-service.ts';
import type { BrokerParts } from '../broker.ts';
import { chunksOf, type Sliced } from '../slices.ts';
import type { Forward, JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { iso } from '../queries/job-views.ts';
import { packOutputs } from './archives.ts';
import { lentPools, seesProbe, type LentPool } from './lent-pools.ts';
import { newsOf } from './news.ts';
import { offerFor } from './offer.ts';
import { reportFor } from './report.ts';
import type { Workspaces } from './workspaces.ts';

/** What another broker can ask of this one. It acts as a member, and sees only its own tags. */
export class PartnerService {
  private readonly store: Store;
  private readonly lent: readonly LentPool[];

  constructor(
    private readonly service: JobService,
    private readonly workspaces: Workspaces,
    private readonly parts: BrokerParts,
  ) {
    this.store = parts.store;
    this.lent = lentPools(parts.access, service.caller);
  }

  async contact(request: ContactRequest): Promise<ContactAnswer> {
    const { lent, parts } = this;
    const shared = request.report && (await seesProbe(request.report.probePath, lent));
    const news = await parts.slicer.run(this.exchange(request));
    if (shared === undefined) return { news };
    this.workspaces.sweep();
    const sites = this.service.sites();
    const state = reportFor(lent, sites, parts);
    return { news, report: { ...state, seesProbe: shared }, abilities: ABILITIES };
  }

  offer(question: OfferQuestion): PartnerOffer | undefined {
    const { access, scheduler, forwardedDirectory, rateSite, clock } = this.parts;
    // Files can be carried to any site, so a job that has some stands for all jobs.
    const jobAccess = access.of({
      ...this.service.caller,
      directory: forwardedDirectory,
      files: { inputs: [], outputs: [], inputBytes: 0 },
      offers: null,
      forwardedAs: 'offer',
    });
    return offerFor(question, jobAccess, scheduler.engine, rateSite, clock.now());
  }

  async receive(tag: string, archive: AsyncIterable<Uint8Array>): Promise<InputsAnswer> {
    this.requireOpenSite();
    return this.workspaces.receive(this.forward(tag), archive, () => this.isNew(tag));
  }

  async start(job: ForwardedJob): Promise<News> {
    const { tag } = job;
    const isWanted = () => this.isNew(tag);
    if (isWanted()) {
      this.requireOpenSite();
      const outputPatterns = ('outputs' in job.place && job.place.outputPatterns) || [];
      const context = { forwardedAs: tag, layout: job.needs.layout, outputPatterns, isWanted };
      // While its inputs are measured, the tag may be taken back or sent again.
      await this.service.submit(this.requestFor(job), context).catch((error: unknown) => {
        if (isWanted()) throw error;
      });
    }
    return this.news(tag);
  }

  async log(tag: string, { stream, offset }: LogQuery): Promise<Readable> {
    const path = await this.service.logFile(this.requireJob(tag).id, stream);
    return path === undefined ? Readable.from([]) : createReadStream(path, { start: offset });
  }

  outputs(tag: string): Promise<Readable> {
    const { state, directory, files } = this.requireJob(tag);
    if (!isFinal(state)) throw new GridlarkError('conflict', 'the job has not ended');
    return packOutputs(directory, files ? declaredOutputs(files) : []);
  }

  private *exchange({ follow, withdraw, stop, forget }: ContactRequest): Sliced<News[]> {
    const tags = [...new Set([...follow, ...withdraw, ...stop])];
    yield* this.recallIf(stop, (tag) => !this.isOver(tag));
    yield* this.recallIf(withdraw, (tag) => this.jobOf(tag)?.state === 'queued');
    yield* this.recallIf([...tags, ...forget], (tag) => !this.jobOf(tag));
    for (const tag of forget) {
      if (this.isOver(tag)) this.workspaces.remove(this.forward(tag));
      yield 1;
    }
    const news = [];
    for (const tag of tags) {
      news.push(this.news(tag));
      yield 1;
    }
    return news;
  }

  /** Cancels the jobs of the tags that pass the test, and bars those that have none from ever having one. */
  private *recallIf(tags: readonly string[], test: (tag: string) => boolean): Sliced {
    const { dispatcher, scheduler, store } = this.parts;
    for (const chunk of chunksOf(tags)) {
      const fresh = [...new Set(chunk.filter(test))].filter(
        (tag) => !store.forwards.isRecalled(this.forward(tag)),
      );
      if (fresh.length > 0)
        dispatcher.step((nowMs) => {
          for (const tag of fresh) store.forwards.recall(this.forward(tag), nowMs);
          for (const job of fresh.flatMap((tag) => this.jobOf(tag) ?? [])) scheduler.cancel(job);
        });
      yield chunk.length;
    }
  }

  private requestFor(job: ForwardedJob): JobRequest {
    const { tag, name, command, needs, limitMs, priority, deadlineInMs = 0, place } = job;
    const { PATH, HOME } = this.parts.environment;
    const pool = this.lent.find((candidate) => candidate.name === job.pool);
    // Declared files are read and written as this broker's account, so the caller never says where.
    const directory =
      'directory' in place ? place.directory : this.workspaces.open(this.forward(tag), place);
    const source = {
      ...this.service.caller,
      directory,
      files: null,
      offers: null,
      forwardedAs: tag,
    };
    // The sender knows only that some site of ours sees a shared directory.
    const reachable =
      pool && ('inputs' in place || this.parts.access.directoryAt(pool.site, source) !== null);
    return {
      ...needs,
      ...('inputs' in place && { inputs: place.inputs, outputs: place.outputs }),
      features: [...needs.features],
      name,
      command: [...command],
      directory,
      environment: { ...(PATH && { PATH }), ...(HOME && { HOME }), ...job.environment },
      env: ownVariables(job),
      signal: signalOf(job),
      graceSeconds: place.graceMs && place.graceMs / SECOND_MS,
      // The sender has stretched the limit for a slow pool, and our engine will do so again.
      limitSeconds: limitMs && (limitMs * Math.min(1, pool?.spec.speed ?? 1)) / SECOND_MS,
      priority,
      umask: job.umask,
      deadline: deadlineInMs > 0 ? iso(this.parts.clock.now() + deadlineInMs) : undefined,
      // The sender has accepted the job, so it runs even if it can no longer be on time.
      bestEffort: true,
      site: reachable ? pool.site.name : undefined,
      requeue: false,
    };
  }

  private news(tag: string): News {
    return newsOf(this.forward(tag), this.store, this.parts.clock.now());
  }

  private isNew(tag: string): boolean {
    return !this.jobOf(tag) && !this.store.forwards.isRecalled(this.forward(tag));
  }

  private isOver(tag: string): boolean {
    const job = this.jobOf(tag);
    return !job || isFinal(job.state);
  }

  private requireOpenSite(): void {
    if (this.lent.length > 0) return;
    const { user } = this.service.caller;
    throw new GridlarkError(
      'forbidden',
      `none of its sites is open to ${user}; its owner can add ${user} to a site's "allow" list`,
    );
  }

  private requireJob(tag: string): JobRecord {
    const job = this.jobOf(tag);
    if (!job) throw badInput('no job of yours has that tag');
    return job;
  }

  private jobOf(tag: string): JobRecord | undefined {
    return this.store.forwardedJob(this.forward(tag));
  }

  private forward(tag: string): Forward {
    return { member: this.service.caller.member, tag };
  }
}

/** As the job's own, the sender's variables reach any of our sites, where our PATH and HOME do not. */
function ownVariables({ environment }: ForwardedJob): JobRequest['env'] {
  const own = Object.entries(environment).filter(
    ([name]) => VARIABLE_NAME.test(name) && !name.startsWith('GRIDLARK_'),
  );
  return own.length > 0 ? Object.fromEntries(own) : undefined;
}

function signalOf({ place: { warning } }: ForwardedJob): JobRequest['signal'] {
  if (!warning) return undefined;
  const name = WARNING_SIGNALS.find((known) => known === warning.signal);
  if (!name) throw badInput(`it cannot warn a job with the signal ${warning.signal}`);
  return { name, secondsBefore: Math.max(1, warning.beforeMs) / SECOND_MS };
}

import { OWN_USER, type ListedJob, type QueueReport } from '../../model/reports.ts';
import { MINUTE_MS } from '../../model/units.ts';
import type { QueueEvent } from './events.ts';
import { IMMEDIATE_START_MS } from './bins.ts';
import type { WaitForecast } from './forecast.ts';
import { NEVER_MS, requestOf, type Request } from './job-group.ts';
import { WaitLearner } from './learner.ts';
import { Listings } from './listing.ts';
import type { SavedResource } from './saved.ts';
import { SeenQueue } from './seen-queue.ts';
import { Situations, type Added } from './situation.ts';

/** A size of job is familiar once so many of about that size have started. */
const FAMILIAR_FROM = 5;
/** Learning takes time, so one report gives at most so many examples, and teaches at most so many lessons. */
const MOST_A_REPORT = { examples: 100, lessons: 1000 };
/** After a longer gap between reports, it is unknown what a job that was submitted in it found. */
const LONGEST_GAP_MS = 15 * MINUTE_MS;
const RECENT_WAITS = 50;

type Size = Pick<Request, 'cpus' | 'limitMs'>;

/**
 * Learns how long jobs wait for one resource of a pool, which is called CPUs here. It is told either each event as
 * it happens, or one report after another.
 */
export class ResourceWaits {
  /** Grows when there is something new to save. */
  revision = 0;
  /** Latest first. */
  recentWaitsMs: readonly number[] = [];
  private readonly queue: SeenQueue;
  private readonly situations: Situations;
  private readonly listings: Listings;
  private readonly learner = new WaitLearner();
  private addedToLimitMs = 0;
  private seenMs = NEVER_MS;
  private hasReport = false;

  /** @param cpus the pool's size. It grows if more are seen in use. */
  constructor(cpus = 0, saved?: SavedResource) {
    this.queue = new SeenQueue(cpus, saved);
    this.situations = new Situations(this.queue);
    this.listings = new Listings(this.queue);
    if (!saved) return;
    this.seenMs = saved.seenMs;
    this.learner.restore(saved.learner);
  }

  get idleCpus(): number {
    return this.queue.idleCpus;
  }

  get jobsLearnt(): number {
    return this.learner.waitsLearnt;
  }

  /** The idle CPUs that no waiting job wants. */
  get spareCpus(): number {
    const { idleCpus, competing } = this.situations.of(this.ownRequest(), this.seenMs);
    return Math.max(0, idleCpus - competing.cpus);
  }

  /** The CPUs that our account's listed jobs hold or wait for. */
  get ownCpus(): number {
    const { user } = this.queue.groupsOf(this.ownRequest());
    return user.pendingCpus + user.runningCpus;
  }

  /** Whether jobs with about as many CPUs and as long a limit have been seen to start. */
  isFamiliar(size: Size): boolean {
    return this.queue.groupsOf(this.ownRequest(size)).shape.past.starts >= FAMILIAR_FROM;
  }

  forecast(size: Size, nowMs: number, added?: Added): WaitForecast {
    return this.learner.forecast(
      this.situations.of(this.ownRequest(size), nowMs, added),
      added?.inMs ?? 0,
    );
  }

  hideOthers(): void {
    this.queue.hidesOthers = true;
  }

  onSubmit(job: ListedJob, nowMs = job.submitMs): WaitForecast {
    const request = requestOf(job);
    // A job that is listed twice takes the place of its first listing.
    this.onEnd(job.id, nowMs);
    this.queue.noteCpusInUse();
    const forecast = this.learner.onSubmit(job.id, this.situations.of(request, nowMs));
    this.queue.onSubmit(job.id, request, nowMs);
    this.revision++;
    return forecast;
  }

  onStart(id: string, nowMs: number): void {
    const job = this.queue.job(id);
    if (!job || job.startMs !== undefined) return;
    this.stopFollowing(id, nowMs, true);
    this.queue.onStart(job, nowMs);
    this.recentWaitsMs = [nowMs - job.submitMs, ...this.recentWaitsMs.slice(0, RECENT_WAITS - 1)];
  }

  onEnd(id: string, nowMs: number): void {
    const job = this.queue.job(id);
    this.stopFollowing(id, nowMs, false);
    if (job) this.queue.onEnd(id, job, nowMs);
  }

  /** @param cpus the pool's size, if it was not known before. */
  onReport(report: QueueReport, nowMs: number, cpus = 0): void {
    const { queue, seenMs } = this;
    queue.cpus = Math.max(queue.cpus, cpus);
    const { goneIds, events, releasedIds } = this.listings.changesIn(report.jobs, seenMs);
    for (const id of goneIds) this.onEnd(id, seenMs);
    const isWatched = this.hasReport && nowMs - seenMs <= LONGEST_GAP_MS;
    const isFresh = ({ type, atMs, job }: QueueEvent) =>
      type === 'submit' && atMs >= seenMs - MINUTE_MS && !releasedIds.has(job.id);
    const examples = new Set(
      isWatched ? evenSample(events.filter(isFresh), MOST_A_REPORT.examples) : [],
    );
    for (const event of events) {
      const { type, atMs, job } = event;
      if (type === 'start') this.onStart(job.id, atMs);
      else if (type === 'end') this.onEnd(job.id, atMs);
      else if (examples.has(event)) this.onSubmit(job, atMs);
      else if (!queue.job(job.id)) queue.onSubmit(job.id, requestOf(job), atMs);
    }
    // These waited before a restart, and it is unknown until when.
    if (!this.hasReport)
      for (const id of [...this.learner.openIds]) if (!queue.job(id)) this.onEnd(id, seenMs);
    this.takeState(report);
    this.seenMs = nowMs;
    this.hasReport = true;
    if (this.learner.catchUp(nowMs, MOST_A_REPORT.lessons)) this.revision++;
  }

  save(withExamples: boolean): SavedResource {
    const { seenMs, queue, learner } = this;
    return { seenMs, groups: queue.save(), learner: learner.save(withExamples) };
  }

  private takeState({
    idleCpus,
    hidesOthers = false,
    addedToLimitMs = 0,
    waitsMs = [],
  }: QueueReport): void {
    const { queue } = this;
    const listedCpus = idleCpus + queue.all.runningCpus;
    queue.cpus = Math.max(queue.cpus, listedCpus);
    queue.unlistedCpus = queue.cpus - listedCpus;
    queue.hidesOthers = hidesOthers;
    const longMs = waitsMs.filter((ms) => ms > IMMEDIATE_START_MS).sort((a, b) => a - b);
    queue.othersWaitMs = longMs[longMs.length >> 1] ?? 0;
    this.addedToLimitMs = addedToLimitMs;
  }

  private stopFollowing(id: string, nowMs: number, started: boolean): void {
    this.seenMs = Math.max(this.seenMs, nowMs);
    if (this.learner.onLeave(id, nowMs, started)) this.revision++;
  }

  private ownRequest({ cpus, limitMs }: Size = { cpus: 1, limitMs: Infinity }): Request {
    return requestOf({ user: OWN_USER, cpus, limitMs: limitMs + this.addedToLimitMs });
  }
}

function evenSample<Item>(items: readonly Item[], most: number): Item[] {
  const stride = Math.ceil(items.length / most);
  return items.filter((_, index) => index % stride === 0);
}

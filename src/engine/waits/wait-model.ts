import { OWN_USER, type ListedJob, type QueueReport } from '../../model/reports.ts';
import { MINUTE_MS } from '../../model/units.ts';
import { SortedList } from '../containers/sorted-list.ts';
import { Correction, LEVELS } from './correction.ts';
import { eventsOf, inOrder } from './events.ts';
import { featuresOf } from './features.ts';
import { firstGuess, IMMEDIATE_START_MS } from './first-guess.ts';
import { HazardForecast, type WaitForecast } from './forecast.ts';
import { requestOf } from './job-group.ts';
import { HazardLearner, type Example } from './learner.ts';
import { OfferRecord, type SavedOffers } from './offer-record.ts';
import { SeenQueue } from './seen-queue.ts';
import { situationOf, type Added } from './situation.ts';

/** With fewer waits than this, forecasts are mostly the first guess. */
const GUESSING_BELOW = 200;
/** The most jobs of one report that become examples, since each takes time to learn from. */
const MOST_EXAMPLES_A_REPORT = 200;
/** After a longer gap between reports, what the queue was like at a submission in it is unknown. */
const LONGEST_GAP_MS = 5 * MINUTE_MS;
const RECENT_WAITS = 50;

export type SavedWaits = {
  jobsLearnt: number;
  learner: ReturnType<HazardLearner['save']>;
  shifts: number[];
  offers: SavedOffers;
};

/** A stated bound that has yet to be checked. */
interface Check {
  readonly atMs: number;
  readonly turn: number;
  readonly level: number;
  readonly example: Example;
}

/** Learns how long jobs wait in one pool whose queue is not ours. */
export class WaitModel {
  jobsLearnt = 0;
  /** Grows when there is something new to save. */
  revision = 0;
  readonly offers = new OfferRecord(() => this.revision++);
  recentWaitsMs: readonly number[] = [];
  private readonly queue: SeenQueue;
  private readonly learner = new HazardLearner();
  private correction = new Correction();
  private readonly open = new Map<string, Example>();
  private readonly checks = new SortedList<Check>((a, b) => a.atMs - b.atMs || a.turn - b.turn);
  private turns = 0;
  private addedToLimitMs = 0;
  private reportedMs = -Infinity;
  /** The jobs of the last report that are not followed: they are held, or have ended. */
  private passedOver = new Map<string, 'held' | 'ended'>();

  constructor(cpus = 0, saved?: SavedWaits) {
    this.queue = new SeenQueue(cpus);
    if (!saved) return;
    this.jobsLearnt = saved.jobsLearnt;
    this.learner.restore(saved.learner);
    this.correction = new Correction(saved.shifts);
    this.offers.restore(saved.offers);
  }

  get isGuessing(): boolean {
    return this.jobsLearnt < GUESSING_BELOW;
  }

  get spareCpus(): number {
    const request = requestOf({ user: OWN_USER, cpus: 1, limitMs: undefined });
    const { idleCpus, competing } = situationOf(this.queue, request, this.reportedMs);
    return Math.max(0, idleCpus - competing.cpus);
  }

  /** The CPUs that our account's listed jobs hold or wait for. */
  get ownCpus(): number {
    const { user } = this.queue.groupsOf(
      requestOf({ user: OWN_USER, cpus: 1, limitMs: undefined }),
    );
    return user.pendingCpus + user.runningCpus;
  }

  /** The wait of a job of ours, if it were submitted now. Changes nothing. */
  forecast(job: { cpus: number; limitMs: number }, nowMs: number, added?: Added): WaitForecast {
    const limitMs = job.limitMs + this.addedToLimitMs;
    const request = requestOf({ user: OWN_USER, cpus: job.cpus, limitMs });
    const situation = situationOf(this.queue, request, nowMs, added);
    const hazards = this.learner.hazardsOf(featuresOf(situation), firstGuess(situation));
    return new HazardForecast(hazards, this.correction);
  }

  onSubmit(job: ListedJob): WaitForecast {
    const { submitMs } = job;
    this.checkBounds(submitMs);
    this.learner.train(submitMs);
    const request = requestOf(job);
    const situation = situationOf(this.queue, request, submitMs);
    const [features, guess] = [featuresOf(situation), firstGuess(situation)];
    const forecast = new HazardForecast(this.learner.hazardsOf(features, guess), this.correction);
    const weight = (1 + situation.series.jobs) ** -0.5;
    const example = { features, guess, submitMs, waitedMs: Infinity, started: false, weight };
    this.learner.add(example);
    this.open.set(job.id, example);
    for (const [level, chance] of LEVELS.entries())
      this.checks.add({
        atMs: submitMs + forecast.boundMs(chance),
        turn: this.turns++,
        level,
        example,
      });
    this.queue.onSubmit(job.id, request, submitMs);
    this.revision++;
    return forecast;
  }

  onStart(id: string, nowMs: number): void {
    const job = this.queue.job(id);
    if (!job || job.startMs !== undefined) return;
    this.close(id, nowMs, true);
    this.queue.onStart(job, nowMs);
    this.recentWaitsMs = [nowMs - job.submitMs, ...this.recentWaitsMs.slice(0, RECENT_WAITS - 1)];
  }

  onEnd(id: string, nowMs: number): void {
    const job = this.queue.job(id);
    if (!job) return;
    this.close(id, nowMs, false);
    this.queue.onEnd(id, job, nowMs);
  }

  onReport(
    { idleCpus, jobs, hidesOthers = false, addedToLimitMs = 0, waitsMs = [] }: QueueReport,
    nowMs: number,
  ): void {
    const { queue } = this;
    const listed = new Set(jobs.filter((job) => !job.isHeld).map(({ id }) => id));
    for (const id of [...queue.ids()]) if (!listed.has(id)) this.onEnd(id, this.reportedMs);
    const news = jobs.filter((job) => !job.isHeld && this.passedOver.get(job.id) !== 'ended');
    let examples = nowMs - this.reportedMs > LONGEST_GAP_MS ? 0 : MOST_EXAMPLES_A_REPORT;
    for (const { type, atMs, job } of inOrder(news.flatMap(eventsOf))) {
      if (type === 'start') this.onStart(job.id, atMs);
      else if (type === 'end') this.onEnd(job.id, atMs);
      else if (queue.job(job.id)) continue;
      else if (atMs > this.reportedMs - 2000 && examples-- > 0) this.onSubmit(job);
      else queue.onSubmit(job.id, requestOf(job), atMs);
    }
    this.passedOver = new Map(
      jobs.filter((job) => job.endMs !== undefined).map(({ id }) => [id, 'ended']),
    );
    queue.cpus = Math.max(queue.cpus, idleCpus + queue.all.runningCpus);
    queue.unlistedCpus = queue.cpus - idleCpus - queue.all.runningCpus;
    queue.hidesOthers = hidesOthers;
    const longMs = waitsMs.filter((ms) => ms > IMMEDIATE_START_MS).sort((a, b) => a - b);
    queue.othersWaitMs = longMs[longMs.length >> 1] ?? 0;
    this.addedToLimitMs = addedToLimitMs;
    this.reportedMs = nowMs;
  }

  save(): SavedWaits {
    return this.saveForForecasts();
  }

  saveForForecasts(): SavedWaits {
    const { jobsLearnt, learner, correction, offers } = this;
    return {
      jobsLearnt,
      learner: learner.save(),
      shifts: [...correction.shifts],
      offers: offers.save(),
    };
  }

  private close(id: string, nowMs: number, started: boolean): void {
    const example = this.open.get(id);
    if (!example) return;
    this.open.delete(id);
    example.waitedMs = Math.max(0, nowMs - example.submitMs);
    example.started = started;
    this.jobsLearnt += Number(started);
    this.revision++;
  }

  private checkBounds(nowMs: number): void {
    for (let check = this.checks.first; check && check.atMs < nowMs; check = this.checks.first) {
      this.checks.delete(check);
      const { submitMs, waitedMs, started } = check.example;
      const held = submitMs + waitedMs <= check.atMs;
      if (started || !held) this.correction = this.correction.after(check.level, held);
    }
  }
}

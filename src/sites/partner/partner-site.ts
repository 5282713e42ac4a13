import * as schemas from '../../api/partner.ts';
import { GridlarkError } from '../../model/errors.ts';
import { PARTNER_TRIP_MS, type PartnerOffer } from '../../model/reports.ts';
import { SECOND_MS } from '../../model/units.ts';
import { ignoreFailure } from '../files/staging.ts';
import { withSleepDetection } from '../polling/awake-timer.ts';
import type { Due } from '../polling/poll-timer.ts';
import { PollingSite } from '../polling/polling-site.ts';
import type { EndReport, Launch, OfferRequest } from '../site.ts';
import { whyTooOld } from './abilities.ts';
import { PartnerAttempt } from './attempt.ts';
import {
  TimeoutError,
  PartnerClient,
  partnerRemark,
  PartnerRefusal,
  PartnerError,
} from './client.ts';
import { Listing } from './listing.ts';
import { siteReport } from './report.ts';

/** These are short, because a user is waiting. */
const OFFER_TIMEOUT_MS = SECOND_MS;
const LOGS_TIMEOUT_MS = 5 * SECOND_MS;
/** A limit, so that polls go on while a large array is sent. */
const MAX_STARTS_PER_CYCLE = 20;

/** Another Gridlark broker, which runs our jobs as those of one of its members. */
export class PartnerSite extends PollingSite<PartnerAttempt> {
  private readonly client = new PartnerClient(this.spec.reach ?? {});
  private readonly listing = new Listing();
  /** The next cycle must poll, whether or not a poll is due. */
  private pollNow = false;
  /** An offer was late. None is asked for until a poll has shown that the partner answers. */
  private offersSuspended = false;
  /** As it said with its last report. */
  private abilities: readonly string[] = [];

  override recover(launch: Launch, recordedMs: number): void {
    super.recover(launch, recordedMs);
    this.requestPoll();
  }

  /** The removal goes with the next poll. */
  override forget(tag: string): Promise<void> {
    this.timer.hurry();
    return this.removals.add(tag);
  }

  withdraw(tag: string): void {
    this.takeBack(tag);
  }

  async fetchLogs(tag: string): Promise<void> {
    const attempt = this.attempts.get(tag);
    if (attempt?.accepted && attempt.phase === 'sent' && this.connected)
      await attempt.fetchLogs(LOGS_TIMEOUT_MS).catch(() => undefined);
  }

  async offer(request: OfferRequest): Promise<PartnerOffer | undefined> {
    if (this.offersSuspended) return undefined;
    // The partner's promise must still hold when the job has got there, and leave time for the news to come back.
    const deadlineInMs =
      request.deadlineInMs === undefined ? undefined : request.deadlineInMs - 2 * PARTNER_TRIP_MS;
    const question = { ...request, deadlineInMs };
    try {
      return (await this.client.post('offers', question, schemas.offerAnswer, OFFER_TIMEOUT_MS))
        .offer;
    } catch (error) {
      if (error instanceof TimeoutError) {
        this.offersSuspended = true;
        this.requestPoll();
      } else if (error instanceof PartnerError) this.reportTrouble(error);
      return undefined;
    }
  }

  override close(): void {
    super.close();
    this.client.close();
  }

  protected createAttempt(launch: Launch, recordedMs?: number): PartnerAttempt {
    return new PartnerAttempt(launch, this.client, recordedMs);
  }

  protected takeBack(tag: string): void {
    const attempt = this.attempts.get(tag);
    if (!attempt || attempt.phase === 'ending' || attempt.action === 'stop') return;
    attempt.action = attempt.stopping ? 'stop' : 'withdraw';
    if (attempt.phase === 'sending' || attempt.phase === 'sent') {
      attempt.phase = 'sent';
      this.requestPoll();
    } else {
      // Nothing that could run it has been sent, so the partner need not be asked.
      attempt.transfers.abort();
      this.end(attempt, attempt.endIfUnstarted);
    }
  }

  private requestPoll(): void {
    this.pollNow = true;
    this.timer.wake();
  }

  /** Handles a refusal. The attempt is also taken back, because an earlier copy of its request may still arrive. */
  private refuse(attempt: PartnerAttempt, error: unknown): void {
    if (!(error instanceof GridlarkError)) throw error;
    const scope = error instanceof PartnerRefusal ? error.scope : undefined;
    const how = !scope ? 'failed' : scope === 'job' ? 'refused' : 'site-fault';
    if (attempt.action === 'follow') attempt.endIfUnstarted = { how, detail: error.message };
    // A partner with no room could not record that either, and there is no earlier copy.
    if (scope === 'room' && attempt.sends === 1 && attempt.phase === 'sending')
      attempt.phase = 'uploaded';
    this.takeBack(attempt.launch.tag);
  }

  protected needsPoll(due: Due): boolean {
    const idle = this.connected && this.attempts.size + this.removals.keys.length === 0;
    return this.pollNow || due === 'report' || (due === 'poll' && !idle);
  }

  protected async sendWaiting(due: Due): Promise<void> {
    for (const attempt of this.inPhase('new', 'uploaded')) {
      const detail = whyTooOld(attempt.launch, this.abilities);
      if (detail === undefined) continue;
      attempt.endIfUnstarted = { how: 'refused', detail };
      this.takeBack(attempt.launch.tag);
    }
    for (const attempt of this.inPhase('new'))
      if (due === 'report' || !attempt.deferred) void this.upload(attempt);
    const unsent = this.inPhase('uploaded', 'sending');
    for (const attempt of unsent.slice(0, MAX_STARTS_PER_CYCLE)) await this.send(attempt);
    if (unsent.length > MAX_STARTS_PER_CYCLE) this.timer.wake();
  }

  protected async poll(full: boolean, slept: () => boolean): Promise<boolean> {
    this.pollNow = false;
    const sent = this.inPhase('sent');
    const request: schemas.ContactRequest = {
      follow: [],
      withdraw: [],
      stop: [],
      forget: this.removals.keys,
      report: full ? { probePath: this.options.probePath } : undefined,
    };
    for (const { action, launch } of sent) request[action].push(launch.tag);
    const answer = await this.client.post('contacts', request, schemas.contactAnswer);
    const { news, report, abilities = [] } = answer;
    if (this.closed) return true;
    if (slept()) return false;
    this.offersSuspended = false;
    const byTag = new Map(news.map((each) => [each.tag, each]));
    if ((full && !report) || sent.some(({ launch }) => !byTag.has(launch.tag)))
      throw new PartnerError("the partner's answer leaves out what it was asked");
    for (const tag of request.forget) this.removals.done(tag);
    for (const attempt of sent) this.onNews(attempt, byTag.get(attempt.launch.tag)!);
    // A job that is being stopped ends within its grace.
    if (request.stop.length > 0) this.timer.hurry();
    if (report) {
      this.abilities = abilities;
      this.listener.onReport(this.spec.name, {
        ...siteReport(report, this.spec.pools, this.listing.take()),
        identity: new URL(this.spec.reach!.url!).origin,
      });
    }
    this.connected ||= full;
    return true;
  }

  private async upload(attempt: PartnerAttempt): Promise<void> {
    attempt.phase = 'uploading';
    const answer = await attempt.upload().catch((error: unknown) => {
      if (attempt.phase !== 'uploading') return;
      if (error instanceof GridlarkError) return this.refuse(attempt, error);
      attempt.phase = 'new';
      this.reportTrouble(error);
    });
    if (!answer || attempt.action !== 'follow' || this.closed) return;
    attempt.deferred = answer.wait !== undefined;
    attempt.phase = attempt.deferred ? 'new' : 'uploaded';
    this.notePending(attempt, answer.wait && partnerRemark(answer.wait));
    this.timer.wake();
  }

  private async send(attempt: PartnerAttempt): Promise<void> {
    if (attempt.action !== 'follow' || this.closed) return;
    attempt.phase = 'sending';
    if (attempt.sends++ === 0) attempt.sentMs = Date.now();
    try {
      await withSleepDetection(async (slept) => {
        const news = await this.client.post('jobs', attempt.job, schemas.news);
        attempt.phase = 'sent';
        attempt.accepted ||= news.hasJob;
        if (!slept()) this.onNews(attempt, news);
      });
      this.timer.hurry();
    } catch (error) {
      this.refuse(attempt, error);
    }
  }

  private onNews(attempt: PartnerAttempt, news: schemas.News): void {
    if (this.closed) return;
    const { hasJob, pending, fault, startedAgoMs, end } = news;
    attempt.accepted ||= hasJob;
    this.notePending(attempt, pending && partnerRemark(pending));
    // The partner would hold the job until its site is repaired. Ours may have room for it elsewhere.
    if (fault !== undefined && attempt.action === 'follow') {
      const detail = `the partner could not start it: ${partnerRemark(fault)}`;
      attempt.endIfUnstarted = { how: 'site-fault', detail };
      this.takeBack(attempt.launch.tag);
    }
    if (startedAgoMs !== undefined && attempt.startedMs === undefined) {
      this.listener.onBegin(attempt.launch.tag, attempt.begin(startedAgoMs));
      this.timer.hurry();
    }
    const report = end && attempt.endBy(news, end);
    if (attempt.accepted) this.listing.onNews(attempt, report);
    if (report) this.end(attempt, report);
    // Recovery does not wait for outputs, which may be large.
    if (!end || (hasJob && attempt.launch.files?.outputs.length)) this.recoveries.done(attempt);
  }

  private end(attempt: PartnerAttempt, report: EndReport): void {
    this.endAfter(attempt, async () => {
      if (!attempt.accepted || report.how === 'unstarted') return report;
      if (report.how !== 'lost' && report.startedMs === undefined) {
        await attempt.fetchLogs().catch(ignoreFailure);
        return report;
      }
      if (report.how === 'lost') {
        await this.salvage(attempt, () => attempt.bring(report));
        return report;
      }
      const { site, files } = attempt.launch;
      const place = `at ${site}, in ${attempt.directory ?? `${files ? 'forwarded' : 'logs'}/ in its broker's home`}`;
      const keep = () => Promise.resolve(`${place}, for 30 days`);
      return this.deliver(attempt, { report, bring: () => attempt.bring(report), place, keep });
    });
  }

  protected override reportTrouble(error: unknown): void {
    // One slow answer should not cost a whole period.
    if (this.connected) this.timer.hurry();
    super.reportTrouble(error);
  }
}

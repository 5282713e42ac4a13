import * as schemas from '../../api/partner.ts';
import { GridlarkError, messageOf } from '../../model/errors.ts';
import type { SiteSpec } from '../../model/grid.ts';
import type { PartnerOffer } from '../../model/reports.ts';
import { SECOND_MS } from '../../model/units.ts';
import { watchingForSleep } from '../awake-timer.ts';
import { CatchUp } from '../catch-up.ts';
import { Removals } from '../removals.ts';
import { Cadence } from '../remote/cadence.ts';
import type {
  EndReport,
  Launch,
  OfferRequest,
  RemoteOptions,
  Site,
  SiteListener,
} from '../site.ts';
import { Forwarded } from './forwarded.ts';
import { Late, Link, printable, Refusal, Trouble } from './link.ts';
import { siteReport } from './report.ts';

/** For whatever a user is waiting on. */
const PROMPT_MS = SECOND_MS;
const LOGS_MS = 5 * SECOND_MS;
/** So that news and reports keep coming while a large array is sent. */
const STARTS_A_ROUND = 20;

/** Another Gridlark broker, which runs our jobs as those of one of its members. */
export class PartnerSite implements Site {
  private readonly link: Link;
  private readonly cadence: Cadence;
  private readonly attempts = new Map<string, Forwarded>();
  private readonly removals = new Removals();
  private readonly catchUp = new CatchUp<Forwarded>();
  /** Until a report has come, and after any failure, nothing is sent but contacts. */
  private inTouch = false;
  /** Whether there is a wish that the partner has yet to hear. */
  private urgent = false;
  /** An offer was late. None is asked for until a contact has shown that the partner answers. */
  private doubted = false;
  private closed = false;

  constructor(
    private readonly spec: SiteSpec,
    private readonly options: RemoteOptions,
    private readonly listener: SiteListener,
  ) {
    this.link = new Link(spec.reach ?? {});
    this.cadence = new Cadence(options.reportEveryMs, (due) =>
      this.round(due).catch((error: unknown) => this.trouble(error)),
    );
  }

  start(launch: Launch): void {
    this.add(launch, undefined);
  }

  recover(launch: Launch, recordedMs: number): void {
    const attempt = this.add(launch, recordedMs);
    if (!attempt) return;
    this.catchUp.add(attempt);
    this.urgent = true;
  }

  caughtUp(): Promise<void> {
    return this.catchUp.done();
  }

  forget(tag: string): Promise<void> {
    this.cadence.hurry();
    return this.removals.add(tag);
  }

  stop(tag: string): void {
    this.attempts.get(tag)?.stop.abort();
    this.takeBack(this.attempts.get(tag), 'stop');
  }

  abandon(tag: string): void {
    this.attempts.get(tag)?.transfers.abort();
    this.stop(tag);
  }

  withdraw(tag: string): void {
    this.takeBack(this.attempts.get(tag), 'withdraw');
  }

  async fetchLogs(tag: string): Promise<void> {
    const attempt = this.attempts.get(tag);
    if (attempt?.accepted && attempt.phase === 'sent' && this.inTouch)
      await attempt.fetchLogs(LOGS_MS).catch(() => undefined);
  }

  async offer(request: OfferRequest): Promise<PartnerOffer | undefined> {
    if (this.doubted) return undefined;
    try {
      return (await this.link.post('offers', request, schemas.offerAnswer, PROMPT_MS)).offer;
    } catch (error) {
      if (error instanceof Late) {
        this.doubted = this.urgent = true;
        this.cadence.wake();
      } else if (error instanceof Trouble) this.trouble(error);
      return undefined;
    }
  }

  close(): void {
    if (this.closed) return;
    this.closed = true;
    for (const { stop } of this.attempts.values()) stop.abort();
    this.attempts.clear();
    this.cadence.close();
    this.catchUp.giveUp();
    this.link.close();
  }

  private add(launch: Launch, recordedMs: number | undefined): Forwarded | undefined {
    if (this.closed || this.attempts.has(launch.tag)) return undefined;
    const attempt = new Forwarded(launch, this.link, recordedMs);
    this.attempts.set(launch.tag, attempt);
    this.cadence.wake();
    return attempt;
  }

  private takeBack(attempt: Forwarded | undefined, wish: 'withdraw' | 'stop'): void {
    if (!attempt || attempt.phase === 'ending' || attempt.wish === 'stop') return;
    attempt.wish = wish;
    if (attempt.phase === 'sending' || attempt.phase === 'sent') {
      attempt.phase = 'sent';
      this.urgent = true;
      this.cadence.wake();
    } else {
      // Nothing that could run it has left, so the partner need not be asked.
      attempt.transfers.abort();
      this.end(attempt, attempt.verdict);
    }
  }

  /** An earlier copy of a refused request may still arrive, so the attempt is taken back as well. */
  private refuse(attempt: Forwarded, error: unknown): void {
    if (!(error instanceof GridlarkError)) throw error;
    const over = error instanceof Refusal ? error.over : undefined;
    const how = !over ? 'failed' : over === 'job' ? 'refused' : 'site-fault';
    if (attempt.wish === 'follow') attempt.verdict = { how, detail: error.message };
    // A partner with no room could not record that either, and there is no earlier copy.
    if (over === 'room' && attempt.sends === 1 && attempt.phase === 'sending')
      attempt.phase = 'ready';
    this.takeBack(attempt, 'withdraw');
  }

  private inPhase(...phases: Forwarded['phase'][]): Forwarded[] {
    return [...this.attempts.values()].filter(({ phase }) => phases.includes(phase));
  }

  private async round(due: 'nothing' | 'look' | 'report'): Promise<void> {
    const full = due === 'report' || !this.inTouch;
    const worthALook =
      due === 'look' && (full || this.attempts.size + this.removals.tags.length > 0);
    if (due === 'report' || worthALook || this.urgent)
      await watchingForSleep((slept) => this.contact(full, slept));
    if (!this.inTouch) return;
    for (const attempt of this.inPhase('new'))
      if (due === 'report' || !attempt.deferred) void this.upload(attempt);
    const unsent = this.inPhase('ready', 'sending');
    for (const attempt of unsent.slice(0, STARTS_A_ROUND)) await this.send(attempt);
    if (unsent.length > STARTS_A_ROUND) this.cadence.wake();
  }

  private async contact(full: boolean, slept: () => boolean): Promise<void> {
    this.urgent = false;
    const sent = this.inPhase('sent');
    const request: schemas.ContactRequest = {
      follow: [],
      withdraw: [],
      stop: [],
      forget: this.removals.tags,
      report: full ? { probePath: this.options.probePath } : undefined,
    };
    for (const { wish, launch } of sent) request[wish].push(launch.tag);
    const { news, report } = await this.link.post('contacts', request, schemas.contactAnswer);
    if (this.closed) return;
    // The answer's times count from a moment that we cannot place.
    if (slept()) return watchingForSleep((again) => this.contact(full, again));
    this.doubted = false;
    const byTag = new Map(news.map((each) => [each.tag, each]));
    if ((full && !report) || sent.some(({ launch }) => !byTag.has(launch.tag)))
      throw new Trouble("the partner's answer leaves out what it was asked");
    this.removals.done(request.forget);
    for (const attempt of sent) this.hear(attempt, byTag.get(attempt.launch.tag)!);
    // A job that is being stopped ends within its grace.
    if (request.stop.length > 0) this.cadence.hurry();
    if (report) this.listener.onReport(this.spec.name, siteReport(report, this.spec.pools));
    this.inTouch ||= full;
  }

  private async upload(attempt: Forwarded): Promise<void> {
    attempt.phase = 'uploading';
    const answer = await attempt.upload().catch((error: unknown) => {
      if (attempt.phase !== 'uploading') return;
      if (error instanceof GridlarkError) return this.refuse(attempt, error);
      attempt.phase = 'new';
      this.trouble(error);
    });
    if (!answer || attempt.wish !== 'follow' || this.closed) return;
    attempt.deferred = answer.wait !== undefined;
    attempt.phase = attempt.deferred ? 'new' : 'ready';
    this.notePending(attempt, answer.wait);
    this.cadence.wake();
  }

  private async send(attempt: Forwarded): Promise<void> {
    if (attempt.wish !== 'follow' || this.closed) return;
    attempt.phase = 'sending';
    attempt.sends++;
    try {
      await watchingForSleep(async (slept) => {
        const news = await this.link.post('jobs', attempt.job, schemas.news);
        attempt.phase = 'sent';
        attempt.accepted ||= news.hasJob;
        if (!slept()) this.hear(attempt, news);
      });
      this.cadence.hurry();
    } catch (error) {
      this.refuse(attempt, error);
    }
  }

  private hear(attempt: Forwarded, news: schemas.News): void {
    if (this.closed) return;
    const { hasJob, pending, fault, startedAgoMs, end } = news;
    attempt.accepted ||= hasJob;
    this.notePending(attempt, pending);
    // The partner would hold the job until its site is repaired. Ours may have room for it elsewhere.
    if (fault !== undefined && attempt.wish === 'follow') {
      const detail = `the partner could not start it: ${printable(fault)}`;
      attempt.verdict = { how: 'site-fault', detail };
      this.takeBack(attempt, 'withdraw');
    }
    if (startedAgoMs !== undefined && attempt.startedMs === undefined) {
      this.listener.onBegin(attempt.launch.tag, attempt.begin(startedAgoMs));
      this.cadence.hurry();
    }
    if (end) this.end(attempt, attempt.endBy(news, end));
    // Outputs may be large, so bringing them back counts as going on.
    if (!end || (hasJob && attempt.launch.files?.outputs.length)) this.catchUp.answered(attempt);
  }

  private notePending(attempt: Forwarded, reason: string | undefined): void {
    if (reason === undefined || reason === attempt.pending) return;
    attempt.pending = reason;
    this.listener.onPending(attempt.launch.tag, printable(reason));
  }

  /** Reports the end once the logs and outputs are here. If the partner fails, a later contact calls this again. */
  private end(attempt: Forwarded, ending: EndReport): void {
    const { tag } = attempt.launch;
    attempt.phase = 'ending';
    const onWait = (reason: string) => {
      if (!this.closed) this.listener.onUndelivered(tag, ending, reason);
      this.catchUp.answered(attempt);
    };
    attempt.collect(ending, onWait).then(
      (report) => {
        if (this.attempts.delete(tag)) this.listener.onEnd(tag, report);
        this.catchUp.answered(attempt);
      },
      (error: unknown) => {
        attempt.phase = 'sent';
        this.trouble(error);
      },
    );
  }

  private trouble(error: unknown): void {
    if (this.closed) return;
    // One slow answer should not cost a whole period.
    if (this.inTouch) this.cadence.hurry();
    this.inTouch = false;
    this.catchUp.giveUp();
    this.listener.onTrouble(this.spec.name, messageOf(error));
  }
}

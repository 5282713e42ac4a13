import { randomUUID } from 'node:crypto';
import type { News, NoticeTopic } from '../../model/notices.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { BrokerOptions, Notifying } from '../broker-options.ts';
import type { Dispatcher } from '../dispatch/dispatcher.ts';
import type { WorstRisk } from '../queries/worst-risks.ts';
import { JOBS_A_SLICE } from '../slices.ts';
import { keyOf, type Group } from '../store/notice-store.ts';
import { newsOfEnd, newsOfRisk } from './news.ts';
import { KEEP_MS, Outbox } from './outbox.ts';

const STORE_RETRY_MS = 2 * SECOND_MS;

type Parts = Pick<BrokerOptions, 'store' | 'clock' | 'log' | 'onFault'>;

/**
 * Makes notices, and has them sent. The notice of an end is stored by the transaction that ends the
 * last job, so no crash can separate the two.
 */
export class Notifier {
  private readonly outboxes: Outbox[];
  /** For each batch under way, a submission that was last seen unfinished. It spares a search at every step. */
  private readonly lastUnfinished = new Map<string, number>();
  /** A restarted broker finds these again, so they need not outlast it. */
  private readonly risks: WorstRisk[] = [];
  private cancelRisks: (() => void) | undefined;
  private isStarted = false;
  private hasNew = false;

  constructor(
    private readonly notifying: Notifying,
    dispatcher: Dispatcher,
    private readonly parts: Parts,
  ) {
    this.outboxes = notifying.receivers.map((each) => new Outbox(each, notifying.send, parts));
    parts.store.notices.noteEnds();
    dispatcher.beforeCommit(() => this.announceEnds());
    dispatcher.onCommit(() => this.sendNew());
  }

  /** Begins to send, and first what an earlier broker left. */
  start(): void {
    const { store, clock, onFault } = this.parts;
    const keys = this.notifying.receivers.map(({ key }) => key);
    try {
      store.notices.removeOrphans(keys, clock.now() - KEEP_MS);
      store.notices.makeAllDue();
    } catch (error) {
      onFault(error);
    }
    this.isStarted = this.hasNew = true;
    this.sendNew();
  }

  onRisk(risk: WorstRisk): void {
    this.risks.push(risk);
    this.announceRisksAfter(0);
  }

  /** Resolves once no notice is being sent, or after this long. */
  async finish(patienceMs: number): Promise<void> {
    let cancelTimer: (() => void) | undefined;
    const isIdle = await Promise.race([
      Promise.all(this.outboxes.map((outbox) => outbox.flush())).then(() => true),
      new Promise((resolve) => {
        cancelTimer = this.parts.clock.after(patienceMs, () => resolve(false));
      }),
    ]);
    cancelTimer?.();
    if (!isIdle) this.parts.log.warn('a notice is still being sent, and is kept for another try');
  }

  close(): void {
    this.cancelRisks?.();
    for (const outbox of this.outboxes) outbox.close();
  }

  private announceEnds(): void {
    const { store } = this.parts;
    const unfinished: Group[] = [];
    for (const group of store.notices.groupsWithEnds()) {
      if (this.isUnfinished(group)) {
        unfinished.push(group);
        continue;
      }
      store.notices.forgetRisks(group);
      // A shell's user has seen it end.
      if (!store.job(String(group.submissionId))?.needs.terminal) this.add(newsOfEnd(group, store));
    }
    // Jobs that are still being stored may yet be deleted, which would end their batch with no job's end.
    const batches = unfinished.filter(({ batch }) => batch !== null);
    const isStoring =
      batches.length > 0 && store.arrivals.all().some(({ phase }) => phase === 'storing');
    store.notices.forgetEnds(isStoring ? batches : []);
  }

  private isUnfinished(group: Group): boolean {
    const { notices } = this.parts.store;
    const key = keyOf(group);
    const seen = this.lastUnfinished.get(key);
    if (seen && notices.unfinishedIn({ ...group, submissionId: seen, batch: null })) return true;
    const found = notices.unfinishedIn(group);
    if (found && group.batch !== null) this.lastUnfinished.set(key, found);
    else this.lastUnfinished.delete(key);
    return found !== undefined;
  }

  private announceRisksAfter(delayMs: number): void {
    const { store, clock, onFault } = this.parts;
    this.cancelRisks ??= clock.after(delayMs, () => {
      this.cancelRisks = undefined;
      try {
        store.transaction(() => {
          for (const risk of this.risks.slice(0, JOBS_A_SLICE)) this.announceRisk(risk);
        });
      } catch (error) {
        onFault(error);
        return this.announceRisksAfter(STORE_RETRY_MS);
      }
      this.risks.splice(0, JOBS_A_SLICE);
      if (this.risks.length > 0) this.announceRisksAfter(0);
      this.sendNew();
    });
  }

  private announceRisk(risk: WorstRisk): void {
    const { store } = this.parts;
    const job = store.job(risk.id);
    if (job?.needs.deadlineMs === undefined || job.finishedMs !== null) return;
    const group = { submissionId: job.submissionId, batch: job.batch, member: job.member };
    if (job.forwardedAs === null && store.notices.addRisk(group, job.needs.deadlineMs))
      this.add(newsOfRisk(group, job, risk, store));
  }

  private add(news: News): void {
    const { store, clock } = this.parts;
    const nowMs = clock.now();
    const notice = { id: randomUUID(), at: new Date(nowMs).toISOString(), ...news };
    for (const { key, on } of this.notifying.receivers)
      if (on.some((topic) => isAbout(topic, news))) store.notices.add(key, notice, nowMs);
    this.hasNew = true;
  }

  private sendNew(): void {
    if (!this.isStarted || !this.hasNew) return;
    this.hasNew = false;
    for (const outbox of this.outboxes) outbox.wake();
  }
}

function isAbout(topic: NoticeTopic, news: News): boolean {
  if (topic !== 'failed') return topic === news.event;
  return news.event === 'ended' && news.state !== 'completed' && news.state !== 'skipped';
}

import { messageOf } from '../../model/errors.ts';
import type { SiteSpec } from '../../model/grid.ts';
import { deliver, type Delivery } from '../files/delivery.ts';
import { RoundTrips } from '../files/round-trips.ts';
import { ignoreFailure } from '../files/staging.ts';
import { saveStreams } from '../files/streams.ts';
import { Outstanding } from '../outstanding.ts';
import type { EndReport, Launch, RemoteOptions, Site, SiteListener } from '../site.ts';
import type { RemoteAttempt } from './attempt.ts';
import { withSleepDetection } from './awake-timer.ts';
import { PollTimer, type Due } from './poll-timer.ts';

/** What every remote driver does: in each cycle it polls the site if that is due, and then sends what is waiting. */
export abstract class PollingSite<Attempt extends RemoteAttempt> implements Site {
  protected readonly attempts = new Map<string, Attempt>();
  /** The tags whose records and files the site has yet to remove. */
  protected readonly removals = new Outstanding<string>();
  /** The recovered attempts that the site has yet to answer for. */
  protected readonly recoveries = new Outstanding<Attempt>();
  protected readonly timer: PollTimer;
  /** False until a full poll has succeeded, and after any failure. Only polls are sent meanwhile. */
  protected connected = false;
  protected closed = false;

  constructor(
    protected readonly spec: SiteSpec,
    protected readonly options: RemoteOptions,
    protected readonly listener: SiteListener,
  ) {
    this.timer = new PollTimer(options.reportEveryMs, (due) =>
      this.cycle(due).catch((error: unknown) => this.reportTrouble(error)),
    );
  }

  /** `recordedMs` is given for a recovered attempt. */
  protected abstract createAttempt(launch: Launch, recordedMs?: number): Attempt;
  protected abstract needsPoll(due: Due): boolean;
  /** A `full` poll also makes a report. Resolves with false if the broker `slept`, so that the answer is too old. */
  protected abstract poll(full: boolean, slept: () => boolean): Promise<boolean>;
  /** Uploads inputs, and launches the attempts that are ready. */
  protected abstract sendWaiting(due: Due): Promise<void>;
  /** Keeps an attempt from beginning or, if it is `stopping`, ends it. */
  protected abstract takeBack(tag: string): void;

  start(launch: Launch): void {
    if (this.add(launch)) this.timer.wake();
  }

  recover(launch: Launch, recordedMs: number): void {
    const attempt = this.add(launch, recordedMs);
    if (attempt) void this.recoveries.add(attempt);
  }

  caughtUp(): Promise<void> {
    return this.recoveries.allDone();
  }

  forget(tag: string): Promise<void> {
    this.timer.wake();
    return this.removals.add(tag);
  }

  stop(tag: string): void {
    this.attempts.get(tag)?.stop.abort();
    this.takeBack(tag);
  }

  abandon(tag: string): void {
    this.attempts.get(tag)?.transfers.abort();
    this.stop(tag);
  }

  close(): void {
    this.closed = true;
    for (const { transfers, stop } of this.attempts.values())
      for (const controller of [transfers, stop]) controller.abort();
    this.attempts.clear();
    this.timer.close();
    for (const attempt of this.recoveries.keys) this.recoveries.done(attempt);
  }

  protected async cycle(due: Due): Promise<void> {
    for (let done = !this.needsPoll(due); !done;)
      done = await withSleepDetection((slept) =>
        this.poll(due === 'report' || !this.connected, slept),
      );
    if (this.connected) await this.sendWaiting(due);
  }

  protected inPhase(...phases: Attempt['phase'][]): Attempt[] {
    return [...this.attempts.values()].filter(({ phase }) => phases.includes(phase));
  }

  protected notePending(attempt: Attempt, reason: string | undefined): void {
    if (reason === undefined || reason === attempt.pendingReason) return;
    attempt.pendingReason = reason;
    this.listener.onPending(attempt.launch.tag, reason);
  }

  /** Reports the end once `collect` has fetched the files. If the connection fails, a later poll finds the end again. */
  protected endAfter(attempt: Attempt, collect: () => Promise<EndReport>): void {
    const { tag } = attempt.launch;
    attempt.phase = 'ending';
    collect().then(
      (report) => {
        if (this.attempts.delete(tag)) {
          this.listener.onEnd(tag, report);
          void attempt.roundTrips?.discard();
        }
        this.recoveries.done(attempt);
      },
      (error: unknown) => {
        attempt.phase = 'sent';
        this.reportTrouble(error);
      },
    );
  }

  /** Fetches a result's logs and outputs, and tells the listener while they cannot be written here. */
  protected deliver(attempt: Attempt, files: Omit<Delivery, 'onWait' | 'stopped' | 'abandoned'>) {
    const { launch, stop, transfers } = attempt;
    const onWait = (reason: string) => {
      if (!this.closed) this.listener.onUndelivered(launch.tag, files.report, reason);
      this.recoveries.done(attempt);
    };
    const bring = async () => {
      const report = await files.bring();
      await saveStreams(launch, attempt.batchJob, attempt.appended);
      return report;
    };
    return deliver({ ...files, bring, onWait, stopped: stop.signal, abandoned: transfers.signal });
  }

  /** Fetches what an attempt with no result has left, which may hold a checkpoint. The next attempt does not wait for a second try. */
  protected async salvage({ transfers }: Attempt, bring: () => Promise<unknown>): Promise<void> {
    try {
      await bring();
    } catch (error) {
      if (!transfers.signal.aborted) ignoreFailure(error);
    }
  }

  protected reportTrouble(error: unknown): void {
    if (this.closed) return;
    this.connected = false;
    for (const attempt of this.recoveries.keys) this.recoveries.done(attempt);
    this.listener.onTrouble(this.spec.name, messageOf(error));
  }

  private add(launch: Launch, recordedMs?: number): Attempt | undefined {
    if (this.closed || this.attempts.has(launch.tag)) return undefined;
    const attempt = this.createAttempt(launch, recordedMs);
    attempt.roundTrips = new RoundTrips(launch, this.options.stateDirectory);
    this.attempts.set(launch.tag, attempt);
    return attempt;
  }
}

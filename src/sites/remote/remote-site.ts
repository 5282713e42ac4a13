import { GridlarkError, messageOf } from '../../model/errors.ts';
import type { SiteSpec } from '../../model/grid.ts';
import { SECOND_MS } from '../../model/units.ts';
import { watchingForSleep } from '../awake-timer.ts';
import { CatchUp } from '../catch-up.ts';
import { deliver } from '../files/delivery.ts';
import { Removals } from '../removals.ts';
import {
  neverBegan,
  type EndReport,
  type Launch,
  type RemoteOptions,
  type Site,
  type SiteListener,
  type SiteReport,
} from '../site.ts';
import { Attempt } from './attempt.ts';
import { Cadence } from './cadence.ts';
import { jobScript, wrapperScript } from './job-scripts.ts';
import { readLook, type Look, type Records } from './look.ts';
import { quote } from './shell-text.ts';
import { ScriptError, Shell } from './shell.ts';
import { LOGS, Transfers } from './transfers.ts';
import { transportTo } from './transports.ts';
import { Workdir } from './workdir.ts';

/** How many directories one script makes or removes. */
const MOST_AT_ONCE = 200;
/** Each fetch runs commands on a login node, however eagerly a log is followed. */
const LOGS_FRESH_MS = 2 * SECOND_MS;

export const UNSTARTED: EndReport = { how: 'unstarted' };

export const unwritable = (cause: string): EndReport => ({
  how: 'site-fault',
  detail: `the site's work directory cannot be written: ${cause}`,
});

/** A site that is reached through a shell, and that keeps a directory for each attempt. */
export abstract class RemoteSite implements Site {
  protected readonly shell: Shell;
  protected readonly workdir: Workdir;
  protected readonly cadence: Cadence;
  protected readonly attempts = new Map<string, Attempt>();
  /** See `WrapperOptions`. */
  protected readonly wasEnded: string | undefined;
  private readonly transfers: Transfers;
  /** Attempts whose directories may have been moved among the kept ones. */
  private readonly unsought = new Set<Attempt>();
  private home: string | undefined;
  private readonly removals = new Removals();
  private readonly catchUp = new CatchUp<Attempt>();
  /** Until a look has succeeded, and after any failure, nothing is sent but looks. */
  private inTouch = false;
  private closed = false;
  private tick = 0;

  constructor(
    protected readonly spec: SiteSpec,
    protected readonly options: RemoteOptions,
    protected readonly listener: SiteListener,
  ) {
    this.shell = new Shell(transportTo(spec, options), spec.reach?.env);
    this.workdir = new Workdir(spec, options);
    this.transfers = new Transfers(this.shell, this.workdir);
    this.cadence = new Cadence(options.reportEveryMs, (due) =>
      this.round(due).catch((error: unknown) => this.trouble(error)),
    );
  }

  /** What a job gets on top of the account's environment and the site's. */
  protected abstract environmentOf(launch: Launch): Readonly<Record<string, string>>;
  /** Sets attempts going. Each must be marked as sent before anything that may run it leaves. */
  protected abstract launch(attempts: readonly Attempt[]): Promise<void>;
  /** A script that runs just before the records are read; if `full`, it also describes the site. */
  protected abstract survey(attempts: readonly Attempt[], full: boolean): string;
  /** Acts on a look, and returns the attempts that the site is still running. Throws if it cannot take work. */
  protected abstract review(
    attempts: readonly Attempt[],
    look: Look,
  ): Promise<Attempt[]> | Attempt[];
  /** The site as a full look shows it. */
  protected abstract describe(look: Look): Omit<SiteReport, 'seesProbe'>;

  start(launch: Launch): void {
    if (this.add(launch, false)) this.cadence.wake();
  }

  recover(launch: Launch): void {
    const attempt = this.add(launch, true);
    if (attempt) {
      this.catchUp.add(attempt);
      this.unsought.add(attempt);
    }
    this.cadence.hurry();
  }

  caughtUp(): Promise<void> {
    return this.catchUp.done();
  }

  forget(tag: string): Promise<void> {
    this.cadence.wake();
    return this.removals.add(tag);
  }

  stop(tag: string): void {
    this.attempts.get(tag)?.stop.abort();
    this.takeBack(tag);
  }

  abandon(tag: string): void {
    const attempt = this.attempts.get(tag);
    attempt?.transfers.abort();
    this.stop(tag);
  }

  async fetchLogs(tag: string): Promise<void> {
    const attempt = this.attempts.get(tag);
    if (attempt?.phase !== 'sent' || !this.inTouch) return;
    if (performance.now() < attempt.logsFreshUntilMs) return;
    await this.transfers.fetchLogs(attempt, LOGS).catch(() => undefined);
    attempt.logsFreshUntilMs = performance.now() + LOGS_FRESH_MS;
  }

  close(): void {
    this.closed = true;
    for (const { transfers, stop } of this.attempts.values())
      for (const controller of [transfers, stop]) controller.abort();
    this.attempts.clear();
    this.cadence.close();
    this.shell.close();
    this.catchUp.giveUp();
  }

  protected takeBack(tag: string): void {
    const attempt = this.attempts.get(tag);
    if (!attempt || attempt.phase === 'ending') return;
    if (attempt.phase === 'sent') return this.revoke(attempt, UNSTARTED);
    // Nothing that could run it has left, so the site need not be asked.
    attempt.verdict = UNSTARTED;
    attempt.transfers.abort();
    this.cadence.wake();
  }

  /** The next look tries for the claim, and the attempt ends with the verdict if it wins. */
  protected revoke(attempt: Attempt, verdict: EndReport): void {
    if (!attempt.verdict || attempt.stopping) this.cadence.hurry();
    attempt.verdict ??= verdict;
  }

  /** It may only be hidden, or its file system away for a moment. */
  protected withoutDirectory(attempt: Attempt, look: Look): void {
    this.catchUp.answered(attempt);
    if (attempt.lacks('directory', look) || attempt.stopping)
      this.end(attempt, { how: 'lost', detail: 'its directory at the site has been removed' });
  }

  /** Reports the end once the logs and outputs are here. If the connection fails, a later look calls this again. */
  protected end(attempt: Attempt, ending: EndReport, records?: Records): void {
    const { tag } = attempt.launch;
    attempt.phase = 'ending';
    this.collect(attempt, ending, records).then(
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

  private async collect(attempt: Attempt, ending: EndReport, records: Records | undefined) {
    const { key, launch } = attempt;
    const startedMs = records?.startedMs ?? attempt.startedMs;
    const report =
      neverBegan(ending) || startedMs === undefined ? ending : { ...ending, startedMs };
    if (!records || neverBegan(ending) || report.how === 'lost') {
      // There is no result to protect, so the next attempt need not wait for these logs.
      await this.transfers.fetchLogs(attempt, records?.logs ?? []).catch((error: unknown) => {
        if (!(error instanceof GridlarkError)) throw error;
      });
      return report;
    }
    const placeOf = (name: string) =>
      `at ${this.spec.name}, in ${this.workdir.show(launch.files ? `${name}/work` : name, this.home)}`;
    const answered = () => this.catchUp.answered(attempt);
    return deliver({
      report,
      bring: () => this.transfers.collect(attempt, report, records, answered),
      place: placeOf(key),
      keep: async () => {
        // If the reply is lost, the next look must find the directory again.
        this.unsought.add(attempt);
        const name = await this.shell.run(this.workdir.keep(key));
        this.unsought.delete(attempt);
        return placeOf(name);
      },
      onWait: (reason) => {
        if (!this.closed) this.listener.onUndelivered(launch.tag, report, reason);
        answered();
      },
      stopped: attempt.stop.signal,
      abandoned: attempt.transfers.signal,
    });
  }

  private add(launch: Launch, recovered: boolean): Attempt | undefined {
    if (this.closed || this.attempts.has(launch.tag)) return undefined;
    const attempt = new Attempt(launch, this.workdir.keyOf(launch.tag), recovered, this.tick);
    this.attempts.set(launch.tag, attempt);
    return attempt;
  }

  private inPhase(...phases: Attempt['phase'][]): Attempt[] {
    return [...this.attempts.values()].filter(({ phase }) => phases.includes(phase));
  }

  private async round(due: 'nothing' | 'look' | 'report'): Promise<void> {
    this.tick++;
    for (const attempt of this.inPhase('new', 'uploaded', 'prepared'))
      if (attempt.verdict) this.end(attempt, attempt.verdict);
    for (let looked = due === 'nothing'; !looked;)
      looked = await watchingForSleep((slept) =>
        this.look(due === 'report' || !this.inTouch, slept),
      );
    if (!this.inTouch) return;
    for (const attempt of this.inPhase('new')) this.upload(attempt);
    await this.prepare(this.nextOf(this.inPhase('uploaded')));
    const launchable = [...this.attempts.values()].filter((attempt) => attempt.launchable);
    if (launchable.length > 0) await this.launch(launchable);
    const tags = this.nextOf(this.removals.tags);
    if (tags.length > 0)
      await this.shell.run(
        tags.map((tag) => this.workdir.remove(this.workdir.keyOf(tag))).join('\n'),
      );
    this.removals.done(tags);
  }

  private nextOf<Item>(items: Item[]): Item[] {
    if (items.length > MOST_AT_ONCE) this.cadence.wake();
    return items.slice(0, MOST_AT_ONCE);
  }

  /** Resolves with false if the broker slept meanwhile, so that what it was told is old. */
  private async look(full: boolean, slept: () => boolean): Promise<boolean> {
    const sent = this.inPhase('sent');
    const unsought = sent.filter((attempt) => this.unsought.has(attempt));
    const script = [
      ...unsought.map(({ key }) => this.workdir.restore(key)),
      ...sent.filter(({ verdict }) => verdict).map((attempt) => this.workdir.revoke(attempt)),
      this.survey(sent, full),
      `[ ! -e ${quote(this.options.probePath)} ] || echo probe`,
      this.workdir.list(),
    ];
    const askedMs = performance.now();
    const look = readLook(await this.shell.run(script.join('\n')), askedMs);
    if (slept()) return false;
    for (const attempt of unsought) this.unsought.delete(attempt);
    [this.home] = look.lines('home');
    const running = await this.review(sent, look);
    if (this.closed) return true;
    if (slept()) return false;
    if (full)
      this.listener.onReport(this.spec.name, {
        ...this.describe(look),
        seesProbe: look.lines('probe').length > 0,
        runTimesMs: runTimesOf(running, look),
      });
    this.inTouch = true;
    for (const attempt of sent)
      if (goesOn(attempt, look.records.get(attempt.key))) this.catchUp.answered(attempt);
    return true;
  }

  private upload(attempt: Attempt): void {
    attempt.phase = 'uploading';
    this.transfers.upload(attempt).then(
      (failure) => {
        attempt.phase = 'uploaded';
        attempt.verdict ??= failure;
        this.cadence.wake();
      },
      (error: unknown) => {
        attempt.phase = 'new';
        if (attempt.verdict) this.cadence.wake();
        else this.trouble(error);
      },
    );
  }

  private async prepare(uploaded: readonly Attempt[]): Promise<void> {
    const attempts = uploaded.filter(({ verdict }) => !verdict);
    if (attempts.length === 0) return;
    const { env, setup } = this.spec.reach ?? {};
    const { graceMs } = this.options;
    const wrapping = { graceMs, hasSetup: Boolean(setup), wasEnded: this.wasEnded };
    const scripts = attempts.map((attempt) =>
      this.workdir.prepare(attempt, {
        run: wrapperScript(attempt.launch, wrapping),
        job: jobScript(attempt.launch, { ...env, ...this.environmentOf(attempt.launch) }, setup),
      }),
    );
    try {
      await this.shell.run(scripts.join('\n'));
      for (const attempt of attempts) attempt.phase = 'prepared';
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      for (const attempt of attempts) this.end(attempt, unwritable(error.message));
    }
  }

  private trouble(error: unknown): void {
    if (this.closed) return;
    this.inTouch = false;
    this.catchUp.giveUp();
    this.listener.onTrouble(this.spec.name, messageOf(error));
  }
}

function runTimesOf(running: readonly Attempt[], { records }: Look): Map<string, number> {
  const times = new Map<string, number>();
  for (const { key, launch } of running) {
    const runMs = records.get(key)?.runMs;
    if (runMs !== undefined) times.set(launch.tag, runMs);
  }
  return times;
}

/** Outputs may be large, so bringing them back counts as going on. */
function goesOn({ phase, verdict, launch }: Attempt, records: Records | undefined): boolean {
  if (phase === 'ending') return Boolean(records?.ending && launch.files?.outputs.length);
  return !verdict || records?.claimant === 'job';
}

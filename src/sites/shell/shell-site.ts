import type { SiteSpec } from '../../model/grid.ts';
import { SECOND_MS } from '../../model/units.ts';
import { ignoreFailure } from '../files/staging.ts';
import { LOGS } from '../polling/attempt.ts';
import type { Due } from '../polling/poll-timer.ts';
import { PollingSite } from '../polling/polling-site.ts';
import { graceOf, neverBegan, UNSTARTED } from '../site.ts';
import type { EndReport, Launch, RemoteOptions, SiteListener, SiteReport } from '../site.ts';
import { perlProgram } from '../supervisor/program.ts';
import { ShellAttempt } from './attempt.ts';
import { jobScript } from './job-script.ts';
import { SUPERVISOR_FILE, wrapperScript, type WrapperHooks } from './wrapper.ts';
import { readPoll, type Poll, type Records } from './poll.ts';
import { quote } from './shell-text.ts';
import { ScriptError, Shell } from './shell.ts';
import { Transfers } from './transfers.ts';
import { transportTo } from './transports.ts';
import { Workdir } from './workdir.ts';

/** Read once, because an upgrade may replace the files. */
const SUPERVISOR = quote(perlProgram('wrapper'));
const MAX_DIRECTORIES_PER_SCRIPT = 200;
/** The least time between two fetches of a log, since each runs commands on a login node. */
const LOGS_FRESH_MS = 2 * SECOND_MS;

export const unwritable = (cause: string): EndReport => ({
  how: 'site-fault',
  detail: `the site's work directory cannot be written: ${cause}`,
});

/** What a batch system adds to a shell site. */
export interface ShellHooks extends WrapperHooks {
  /** The variables of the broker's that its commands need, when they run on this machine. */
  readonly inheritedVariables?: RegExp;
  /** Shell text that makes its variables describe the user's job, and not the one that the driver submitted. */
  describeJob?(launch: Launch): string;
}

/** A site that is reached through a shell, and that keeps a directory for each attempt. */
export abstract class ShellSite extends PollingSite<ShellAttempt> {
  protected readonly shell: Shell;
  protected readonly workdir = new Workdir(this.spec, this.options);
  private readonly transfers: Transfers;
  private home: string | undefined;
  private cycleNumber = 0;

  constructor(
    spec: SiteSpec,
    options: RemoteOptions,
    listener: SiteListener,
    private readonly hooks?: ShellHooks,
  ) {
    // This can throw, so it comes before the timer is started.
    const transport = transportTo(spec, options, hooks?.inheritedVariables);
    super(spec, options, listener);
    this.shell = new Shell(transport, spec.reach?.env);
    this.transfers = new Transfers(this.shell, this.workdir);
  }

  /** What a job gets on top of the account's environment and the site's. */
  protected abstract environmentOf(launch: Launch): Readonly<Record<string, string>>;
  /** Launches attempts. Each must be marked as sent before anything that may run it is sent. */
  protected abstract launch(attempts: readonly ShellAttempt[]): Promise<void>;
  /** A script that runs just before the records are read; if `full`, it also describes the site. */
  protected abstract statusScript(attempts: readonly ShellAttempt[], full: boolean): string;
  /** Acts on a poll, and returns the attempts that the site is still running. Throws if it cannot take work. */
  protected abstract reconcile(
    attempts: readonly ShellAttempt[],
    poll: Poll,
  ): Promise<ShellAttempt[]> | ShellAttempt[];
  /** The site as a full poll shows it. */
  protected abstract describe(poll: Poll): Omit<SiteReport, 'seesProbe'>;

  override recover(launch: Launch, recordedMs: number): void {
    super.recover(launch, recordedMs);
    this.timer.hurry();
  }

  async fetchLogs(tag: string): Promise<void> {
    const attempt = this.attempts.get(tag);
    if (attempt?.phase !== 'sent' || !this.connected) return;
    if (performance.now() < attempt.logsFreshUntilMs) return;
    await this.transfers.fetchLogs(attempt, LOGS).catch(() => undefined);
    attempt.logsFreshUntilMs = performance.now() + LOGS_FRESH_MS;
  }

  override close(): void {
    super.close();
    this.shell.close();
  }

  protected createAttempt(launch: Launch, recordedMs?: number): ShellAttempt {
    const key = this.workdir.keyOf(launch.tag);
    return new ShellAttempt(launch, key, recordedMs !== undefined, this.cycleNumber);
  }

  protected takeBack(tag: string): void {
    const attempt = this.attempts.get(tag);
    if (!attempt || attempt.phase === 'ending') return;
    if (attempt.phase === 'sent') return this.revoke(attempt, UNSTARTED);
    // Nothing that could run it has been sent, so the site need not be asked.
    attempt.endIfRevoked = UNSTARTED;
    attempt.transfers.abort();
    this.timer.wake();
  }

  /** Has the next poll try to take the claim. If that succeeds, the attempt ends with `report`. */
  protected revoke(attempt: ShellAttempt, report: EndReport): void {
    if (!attempt.endIfRevoked || attempt.stopping) this.timer.hurry();
    attempt.endIfRevoked ??= report;
  }

  /** Ends an attempt whose directory stays missing. NFS may hide it, or be away, for a while. */
  protected withoutDirectory(attempt: ShellAttempt, poll: Poll): void {
    this.recoveries.done(attempt);
    if (attempt.isMissing('directory', poll) || attempt.stopping)
      this.end(attempt, { how: 'lost', detail: 'its directory at the site has been removed' });
  }

  protected end(attempt: ShellAttempt, ending: EndReport, records?: Records): void {
    this.endAfter(attempt, () => this.collect(attempt, ending, records));
  }

  private async collect(attempt: ShellAttempt, ending: EndReport, records: Records | undefined) {
    const { key, launch } = attempt;
    const startedMs = records?.startedMs ?? attempt.startedMs;
    const times = {
      startedMs,
      ...(records?.suspendedMs ? { suspendedMs: records.suspendedMs } : {}),
    };
    const report = neverBegan(ending) || startedMs === undefined ? ending : { ...ending, ...times };
    if (!records || neverBegan(ending)) {
      await this.transfers.fetchLogs(attempt, records?.logs ?? []).catch(ignoreFailure);
      return report;
    }
    const bring = () =>
      this.transfers.collect(attempt, report, records, () => this.recoveries.done(attempt));
    if (report.how === 'lost') return this.salvage(attempt, bring).then(() => report);
    const placeOf = (name: string) =>
      `at ${this.spec.name}, in ${this.workdir.show(launch.files ? `${name}/work` : name, this.home)}`;
    return this.deliver(attempt, {
      report,
      bring,
      place: placeOf(key),
      keep: async () => {
        // If the reply is lost, the next poll must find the directory again.
        attempt.mayBeKept = true;
        const name = await this.shell.run(this.workdir.keep(key));
        attempt.mayBeKept = false;
        return placeOf(name);
      },
    });
  }

  protected override cycle(due: Due): Promise<void> {
    this.cycleNumber++;
    for (const attempt of this.inPhase('new', 'uploaded', 'prepared'))
      if (attempt.endIfRevoked) this.end(attempt, attempt.endIfRevoked);
    return super.cycle(due);
  }

  protected needsPoll(due: Due): boolean {
    return due !== 'nothing';
  }

  protected async sendWaiting(): Promise<void> {
    for (const attempt of this.inPhase('new')) this.upload(attempt);
    await this.prepare(this.nextOf(this.inPhase('uploaded')));
    const launchable = [...this.attempts.values()].filter((attempt) => attempt.launchable);
    if (launchable.length > 0) await this.launch(launchable);
    const tags = this.nextOf(this.removals.keys);
    if (tags.length > 0)
      await this.shell.run(tags.map((tag) => this.workdir.remove(tag)).join('\n'));
    for (const tag of tags) this.removals.done(tag);
  }

  /** As many as one script takes. If there are more, another cycle follows. */
  private nextOf<Item>(items: Item[]): Item[] {
    if (items.length > MAX_DIRECTORIES_PER_SCRIPT) this.timer.wake();
    return items.slice(0, MAX_DIRECTORIES_PER_SCRIPT);
  }

  protected async poll(full: boolean, slept: () => boolean): Promise<boolean> {
    const sent = this.inPhase('sent');
    const kept = sent.filter(({ mayBeKept }) => mayBeKept);
    const revoked = sent.filter(({ endIfRevoked }) => endIfRevoked);
    const script = [
      ...kept.map(({ key }) => this.workdir.restore(key)),
      ...revoked.map((attempt) => this.workdir.revoke(attempt)),
      this.statusScript(sent, full),
      `[ ! -e ${quote(this.options.probePath)} ] || echo probe`,
      this.workdir.list(),
    ];
    const askedMs = performance.now();
    const poll = readPoll(await this.shell.run(script.join('\n')), askedMs);
    if (slept()) return false;
    for (const attempt of kept) attempt.mayBeKept = false;
    [this.home] = poll.lines('home');
    const running = await this.reconcile(sent, poll);
    if (this.closed) return true;
    if (slept()) return false;
    if (full)
      this.listener.onReport(this.spec.name, {
        ...this.describe(poll),
        seesProbe: poll.lines('probe').length > 0,
        runTimesMs: runTimesOf(running, poll),
      });
    this.connected ||= full;
    for (const attempt of sent)
      if (goesOn(attempt, poll.records.get(attempt.key))) this.recoveries.done(attempt);
    return true;
  }

  private upload(attempt: ShellAttempt): void {
    attempt.phase = 'uploading';
    this.transfers.upload(attempt).then(
      (failure) => {
        attempt.phase = 'uploaded';
        attempt.endIfRevoked ??= failure;
        this.timer.wake();
      },
      (error: unknown) => {
        attempt.phase = 'new';
        if (attempt.endIfRevoked) this.timer.wake();
        else this.reportTrouble(error);
      },
    );
  }

  private async prepare(uploaded: readonly ShellAttempt[]): Promise<void> {
    const attempts = uploaded.filter(({ endIfRevoked }) => !endIfRevoked);
    if (attempts.length === 0) return;
    const { reach = {} } = this.spec;
    const { env, setup, maxLogBytes } = reach;
    const { graceMs } = this.options;
    const scripts = attempts.map(({ key, launch }) => {
      const logsIn = Boolean(setup) || launch.batchScript?.logsIn === true;
      const supervision = { ...launch, graceMs: graceOf(launch, graceMs), maxLogBytes };
      const run = wrapperScript(launch, supervision, logsIn, this.hooks);
      const job = jobScript(
        launch,
        { ...env, ...this.environmentOf(launch) },
        reach,
        this.hooks?.describeJob?.(launch),
      );
      return this.workdir.prepare(key, launch, {
        run: quote(run),
        job: quote(job),
        [SUPERVISOR_FILE]: '"$supervisor"',
      });
    });
    try {
      await this.shell.run([`unset supervisor; supervisor=${SUPERVISOR}`, ...scripts].join('\n'));
      for (const attempt of attempts) attempt.phase = 'prepared';
    } catch (error) {
      if (!(error instanceof ScriptError)) throw error;
      for (const attempt of attempts) this.end(attempt, unwritable(error.message));
    }
  }
}

function runTimesOf(running: readonly ShellAttempt[], { records }: Poll): Map<string, number> {
  const times = new Map<string, number>();
  for (const { key, launch } of running) {
    const runMs = records.get(key)?.runMs;
    if (runMs !== undefined) times.set(launch.tag, runMs);
  }
  return times;
}

/** Whether recovery need not wait for the attempt's end. It does not wait for outputs, which may be large. */
function goesOn(attempt: ShellAttempt, records: Records | undefined): boolean {
  const { phase, endIfRevoked, launch } = attempt;
  if (phase === 'ending') return Boolean(records?.ending && launch.files?.outputs.length);
  return !endIfRevoked || records?.claimant === 'job';
}

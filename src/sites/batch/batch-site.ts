import type { SiteSpec } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import { SECOND_MS } from '../../model/units.ts';
import { LATE_RECORD_MS, type ShellAttempt } from '../shell/attempt.ts';
import type { ExitRecord } from '../shell/wrapper.ts';
import { readLines, type Poll, type Records } from '../shell/poll.ts';
import { unwritable } from '../shell/shell-site.ts';
import { UNSTARTED, type RemoteOptions, type SiteListener } from '../site.ts';
import { Allowance, type Want } from './allowance.ts';
import { hasEnded, isPending, type BatchJob, type Dialect } from './dialect.ts';
import { needsNoOutcome, Outcomes } from './outcome.ts';
import { DEFINE_CALL, outcomeScript } from './scripts.ts';
import { SubmittingSite, type Ticket } from './submitting-site.ts';

/** How long a job may take to be listed. A controller that comes back may answer a poll before an earlier submit. */
const LATE_SUBMIT_MS = 2 * SECOND_MS;
/** A job that has not begun by then is waiting for a reason. */
const USUAL_START_MS = 4 * SECOND_MS;
/** How long after its grace a job that was told to stop may take to record its end. */
const LATE_STOP_MS = 30 * SECOND_MS;
/** While there are jobs, their records are read at least this often. */
const RECORDS_EVERY_MS = 10 * SECOND_MS;

/** A batch system that is reached through a shell. Its `Dialect` holds all that is particular to it. */
export class BatchSite extends SubmittingSite {
  protected readonly allowance: Allowance;
  /** What the present poll asks. With none, it only reads the records. */
  private questions: string | undefined;
  /** How many queries that made, once it is answered. */
  private queriesMade: number | undefined = 0;
  /** Those that cannot end by their records alone. */
  private readonly unclear = new WeakSet<ShellAttempt>();
  private readonly outcomes: Outcomes;
  /** Those whose CPUs the listener has been told are free. */
  private readonly released = new WeakSet<ShellAttempt>();
  /** Those that have recorded their end, and whose jobs are still listed. */
  private readonly leaving = new WeakSet<ShellAttempt>();

  /** For those whose wrappers were told to stop: when the batch system is to cancel them all the same. */
  private readonly cancelAtMs = new WeakMap<ShellAttempt, number>();

  constructor(spec: SiteSpec, options: RemoteOptions, listener: SiteListener, dialect: Dialect) {
    super(spec, options, listener, dialect);
    const hasJobs = () => this.attempts.size > 0;
    this.allowance = new Allowance(options.reportEveryMs, spec.reach?.queriesPerMinute, hasJobs);
    this.outcomes = new Outcomes(dialect);
  }

  /** The allowance decides when a report is made. After a poll that got no answer, the next asks nothing. */
  protected override async poll(_: boolean, slept: () => boolean): Promise<boolean> {
    const { allowance, dialect } = this;
    const isReached = this.queriesMade !== undefined;
    const scope = isReached ? allowance.scope(this.want(), !this.connected) : 'nothing';
    const questions =
      scope === 'nothing'
        ? undefined
        : dialect.questions(scope === 'report', allowance.besidesReport);
    const settle = allowance.spend(scope, questions?.count ?? 0);
    [this.questions, this.queriesMade] = [questions?.script, undefined];
    try {
      const isFresh = await super.poll(scope === 'report', slept);
      if (!isReached) this.timer.hurry();
      return isFresh;
    } finally {
      settle(this.queriesMade);
      const withJobsMs = this.want() === 'needed' ? LATE_SUBMIT_MS : RECORDS_EVERY_MS;
      this.timer.longestMs = this.attempts.size > 0 ? withJobsMs : Infinity;
    }
  }

  protected statusScript(): string {
    return this.questions ? `${DEFINE_CALL}\n${this.questions}` : '';
  }

  protected async reconcile(attempts: readonly ShellAttempt[], poll: Poll) {
    this.queriesMade = poll.lines('called').length;
    await this.stopWithGrace(attempts, poll);
    return this.questions ? this.withListing(attempts, poll) : this.byRecords(attempts, poll);
  }

  /** A cancel would kill a job after the batch system's own grace, so one that asked for another is stopped by its wrapper. */
  private async stopWithGrace(attempts: readonly ShellAttempt[], { records }: Poll): Promise<void> {
    const due = attempts.filter((attempt) => {
      const { runMs } = records.get(attempt.key) ?? {};
      const hasOwnGrace = attempt.launch.askedGraceMs !== undefined;
      return (
        attempt.stopping && hasOwnGrace && runMs !== undefined && !this.cancelAtMs.has(attempt)
      );
    });
    const idsOf = (attempt: ShellAttempt) => this.liveIds.get(attempt) ?? [];
    const ids = due.flatMap(idsOf);
    const reply =
      ids.length > 0
        ? await this.shell.run(`${DEFINE_CALL}\n${this.dialect.stopScript(ids)}\ntrue`)
        : '';
    // After no answer it is tried again. Any other failure, as for a suspended job, leaves only the cancel.
    const failure = this.failureIn(readLines(reply));
    if (failure?.kind === 'no-answer') return;
    for (const attempt of due.filter((each) => idsOf(each).length > 0)) {
      const waitMs = failure && due.length === 1 ? 0 : attempt.launch.askedGraceMs! + LATE_STOP_MS;
      this.cancelAtMs.set(attempt, performance.now() + waitMs);
      this.timer.hurry();
    }
  }

  /** Whether the attempt is left to its wrapper to stop, for now. */
  private isInGrace(attempt: ShellAttempt, records: Records | undefined): boolean {
    if (attempt.launch.askedGraceMs === undefined || records?.runMs === undefined) return false;
    return performance.now() < (this.cancelAtMs.get(attempt) ?? Infinity);
  }

  private want(): Want {
    const sent = this.inPhase('sent').filter(({ resend }) => !resend);
    if (sent.some((each) => this.unclear.has(each) || !this.liveIds.has(each))) return 'needed';
    const waitsUnexplained = (attempt: ShellAttempt) => {
      const { acceptedMs = Infinity, wasListed } = this.tickets.get(attempt) ?? {};
      const isLate = performance.now() > acceptedMs + USUAL_START_MS;
      return isLate && wasListed === undefined && !attempt.batchJob?.node;
    };
    return sent.some(waitsUnexplained) ? 'useful' : undefined;
  }

  /** Acts on a poll that asked the batch system nothing. */
  private async byRecords(attempts: readonly ShellAttempt[], poll: Poll) {
    const unwanted: string[] = [];
    for (const attempt of attempts) {
      const records = poll.records.get(attempt.key);
      const ids = this.liveIds.get(attempt);
      this.noteBatchJob(attempt, records?.batchJob);
      this.noteProgress(attempt, records);
      const isRevoked = records?.claimant === 'broker';
      if (records && needsNoOutcome(records)) this.afterRun(attempt, poll);
      else if (records?.ending) this.unclear.add(attempt);
      else if (!isRevoked && !attempt.stopping) continue;
      else if (ids?.length && this.isInGrace(attempt, records)) continue;
      else if (ids?.length) {
        unwanted.push(...ids);
        this.liveIds.set(attempt, []);
      } else if (isRevoked && (ids || attempt.resend))
        this.end(attempt, attempt.endIfRevoked ?? UNSTARTED);
      else this.unclear.add(attempt);
    }
    if (unwanted.length > 0) {
      await this.shell.run(this.cancelScript(unwanted, []));
      this.timer.hurry();
    }
    return [];
  }

  private async withListing(attempts: readonly ShellAttempt[], poll: Poll) {
    const failure = this.failureIn(poll.lines);
    const ours = this.dialect.readJobs(poll, `gridlark-${this.workdir.namespace}-`);
    const byTicket = groupBy(ours, ({ name, index }) => `${name} ${index}`);
    const unwanted: BatchJob[] = [];
    const running: ShellAttempt[] = [];
    const scripts: string[] = [];
    for (const attempt of attempts) {
      const records = poll.records.get(attempt.key);
      const jobs = byTicket.get(records?.ticket ?? '') ?? [];
      const listed = jobs.find((job) => !hasEnded(job)) ?? jobs[0];
      this.noteBatchJob(attempt, records?.batchJob ?? (listed && { id: listed.id }));
      this.noteProgress(attempt, records);
      if (jobs.some(({ phase }) => phase === 'running')) running.push(attempt);
      const outcome = records && this.outcomes.note(attempt, records, jobs);
      if (outcome) scripts.push(outcomeScript(this.workdir.path(attempt.key), outcome));
      if (!failure) unwanted.push(...this.reconcileAttempt(attempt, poll, jobs));
      else if (records?.ending && records.ending.cause !== 'signal') {
        const mayBeCutShort = records.ending.isDoubtful && records.ending.exitCode === 0;
        if (!mayBeCutShort || attempt.isMissing('outcome', poll)) this.afterRun(attempt, poll);
      }
    }
    if (failure) throw new Error(`${this.dialect.name} does not answer: ${failure.message}`);

    // A job whose directory is hidden would be taken for a stray.
    const strays = attempts.some(({ key }) => !poll.records.has(key))
      ? []
      : straysAmong(byTicket, poll);
    const ids = (jobs: BatchJob[]) => jobs.map(({ id }) => id);
    // Only the next poll confirms a cancel. A stray that has begun finds its claim taken, and exits.
    if (unwanted.length + strays.length > 0)
      scripts.push(this.cancelScript(ids(unwanted), ids(strays)));
    if (scripts.length > 0) await this.shell.run(scripts.join('\n'));
    return running;
  }

  protected describe(poll: Poll) {
    return { ...this.dialect.describe(poll), periodMs: this.allowance.longestPeriodMs };
  }

  private cancelScript(ids: readonly string[], ifPending: readonly string[]): string {
    return `${DEFINE_CALL}\n${this.dialect.cancelScript(ids, ifPending)}\ntrue`;
  }

  /** Decides about an attempt from its records and its jobs' states, and returns the jobs to cancel. */
  private reconcileAttempt(attempt: ShellAttempt, poll: Poll, jobs: BatchJob[]): BatchJob[] {
    const records = poll.records.get(attempt.key);
    const live = jobs.filter((job) => !hasEnded(job));
    const ticket = this.tickets.get(attempt);
    if (ticket && jobs.length > 0) {
      ticket.acceptedMs ??= performance.now();
      ticket.wasListed = true;
      attempt.resend = false;
    } else if (poll.askedMs < (ticket?.acceptedMs ?? -Infinity) + LATE_RECORD_MS) {
      ticket!.wasListed ??= false;
    }
    this.liveIds.set(
      attempt,
      live.map(({ id }) => id),
    );
    // An unanswered submit may yet take effect.
    if (ticket && ticket.acceptedMs === undefined) this.unclear.add(attempt);
    else this.unclear.delete(attempt);
    if (records?.ending && live.length > 0) this.whileLeaving(attempt, poll, records.ending);
    else if (live.length > 0) {
      attempt.found();
      if (attempt.stopping && this.isInGrace(attempt, records)) {
        if (!this.cancelAtMs.has(attempt)) this.timer.hurry();
      } else if (records?.claimant === 'broker' || attempt.stopping) {
        this.liveIds.set(attempt, []);
        return live.filter(({ phase }) => phase !== 'exiting');
      }
      if (records?.claimant === 'nobody' && live.every(isPending))
        this.whilePending(attempt, live[0]!);
    } else if (!records && (!attempt.recovered || attempt.startedMs !== undefined)) {
      this.withoutDirectory(attempt, poll);
    } else if (records?.claimant === 'broker') this.end(attempt, attempt.endIfRevoked ?? UNSTARTED);
    else if (records?.claimant === 'job') this.afterRun(attempt, poll);
    else this.afterNoRun(attempt, poll, ticket);
    return [];
  }

  private whilePending(attempt: ShellAttempt, job: BatchJob): void {
    const how = this.dialect.neverStarts(job, attempt.launch);
    const detail = `${this.dialect.name} can never start it: ${job.reason}`;
    if (how) this.revoke(attempt, { how, detail });
    else if (job.hasReason) this.notePending(attempt, job.reason);
  }

  /** The job has recorded its end, but is still listed. Its outcome is waited for, unless a poll without a listing ends it first. */
  private whileLeaving(attempt: ShellAttempt, poll: Poll, { cause }: ExitRecord): void {
    if (!this.leaving.has(attempt)) this.timer.hurry();
    this.leaving.add(attempt);
    if (cause === 'limit' || attempt.isMissing('outcome', poll)) this.afterRun(attempt, poll);
  }

  private afterRun(attempt: ShellAttempt, poll: Poll): void {
    const records = poll.records.get(attempt.key)!;
    const report = this.outcomes.afterRun(attempt, records);
    if (report) this.end(attempt, report, records);
    else if (attempt.isMissing('exit record', poll))
      this.end(attempt, this.outcomes.withoutRecord(attempt), records);
  }

  /** The attempt has no live job, and no claim shows. If NFS hides one, the broker's own claim will fail. */
  private afterNoRun(attempt: ShellAttempt, poll: Poll, ticket?: Ticket): void {
    const fault = poll.records.get(attempt.key)?.fault;
    const report = fault ? unwritable(fault) : this.outcomes.withoutRun(attempt);
    if (report) this.revoke(attempt, report);
    else if (ticket?.wasListed === false) {
      // It may wait where we cannot see it, and so would any other that was sent in its place.
      const detail = `${this.dialect.name} took it, but does not list it; was it sent on to another cluster?`;
      if (attempt.isMissing('listing', poll)) this.revoke(attempt, { how: 'refused', detail });
    } else if (ticket?.acceptedMs !== undefined)
      this.revoke(attempt, { how: 'lost', detail: `it left ${this.dialect.name} before it began` });
    else if (!ticket) {
      if (!attempt.resend) this.revoke(attempt, UNSTARTED);
    } else if (attempt.isMissing('job', poll, LATE_SUBMIT_MS)) attempt.resend = true;
  }

  private noteProgress(attempt: ShellAttempt, records: Records | undefined): void {
    if (!records?.hasBegun) return;
    if (attempt.startedMs === undefined) {
      attempt.startedMs = records.startedMs;
      this.listener.onBegin(attempt.launch.tag, records.startedMs!);
      this.timer.hurry();
    }
    // The next job need not wait for the listing that this one's end does.
    if (!records.ending?.isDoubtful || this.released.has(attempt)) return;
    this.released.add(attempt);
    this.listener.onRelease?.(attempt.launch.tag);
  }
}

/** Strays are our pending jobs that have nothing left to claim, or that repeat an earlier one. */
function straysAmong(byTicket: ReadonlyMap<string, BatchJob[]>, { records }: Poll): BatchJob[] {
  const wanted = [...records.values()].filter((each) => each.claimant !== 'broker' && !each.ending);
  const tickets = new Set(wanted.map(({ ticket }) => ticket));
  return [...byTicket].flatMap(([ticket, jobs]) => {
    const pending = jobs.filter(isPending).sort((a, b) => parseInt(a.id) - parseInt(b.id));
    const keepsOne = tickets.has(ticket) && jobs.every((job) => isPending(job) || hasEnded(job));
    return pending.slice(keepsOne ? 1 : 0);
  });
}

import { setTimeout as delay } from 'node:timers/promises';
import type { SiteSpec } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { Due } from '../polling/poll-timer.ts';
import { LATE_RECORD_MS, type ShellAttempt } from '../shell/attempt.ts';
import type { ExitRecord } from '../shell/wrapper.ts';
import { readLines, type Poll, type Records } from '../shell/poll.ts';
import { ShellSite, unwritable } from '../shell/shell-site.ts';
import {
  UNSTARTED,
  type BatchIdentity,
  type EndReport,
  type Launch,
  type RemoteOptions,
  type SiteListener,
} from '../site.ts';
import { Allowance, type Want } from './allowance.ts';
import { hasEnded, isPending, type BatchJob, type Dialect } from './dialect.ts';
import { needsNoOutcome, Outcomes } from './outcome.ts';
import { DEFINE_CALL, outcomeScript, submitScript } from './scripts.ts';

const MAX_SUBMITS_PER_CYCLE = 20;
/** How long a job may take to be listed. A controller that comes back may answer a poll before an earlier submit. */
const LATE_SUBMIT_MS = 2 * SECOND_MS;
/** A job that has not begun by then is waiting for a reason. */
const USUAL_START_MS = 4 * SECOND_MS;
/** While there are jobs, their records are read at least this often. */
const RECORDS_EVERY_MS = 10 * SECOND_MS;
/** How long a task waits for others of its array, which come as the ends from one poll are taken in. */
const GATHER_MS = 100;
/** How long a job that has recorded its end takes to leave the queue, as a rule. */
const LEAVING_MS = SECOND_MS;

/** An attempt's place in a batch job. */
interface Ticket {
  /** The job's name is the same on every try, so a job is found even if its submit command was never answered. */
  readonly name: string;
  readonly index: number;
  /** When the batch system was first seen to have it. */
  acceptedMs?: number;
  /** Whether the first listing after that showed it, if that came soon. */
  wasListed?: boolean;
  /** When the batch system last had no room for it. */
  refusedMs?: number;
}

/** A batch system that is reached through a shell. Its `Dialect` holds all that is particular to it. */
export class BatchSite extends ShellSite {
  protected readonly allowance: Allowance;
  /** What the present poll asks. With none, it only reads the records. */
  private questions: string | undefined;
  /** How many queries that made, once it is answered. */
  private queriesMade: number | undefined = 0;
  /** The ids of each attempt's jobs that were live when last heard of, and have not been cancelled since. */
  private readonly liveIds = new WeakMap<ShellAttempt, string[]>();
  /** Those that cannot end by their records alone. */
  private readonly unclear = new WeakSet<ShellAttempt>();
  private readonly tickets = new WeakMap<ShellAttempt, Ticket>();
  private readonly outcomes: Outcomes;
  /** Those that have recorded their end, and whose jobs are still listed. */
  private readonly leaving = new WeakSet<ShellAttempt>();
  /** Shrinks until it is within the cluster's limit on an array's size. */
  private largestArray: number;
  /** Shrinks while a limit on submitted jobs refuses whole arrays. */
  private tasksAtOnce: number;
  /** What the batch system said when it last had no room. */
  private whyFull: string | undefined;
  private lastEndMs = -Infinity;

  constructor(
    spec: SiteSpec,
    options: RemoteOptions,
    listener: SiteListener,
    private readonly dialect: Dialect,
  ) {
    super(spec, options, listener, dialect);
    const hasJobs = () => this.attempts.size > 0;
    this.allowance = new Allowance(options.reportEveryMs, spec.reach?.queriesPerMinute, hasJobs);
    this.outcomes = new Outcomes(dialect);
    this.largestArray = this.tasksAtOnce = dialect.largestArray;
  }

  withdraw(tag: string): void {
    this.takeBack(tag);
  }

  protected environmentOf({ environment }: Launch) {
    return Object.fromEntries(
      Object.entries(environment).filter(([name]) => !this.dialect.jobVariables.test(name)),
    );
  }

  protected async launch(attempts: readonly ShellAttempt[]): Promise<void> {
    this.assignTickets(attempts.filter((attempt) => !this.tickets.has(attempt)));
    const due = attempts.filter((attempt) => {
      const ticket = this.tickets.get(attempt);
      const { refusedMs = -Infinity } = ticket ?? {};
      const roomMs = this.lastEndMs > refusedMs - LEAVING_MS ? refusedMs + LEAVING_MS : Infinity;
      return (
        ticket && Math.min(refusedMs + this.options.reportEveryMs, roomMs) <= performance.now()
      );
    });
    const arrays = [...groupBy(due, (attempt) => this.tickets.get(attempt)!.name).values()];
    const full = new Set<string>();
    for (const array of arrays.slice(0, MAX_SUBMITS_PER_CYCLE)) {
      const tasks = array.filter(({ launchable }) => launchable).slice(0, this.tasksAtOnce);
      const quota = quotaOf(array[0]!);
      if (tasks.length === 0 || full.has(quota) || (await this.submit(tasks))) continue;
      full.add(quota);
      const refusedMs = performance.now();
      for (const attempt of due.filter((each) => quotaOf(each) === quota)) {
        const ticket = this.tickets.get(attempt);
        if (ticket) ticket.refusedMs = refusedMs;
        if (attempt.launchable && this.whyFull) this.notePending(attempt, this.whyFull);
      }
    }
    if (due.some((each) => each.launchable && !full.has(quotaOf(each)))) this.timer.wake();
  }

  protected override async cycle(due: Due): Promise<void> {
    if (this.inPhase('uploaded').some(({ launch }) => launch.arrayId !== undefined))
      await delay(GATHER_MS);
    if (!this.closed) await super.cycle(due);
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

  protected reconcile(attempts: readonly ShellAttempt[], poll: Poll) {
    this.queriesMade = poll.lines('called').length;
    return this.questions ? this.withListing(attempts, poll) : this.byRecords(attempts, poll);
  }

  /** A job that ends makes room under a limit on submitted jobs. */
  protected override end(attempt: ShellAttempt, ending: EndReport, records?: Records): void {
    super.end(attempt, ending, records);
    this.lastEndMs = performance.now();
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
      this.noteBegin(attempt, records);
      const isRevoked = records?.claimant === 'broker';
      if (records && needsNoOutcome(records)) this.afterRun(attempt, poll);
      else if (records?.ending) this.unclear.add(attempt);
      else if (!isRevoked && !attempt.stopping) continue;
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
      this.noteBegin(attempt, records);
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

  private failureIn(lines: Poll['lines'], launch?: Launch) {
    const [line] = lines('failure');
    if (line === undefined) return undefined;
    const [, status = '', output = ''] = /^(\d+) (.*)/.exec(line) ?? [];
    return this.dialect.readFailure(status, output, launch);
  }

  /** Names each attempt's job. Tasks that were started together become one array, once all are prepared. */
  private assignTickets(attempts: readonly ShellAttempt[]): void {
    const incomplete = new Set(this.inPhase('new', 'uploading', 'uploaded').map(cohortOf));
    for (const [cohort, tasks] of groupBy(attempts, cohortOf)) {
      if (incomplete.has(cohort)) continue;
      for (const [position, attempt] of tasks.entries()) {
        const index = position % this.largestArray;
        this.tickets.set(attempt, { name: `gridlark-${tasks[position - index]!.key}`, index });
      }
    }
  }

  /** Submits one job or array. Resolves with false if the batch system will take no more for now. */
  private async submit(attempts: readonly ShellAttempt[]): Promise<boolean> {
    const { dialect } = this;
    const tasks = attempts.map((each) => ({ key: each.key, ...this.tickets.get(each)! }));
    const script = submitScript(dialect, attempts[0]!.launch, this.workdir.root, tasks);
    for (const attempt of attempts) {
      attempt.markSent();
      this.liveIds.delete(attempt);
    }
    this.timer.hurry();
    const lines = readLines(await this.shell.run(script));
    const failure = this.failureIn(lines, attempts[0]!.launch);
    if (failure?.kind !== 'no-answer') for (const each of attempts) this.liveIds.set(each, []);
    const [cause] = lines('unwritable');
    if (cause !== undefined) {
      for (const attempt of attempts) this.revoke(attempt, unwritable(cause));
      return true;
    }
    if (!failure) {
      const indexes = tasks.map(({ index }) => index);
      for (const attempt of attempts) {
        const ticket = this.tickets.get(attempt)!;
        const id = dialect.readSubmitted(lines, indexes, ticket.index);
        ticket.acceptedMs = performance.now();
        if (!id) this.liveIds.delete(attempt);
        else {
          this.liveIds.set(attempt, [id]);
          this.noteBatchJob(attempt, { id });
        }
      }
      this.tasksAtOnce = Math.min(2 * this.tasksAtOnce, dialect.largestArray);
      return true;
    }
    const { kind, message } = failure;
    if (kind === 'no-answer') throw new Error(`${dialect.name} does not answer: ${message}`);
    if (kind === 'array-too-large' && tasks.some(({ index }) => index > 0)) {
      this.largestArray = Math.ceil(Math.max(...tasks.map(({ index }) => index)) / 2);
      for (const attempt of attempts) {
        attempt.resend = true;
        this.tickets.delete(attempt);
      }
      return true;
    }
    const how = kind === 'refused' || kind === 'unstarted' ? kind : 'site-fault';
    for (const attempt of attempts) {
      attempt.resend = kind === 'queue-full';
      if (kind === 'queue-full') this.whyFull = message;
      else this.revoke(attempt, { how, detail: `${dialect.name} refused it: ${message}` });
    }
    if (kind === 'queue-full') this.tasksAtOnce = Math.ceil(attempts.length / 2);
    return kind !== 'queue-full';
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
      if (records?.claimant === 'broker' || attempt.stopping) {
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

  /** The job has recorded its end, but is still listed. Only its outcome will say if it ran out of memory. */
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

  /** What a job has recorded of itself, with its node, is final. */
  private noteBatchJob(attempt: ShellAttempt, batchJob: BatchIdentity | undefined): void {
    const known = attempt.batchJob;
    if (!batchJob || known?.node || (batchJob.id === known?.id && !batchJob.node)) return;
    attempt.batchJob = batchJob;
    this.listener.onBatchJob?.(attempt.launch.tag, batchJob);
  }

  private noteBegin(attempt: ShellAttempt, records: Records | undefined): void {
    if (attempt.startedMs !== undefined || !records?.hasBegun) return;
    attempt.startedMs = records.startedMs;
    this.listener.onBegin(attempt.launch.tag, records.startedMs!);
    this.timer.hurry();
  }
}

/** The same for the attempts that count against the same limits on submitted jobs. */
const quotaOf = ({ launch }: ShellAttempt) =>
  JSON.stringify([launch.pool, launch.batchScript?.place]);

/** The same for the attempts that can be one array. */
function cohortOf({ launch, key, cycleNumber }: ShellAttempt): string {
  const { arrayId, pool, needs, limitMs } = launch;
  return arrayId === undefined ? key : JSON.stringify([arrayId, cycleNumber, pool, needs, limitMs]);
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

import { setTimeout as delay } from 'node:timers/promises';
import type { SiteSpec } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { Due } from '../polling/poll-timer.ts';
import type { ShellAttempt } from '../shell/attempt.ts';
import { readLines, type Poll, type Records } from '../shell/poll.ts';
import { ShellSite, unwritable } from '../shell/shell-site.ts';
import type { BatchIdentity, EndReport, Launch, RemoteOptions, SiteListener } from '../site.ts';
import type { Dialect } from './dialect.ts';
import { submitScript } from './scripts.ts';

const MAX_SUBMITS_PER_CYCLE = 20;
/** How long a task waits for others of its array, which come as the ends from one poll are taken in. */
const GATHER_MS = 100;
/** How long a job that has recorded its end takes to leave the queue, as a rule. */
const LEAVING_MS = SECOND_MS;

/** An attempt's place in a batch job. */
export interface Ticket {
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

/** The part of a `BatchSite` that submits attempts, as arrays where it can. */
export abstract class SubmittingSite extends ShellSite {
  /** The ids of each attempt's jobs that were live when last heard of, and have not been cancelled since. */
  protected readonly liveIds = new WeakMap<ShellAttempt, string[]>();
  protected readonly tickets = new WeakMap<ShellAttempt, Ticket>();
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
    protected readonly dialect: Dialect,
  ) {
    super(spec, options, listener, dialect);
    this.largestArray = this.tasksAtOnce = dialect.largestArray;
  }

  withdraw(tag: string): void {
    this.takeBack(tag);
  }

  protected environmentOf(launch: Launch) {
    const stale = this.dialect.jobVariables(launch);
    return Object.fromEntries(
      Object.entries(launch.environment).filter(
        ([name]) => !stale.test(name) || launch.ownVariables?.includes(name),
      ),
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

  /** A job that ends makes room under a limit on submitted jobs. */
  protected override end(attempt: ShellAttempt, ending: EndReport, records?: Records): void {
    super.end(attempt, ending, records);
    this.lastEndMs = performance.now();
  }

  protected failureIn(lines: Poll['lines'], launch?: Launch) {
    const [line] = lines('failure');
    if (line === undefined) return undefined;
    const [, status = '', output = ''] = /^(\d+) (.*)/.exec(line) ?? [];
    return this.dialect.readFailure(status, output, launch);
  }

  /** What a job has recorded of itself, with its node, is final. */
  protected noteBatchJob(attempt: ShellAttempt, batchJob: BatchIdentity | undefined): void {
    const known = attempt.batchJob;
    if (!batchJob || known?.node || (batchJob.id === known?.id && !batchJob.node)) return;
    attempt.batchJob = batchJob;
    this.listener.onBatchJob?.(attempt.launch.tag, batchJob);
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
}

/** The same for the attempts that count against the same limits on submitted jobs. */
const quotaOf = ({ launch }: ShellAttempt) =>
  JSON.stringify([launch.pool, launch.batchScript?.place]);

/** The same for the attempts that can be one array. */
function cohortOf({ launch, key, cycleNumber }: ShellAttempt): string {
  const { arrayId, pool, needs, limitMs, askedGraceMs } = launch;
  return arrayId === undefined
    ? key
    : JSON.stringify([arrayId, cycleNumber, pool, needs, limitMs, askedGraceMs]);
}

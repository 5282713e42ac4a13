/** One shell, from its submission to its end. */
import { createHash, randomBytes } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { Client } from '../../api/client.ts';
import type { JobRequest, JobStatus } from '../../api/schemas.ts';
import { GridlarkError, messageOf } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import { SECOND_MS } from '../../model/units.ts';
import { EXIT } from '../exit.ts';
import { complain } from '../output/print.ts';
import { throughRestarts, warnOfRetry } from '../wait/follow.ts';
import { JobWatch } from './job-watch.ts';
import { Link } from './link.ts';
import { joinStreams, statusAfter, type Ending } from './streams.ts';
import { UserTerminal } from './user-terminal.ts';
import { Watchdog } from './watchdog.ts';

const LEAVING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
const ATTACH_TRIES = 4;
const ATTACH_PAUSE_MS = 2 * SECOND_MS;
/** How long to wait for the broker to record an end: one that needs no explanation, and one that does. */
const RECORD_WAIT_MS = SECOND_MS;
const REASON_WAIT_MS = 45 * SECOND_MS;
const CANCEL_WAIT_MS = 5 * SECOND_MS;
const LOG_TAIL_LINES = 5;

/** Resolves with the exit status. Requests and timers may be left, so the caller must then end the process. */
export async function runShell(request: JobRequest): Promise<number> {
  const signalled = new Promise<number>((resolve) => {
    for (const signal of LEAVING_SIGNALS) process.on(signal, () => resolve(statusAfter(signal)));
  });
  const session = new Session(request);
  // After a signal the answer is still worth a short wait, since only that names the job to cancel.
  const unanswered = await Promise.race([
    session.submit(),
    signalled.then((status) => delay(CANCEL_WAIT_MS, status)),
  ]);
  if (unanswered) return unanswered;
  try {
    return await Promise.race([signalled, session.run()]);
  } finally {
    await session.leave();
  }
}

class Session {
  private readonly client = new Client();
  private readonly watchdog = new Watchdog();
  /** The job is given only its digest. */
  private readonly key = randomBytes(32);
  private id!: string;
  private watch!: JobWatch;
  private terminal: UserTerminal | undefined;
  private needsCancel = true;
  private hasLeft = false;

  constructor(private readonly request: JobRequest) {}

  async submit(): Promise<undefined> {
    const terminal = { keyDigest: createHash('sha256').update(this.key).digest('hex') };
    const job = await this.client.submit({ ...this.request, terminal }, { onRetry: warnOfRetry });
    this.watchdog.setJob(job.id);
    this.id = job.id;
    this.watch = new JobWatch(this.client, job);
  }

  async run(): Promise<number> {
    const link = await this.attach();
    if (this.hasLeft) return EXIT.failed;
    if (UserTerminal.isPresent()) {
      this.terminal = new UserTerminal(this.watchdog);
      const resize = () => link.send('resize', UserTerminal.size());
      process.stdout.on('resize', resize);
      resize();
    }
    const ending = await joinStreams(link, this.terminal);
    this.restoreTerminal();
    if (ending.how === 'left') return ending.status;
    // A cancel now could be recorded in place of the command's own end.
    if (ending.how !== 'disconnected') this.forgetJob();
    await link.close();
    return this.conclude(ending, link);
  }

  /** Restores the terminal, and cancels the job unless it has ended. */
  async leave(): Promise<void> {
    this.hasLeft = true;
    this.restoreTerminal();
    if (this.needsCancel) await Promise.race([this.cancel(), delay(CANCEL_WAIT_MS)]);
  }

  /** Waits for the job, and starts its command. A site that cannot start the job hands it back to the queue. */
  private async attach(): Promise<Link> {
    for (let failures = 0; ;) {
      const job = await this.watch.untilNotQueued();
      if (isFinal(job.state)) throw await this.endedEarly(job);
      const linkOrProblem = await this.connect();
      if (linkOrProblem instanceof Link) return linkOrProblem;
      // The broker may have yet to hear that the job has ended.
      const ended = await this.watch.end(ATTACH_PAUSE_MS);
      if (!ended && this.watch.isRunning(job.attempt) && ++failures === ATTACH_TRIES)
        throw new GridlarkError(
          'failed',
          `cannot attach to job ${this.id} at ${job.site ?? ''}: ${linkOrProblem}`,
        );
    }
  }

  /** Resolves with what went wrong, if the command has not started. */
  private async connect(): Promise<Link | string> {
    let access;
    try {
      access = await throughRestarts(() => this.client.terminalAccess(this.id));
    } catch (error) {
      if (error instanceof GridlarkError && error.code === 'conflict') return error.message;
      throw error;
    }
    if (this.hasLeft) return 'it was cancelled';
    const link = new Link(access);
    const inTerminal = UserTerminal.isPresent();
    link.send('key', this.key);
    link.send('start', inTerminal ? `${UserTerminal.size()} ${process.env.TERM ?? ''}` : '');
    const answered = new AbortController();
    const first = await Promise.race([
      link.messages.next(),
      this.watch.untilAttemptEnds(answered.signal),
    ]);
    answered.abort();
    if (first?.value?.kind !== 'started') {
      await link.close();
      return link.problem();
    }
    if (inTerminal) complain(`job ${this.id} is running at ${access.site}`);
    if (access.inHome)
      complain(
        `${access.site} does not see ${this.request.directory ?? ''}, so the shell starts in the account's home there`,
      );
    return link;
  }

  /** The job's log has only what its setup and its server printed. */
  private async endedEarly(job: JobStatus): Promise<GridlarkError> {
    this.forgetJob();
    const log = await this.client.log(job.id, { stream: 'stderr' }).catch(() => new Uint8Array());
    const lines = Buffer.from(log).toString().replaceAll('gridlark: ', '').split('\n');
    const tail = lines.filter(Boolean).slice(-LOG_TAIL_LINES);
    return new GridlarkError('failed', [endText(job), ...tail].join('\n'));
  }

  private async conclude(ending: Ending, link: Link): Promise<number> {
    const status = ending.how === 'disconnected' ? undefined : ending.status;
    // The site's TERM may reach the command before it reaches the server.
    const isOwnEnd = ending.how === 'exited' && status !== statusAfter('SIGTERM');
    const job = await this.watch.end(isOwnEnd ? RECORD_WAIT_MS : REASON_WAIT_MS);
    if (this.hasLeft) return EXIT.failed;
    if (job) this.forgetJob();
    if (job && job.state !== 'completed' && job.state !== 'failed') {
      complain(endText(job));
      return status || EXIT.failed;
    }
    if (status === undefined)
      throw new GridlarkError('failed', `lost the connection to job ${this.id}: ${link.problem()}`);
    if (ending.how === 'exited') return status;
    complain(`job ${this.id} was stopped; "gridlark show ${this.id}" says why`);
    return status || EXIT.failed;
  }

  private async cancel(): Promise<void> {
    try {
      const cancelled = await this.client.cancel([this.id]);
      this.forgetJob();
      if (cancelled.length > 0) complain(`cancelled job ${this.id}`);
    } catch (error) {
      complain(`job ${this.id} will be cancelled if the broker returns soon: ${messageOf(error)}`);
    }
  }

  private forgetJob(): void {
    this.needsCancel = false;
    this.watchdog.setJob();
  }

  private restoreTerminal(): void {
    this.terminal?.restore();
    this.terminal = undefined;
  }
}

function endText({ id, state, reason }: JobStatus): string {
  return `job ${id} ended (${state})${reason ? `: ${reason}` : ''}`;
}

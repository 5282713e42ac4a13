/** Follows a shell's job at the broker. */
import { setTimeout as delay } from 'node:timers/promises';
import type { Client } from '../../api/client.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { isFinal } from '../../model/job.ts';
import { localTime } from '../output/describe.ts';
import { complain } from '../output/print.ts';
import { PAUSE_MS, throughRestarts, WAIT_SECONDS } from '../wait/follow.ts';

/** The reason for a wait can change while the job's record does not. */
const EXPLAIN_EVERY_SECONDS = 10;

export class JobWatch {
  private told: string | undefined;

  constructor(
    private readonly client: Client,
    private job: JobStatus,
  ) {}

  /** Says why the job waits, and again when that changes. Resolves once it has begun or ended. */
  async untilNotQueued(): Promise<JobStatus> {
    await throughRestarts(() => this.refresh(0));
    // Most jobs that start at once have done so within a second.
    for (let seconds = 1; this.job.state === 'queued'; seconds = EXPLAIN_EVERY_SECONDS)
      await throughRestarts(async () => {
        await this.refresh(seconds);
        if (this.job.state === 'queued') await this.explain();
      });
    return this.job;
  }

  isRunning(attempt: number): boolean {
    return this.job.state === 'running' && this.job.attempt === attempt;
  }

  /** Resolves once this attempt is over. A broker that is away says nothing of that. */
  async untilAttemptEnds(abandoned: AbortSignal): Promise<void> {
    const { attempt } = this.job;
    while (!abandoned.aborted && this.isRunning(attempt))
      await this.refresh(WAIT_SECONDS).catch(() => delay(5 * PAUSE_MS));
  }

  /** The job once it has ended, if the broker says so within this time. */
  async end(withinMs: number): Promise<JobStatus | undefined> {
    const ended = async () => {
      while (!isFinal(this.job.state)) await this.refresh(WAIT_SECONDS);
      return this.job;
    };
    return Promise.race([ended().catch(() => undefined), delay(withinMs, undefined)]);
  }

  private async refresh(waitSeconds: number): Promise<void> {
    const { id, revision: changedAfter } = this.job;
    const [changed] = await this.client.jobs({ id, changedAfter, waitSeconds });
    if (changed && changed.revision > this.job.revision) this.job = changed;
  }

  private async explain(): Promise<void> {
    const { id, state, reason, expectedStartAt } = await this.client.explain(this.job.id);
    const start = expectedStartAt
      ? `It should start at ${localTime(expectedStartAt)}`
      : 'Its start cannot be forecast yet';
    const text = `job ${id} is waiting: ${reason.replace(/\.$/, '')}. ${start}. Ctrl-C cancels it.`;
    // A text that differs only in its figures is no news.
    const gist = text.replace(/ ?\d+(ms|[smhd])?/g, '');
    if (state !== 'queued' || gist === this.told) return;
    complain(text);
    this.told = gist;
  }
}

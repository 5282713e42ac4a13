import { setTimeout as delay } from 'node:timers/promises';
import type { Client } from '../api/client.ts';
import type { JobFilter, JobStatus } from '../api/schemas.ts';
import { GridlarkError } from '../model/errors.ts';
import { isFinal } from '../model/job.ts';
import { formatDuration, MINUTE_MS } from '../model/units.ts';
import { EXIT } from './exit.ts';
import { complain } from './output.ts';

const WAIT_SECONDS = 30;
/** Lets changes gather, so that a flood of short jobs does not become a flood of requests. */
const PAUSE_MS = 50;
/** So many jobs will not end in a moment, so their changes can gather for longer. */
const MANY_JOBS = 500;
const RESTART_PATIENCE_MS = MINUTE_MS;

type JobSource = Pick<Client, 'jobs'>;

/** Follows the jobs that match until every one has ended, and returns them. */
export async function followToEnd(
  source: JobSource,
  filter: JobFilter,
  onChange?: (changed: readonly JobStatus[]) => void,
): Promise<JobStatus[]> {
  const jobs = new Map<string, JobStatus>();
  const open = new Set<string>();
  let changedAfter = 0;
  // Asked for as changes, jobs come with no forecasts, which are dear and of no use here.
  for (let changed = await source.jobs({ ...filter, changedAfter }); ;) {
    for (const job of changed) {
      jobs.set(job.id, job);
      if (isFinal(job.state)) open.delete(job.id);
      else open.add(job.id);
      changedAfter = Math.max(changedAfter, job.revision);
    }
    onChange?.(changed);
    if (open.size === 0) return [...jobs.values()];
    await delay(open.size > MANY_JOBS ? 5 * PAUSE_MS : PAUSE_MS);
    changed = await throughRestarts(() =>
      source.jobs({ ...filter, changedAfter, waitSeconds: WAIT_SECONDS }),
    );
  }
}

/** Jobs outlive their broker, so one that was answering is given time to come back. */
export async function throughRestarts<T>(request: () => Promise<T>): Promise<T> {
  let giveUpAt: number | undefined;
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof GridlarkError && error.code === 'unreachable')) throw error;
      if (giveUpAt === undefined) {
        complain(
          `the broker has gone; waiting up to ${formatDuration(RESTART_PATIENCE_MS)} for it to return`,
        );
        giveUpAt = performance.now() + RESTART_PATIENCE_MS;
      }
      if (performance.now() > giveUpAt) throw new GridlarkError('failed', error.message);
      await delay(5 * PAUSE_MS);
    }
  }
}

/** Names the jobs that did not complete, and sets the exit status by them. */
export function reportShortfalls(jobs: readonly JobStatus[]): void {
  for (const { id, name, state, reason } of jobs) {
    if (state === 'completed') continue;
    complain(`job ${id} (${name}) ${state}: ${reason ?? ''}`);
    process.exitCode = EXIT.failed;
  }
}

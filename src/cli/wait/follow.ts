import { setTimeout as delay } from 'node:timers/promises';
import type { Client } from '../../api/client.ts';
import { MayBeQueuedError } from '../../api/idempotency.ts';
import type { JobFilter, JobStatus } from '../../api/schemas.ts';
import { GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import { formatDuration, MINUTE_MS } from '../../model/units.ts';
import { complain } from '../output/print.ts';

export const WAIT_SECONDS = 30;
/** The pause between two requests for changes, so that many short jobs do not cause as many requests. */
export const PAUSE_MS = 50;
/** With more unfinished jobs than this the pause is longer, since they will not all end soon. */
const MANY_JOBS = 500;
const RESTART_PATIENCE_MS = MINUTE_MS;
const JOBS_IN_A_PAGE = 2000;

export type JobSource = Pick<Client, 'jobs'>;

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

/** Repeats a request while the broker is away, for a limited time. Jobs outlive their broker. */
export async function throughRestarts<T>(request: () => Promise<T>): Promise<T> {
  let giveUpAt: number | undefined;
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!(error instanceof GridlarkError && error.code === 'unreachable')) throw error;
      // It has had that time already.
      if (error instanceof MayBeQueuedError) throw error;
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

export function warnOfRetry(key: string): void {
  complain(`the broker's answer was lost; asking again, with the idempotency key ${key}`);
}

/** The jobs that match, in pages that are never empty. Each page is asked for when it is wanted. */
export async function* pagesOf(
  source: JobSource,
  filter: JobFilter,
): AsyncGenerator<JobStatus[], void> {
  for (let after: string | undefined; ;) {
    const page = await source.jobs({ ...filter, after, limit: JOBS_IN_A_PAGE });
    if (page.length > 0) yield page;
    if (page.length < JOBS_IN_A_PAGE) return;
    after = page.at(-1)!.id;
  }
}

/** What holds up an unfinished job, if it is more than a wait for its turn here or in a site's own queue. */
export function holdUpOf({
  id,
  state,
  site,
  reason,
}: Pick<JobStatus, 'id' | 'state' | 'site' | 'reason'>): string | undefined {
  const unusual = state === 'running' || (state === 'queued' && site === null);
  return unusual && reason ? `job ${id} is still ${state}: ${reason}` : undefined;
}

/** Waits for any number of jobs, while it holds only a few. */
import { setTimeout as delay } from 'node:timers/promises';
import { fellShort, isHeld } from '../../api/job-text.ts';
import type { JobFilter, JobStatus } from '../../api/schemas.ts';
import { GridlarkError } from '../../model/errors.ts';
import { isFinal, JOB_STATES, type JobState } from '../../model/job.ts';
import { EXIT } from '../exit.ts';
import {
  holdUpOf,
  pagesOf,
  PAUSE_MS,
  throughRestarts,
  WAIT_SECONDS,
  type JobSource,
} from './follow.ts';
import { compareIds } from './id-order.ts';
import { LateJobs } from './late-jobs.ts';
import { complain } from '../output/print.ts';

const LONGEST_PAUSE_MS = 1000;
/** The pause between requests grows to this share of the time waited so far. */
const PAUSE_SHARE = 0.02;
const SHORT_STATES: readonly JobState[] = JOB_STATES.filter(
  (state) => isFinal(state) && state !== 'completed',
);
/** Up to this many jobs are read in one request, instead of one request for each state. */
const FEW_JOBS = 100;

/**
 * Waits for a job or an array, or with no id for every job. Then it names those that did not complete,
 * and sets the exit status by them. It also names those that ended late.
 */
export async function waitForEnd(client: JobSource, id: string | undefined): Promise<void> {
  // Asked for as changes, jobs come with no forecasts, which are dear and of no use here.
  const narrow = (filter: JobFilter) => ({ id, changedAfter: 0, ...filter });
  const source = { jobs: (filter = {}) => throughRestarts(() => client.jobs(narrow(filter))) };
  const unfinished = { unfinished: true, limit: 1 };
  const begunMs = performance.now();
  const told = new Set<string | null>();

  // With no broker at all, `wait --all` fails at once.
  let [open] = await (id === undefined ? client : source).jobs(narrow(unfinished));
  let late: LateJobs;
  do {
    for (; open; [open] = await source.jobs(unfinished)) {
      const [cause, holdUp] = isHeld(open)
        ? ['held', `job ${open.id} is held, and waits for "gridlark release"`]
        : [open.reason, holdUpOf(open)];
      if (holdUp && !told.has(cause)) complain(holdUp);
      if (holdUp) told.add(cause);
      const pauseMs = PAUSE_SHARE * (performance.now() - begunMs);
      await delay(Math.min(Math.max(PAUSE_MS, pauseMs), LONGEST_PAUSE_MS));
      await untilChanged(source, open, id);
    }
    late = new LateJobs();
    if (await reportShortfalls(source, id, late)) break;
    // A job that was retried while the ended ones were being read is in neither list.
    [open] = await source.jobs(unfinished);
  } while (open);
  late.report();
}

async function untilChanged(source: JobSource, job: JobStatus, askedFor: string | undefined) {
  try {
    await source.jobs({ id: job.id, changedAfter: job.revision, waitSeconds: WAIT_SECONDS });
  } catch (error) {
    // It has ended and been pruned, and so is no longer one of all the jobs.
    const gone = error instanceof GridlarkError && error.code === 'not-found';
    if (!gone || askedFor !== undefined) throw error;
  }
}

/** Names the jobs that did not complete, and returns whether there were any. Those that were late go to `late`. */
async function reportShortfalls(
  source: JobSource,
  id: string | undefined,
  late: LateJobs,
): Promise<boolean> {
  const first = id === undefined ? undefined : await source.jobs({ limit: FEW_JOBS });
  const filters: JobFilter[] = [
    ...SHORT_STATES.map((state) => ({ state })),
    { state: 'completed', late: true },
  ];
  const jobs =
    first && first.length < FEW_JOBS
      ? first
      : inOrderOfSubmission(filters.map((filter) => eachJob(source, filter)));
  let any = false;
  for await (const job of jobs) {
    late.add(job);
    if (!fellShort(job)) continue;
    complain(`job ${job.id} (${job.name}) ${job.state}: ${job.reason ?? ''}`);
    process.exitCode = EXIT.failed;
    any = true;
  }
  return any;
}

async function* eachJob(
  source: JobSource,
  filter: JobFilter,
): AsyncGenerator<JobStatus, undefined> {
  for await (const page of pagesOf(source, filter)) yield* page;
}

/** Merges lists that are each in the order of submission. */
async function* inOrderOfSubmission(lists: readonly AsyncIterator<JobStatus, undefined>[]) {
  const heads = [];
  for (const list of lists) heads.push({ list, job: (await list.next()).value });
  for (;;) {
    const [next] = heads.filter(({ job }) => job).sort((a, b) => compareIds(a.job!.id, b.job!.id));
    if (!next) return;
    yield next.job!;
    next.job = (await next.list.next()).value;
  }
}

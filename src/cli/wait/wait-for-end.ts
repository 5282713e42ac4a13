/** Waits for any number of jobs, while it holds only a few. */
import { setTimeout as delay } from 'node:timers/promises';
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
import { lateText } from '../output/describe.ts';
import { FirstFew } from '../output/first-few.ts';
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
  let few: JobStatus[] | undefined;
  do {
    for (; open; [open] = await source.jobs(unfinished)) {
      const holdUp = holdUpOf(open);
      if (holdUp && !told.has(open.reason)) complain(holdUp);
      if (holdUp) told.add(open.reason);
      const pauseMs = PAUSE_SHARE * (performance.now() - begunMs);
      await delay(Math.min(Math.max(PAUSE_MS, pauseMs), LONGEST_PAUSE_MS));
      await untilChanged(source, open, id);
    }
    const first = id === undefined ? undefined : await source.jobs({ limit: FEW_JOBS });
    few = first && first.length < FEW_JOBS ? first : undefined;
    if (await reportShortfalls(source, few)) break;
    // A job that was retried while the ended ones were being read is in neither list.
    [open] = await source.jobs(unfinished);
  } while (open);
  await reportLate(few ?? eachJob(source, { late: true }));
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

/**
 * Names the jobs that did not complete, and returns whether there were any.
 * @param few all the jobs, if they are few.
 */
async function reportShortfalls(source: JobSource, few: JobStatus[] | undefined): Promise<boolean> {
  const jobs =
    few?.filter(({ state }) => SHORT_STATES.includes(state)) ??
    inOrderOfSubmission(SHORT_STATES.map((state) => eachJob(source, { state })));
  let any = false;
  for await (const job of jobs) {
    complain(`job ${job.id} (${job.name}) ${job.state}: ${job.reason ?? ''}`);
    process.exitCode = EXIT.failed;
    any = true;
  }
  return any;
}

/** One line for a job or an array, however many of its tasks ended late. */
async function reportLate(jobs: Iterable<JobStatus> | AsyncIterable<JobStatus>): Promise<void> {
  const lines = new FirstFew();
  let last: { id: string; name: string; lateSeconds: number; lateTasks: number } | undefined;
  const addLine = () =>
    last &&
    lines.add(
      `job ${last.id} (${last.name}) ended ${last.lateTasks > 0 ? 'with ' : ''}${lateText(last) ?? ''}`,
    );
  for await (const { id: taskId, name, lateSeconds } of jobs) {
    if (!lateSeconds) continue;
    const [id = '', task] = taskId.split('.');
    if (last?.id !== id) {
      addLine();
      last = { id, name, lateSeconds, lateTasks: 0 };
    }
    last.lateSeconds = Math.max(last.lateSeconds, lateSeconds);
    if (task !== undefined) last.lateTasks++;
  }
  addLine();
  if (lines.count > 0) complain(lines.join('\n'));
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

function compareIds(a: string, b: string): number {
  const taskOf = (id: string) => Number(id.split('.')[1] ?? 0);
  return Number.parseInt(a) - Number.parseInt(b) || taskOf(a) - taskOf(b);
}

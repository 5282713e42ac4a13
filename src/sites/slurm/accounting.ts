/** Reads a cluster's last weeks with `sacct`. Its database serves everyone, so the requests are few and small. */
import { clamp } from '../../model/clamp.ts';
import { ENOUGH_PAST_JOBS, type PoolPartitions } from '../../model/partitions.ts';
import { OWN_USER } from '../../model/reports.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { readCount, readLines } from '../shell/poll.ts';
import { quoteAll } from '../shell/shell-text.ts';
import type { SiteClock } from '../shell/site-clock.ts';
import type { Accounting } from '../site.ts';
import { NO_ACCOUNTING, PRIVATE_DATA, readConfig } from './config.ts';
import { readFailure } from './failures.ts';
import { listJobs } from './listing.ts';
import { parseJob, type SlurmJob } from './queue.ts';

/** No names, of users or of jobs. */
const COLUMNS = 'JobID,UID,Partition,AllocCPUS,ReqCPUS,Timelimit,Eligible,Start,End,State,ReqTRES';

const FURTHEST_MS = 28 * DAY_MS;
const WINDOW_MS = { first: 3 * HOUR_MS, least: 10 * MINUTE_MS, most: FURTHEST_MS };
/** Windows grow and shrink towards this many jobs, by at most these factors at a time. */
const JOBS_A_REQUEST = 5000;
const [GROWTH, SHRINKING] = [16, 4];
const MOST_REQUESTS = 40;
const MOST_JOBS = 10 * ENOUGH_PAST_JOBS;

interface Source {
  readonly pools: readonly PoolPartitions[];
  readonly clock: SiteClock;
  /** Runs a script of one query, when the cluster may be asked. It may use `call` and `tell`. */
  readonly run: (script: string) => Promise<string>;
}

type Answer =
  | { readonly jobs: SlurmJob[] }
  | { readonly failure: 'too-slow' | 'too-wide' | 'no-answer' | 'refused'; readonly why: string };

export async function readAccounting(source: Source): Promise<Accounting> {
  // The accounting has a PrivateData of its own, which `scontrol` does not show.
  const lines = readLines(await source.run('call sacctmgr show config && tell config; true'));
  if (readConfig({ lines }).hidesOthers) return { whyNot: `${PRIVATE_DATA} in the accounting` };

  const { found, refusal } = await readWindows(source);
  const jobs = listJobs(found, lines('uid')[0], source.clock).filter(({ isHeld }) => !isHeld);
  if (jobs.length === 0) return { whyNot: refusal ?? 'the accounting has no recent jobs' };
  const isKnownPublic = lines('config').some((line) => line.startsWith('PrivateData'));
  return isKnownPublic || jobs.some(({ user }) => user !== OWN_USER)
    ? { jobs }
    : { whyNot: 'the accounting shows no jobs but yours, as it does under PrivateData' };
}

/** Goes back from now, and asks only about the pools that have too few jobs so far. */
async function readWindows({ pools, run }: Source) {
  /** A job is in every window in which it waited or ran. */
  const found = new Map<string, SlurmJob>();
  const counts = new Map(pools.map((pool) => [pool, 0]));
  let [reachedMs, windowMs, widestMs] = [0, WINDOW_MS.first, WINDOW_MS.most];
  let refusal: string | undefined;
  for (let requests = 0; requests < MOST_REQUESTS && found.size < MOST_JOBS; requests++) {
    const wanting = pools.filter((pool) => counts.get(pool)! < ENOUGH_PAST_JOBS);
    if (wanting.length === 0 || reachedMs >= FURTHEST_MS) break;
    const fromMs = Math.min(FURTHEST_MS, reachedMs + windowMs);
    const answer = readAnswer(await run(question(wanting, fromMs, reachedMs)));
    if ('jobs' in answer) {
      const added = answer.jobs.filter((job) => !found.has(keyOf(job)));
      for (const job of added) found.set(keyOf(job), job);
      for (const pool of wanting) counts.set(pool, counts.get(pool)! + countIn(pool, added));
      reachedMs = fromMs;
      windowMs *= clamp(JOBS_A_REQUEST / (added.length || 1), 1 / SHRINKING, GROWTH);
    } else if (answer.failure.startsWith('too-') && windowMs > WINDOW_MS.least) {
      widestMs = windowMs / SHRINKING;
    } else if (answer.failure === 'no-answer' || answer.failure === 'too-slow') {
      throw new Error(answer.why);
    } else {
      refusal = answer.why;
      break;
    }
    windowMs = clamp(windowMs, WINDOW_MS.least, widestMs);
  }
  return { found: [...found.values()], refusal };
}

const keyOf = ({ id, tasks, submittedMs }: SlurmJob) => `${id} ${tasks[0]?.first} ${submittedMs}`;

const countIn = ({ sharing }: PoolPartitions, jobs: readonly SlurmJob[]) =>
  jobs.filter(({ partitions }) => partitions.some((name) => sharing.includes(name))).length;

/** Times count back from the cluster's own now, so no zone is involved. As time passes, windows overlap. */
function question(pools: readonly PoolPartitions[], fromMs: number, toMs: number): string {
  const ago = (ms: number) => (ms === 0 ? 'now' : `now-${Math.round(ms / SECOND_MS)}`);
  const partitions = new Set(pools.flatMap(({ sharing }) => sharing));
  const options = [
    `--starttime=${ago(fromMs)}`,
    `--endtime=${ago(toMs)}`,
    `--partition=${[...partitions].join()}`,
    `--format=${COLUMNS}`,
  ];
  return `call sacct --allusers --allocations --duplicates --noheader --parsable2 --noconvert ${quoteAll(options)} && tell row; true`;
}

function readAnswer(reply: string): Answer {
  const lines = readLines(reply);
  const [, status, output = ''] = /^(\d+) (.*)/.exec(lines('failure')[0] ?? '') ?? [];
  if (!status) return { jobs: lines('row').flatMap(parseRow) };
  if (status === '124' || status === '137') return { failure: 'too-slow', why: 'sacct timed out' };
  if (status === '127') return { failure: 'refused', why: 'there is no sacct' };
  if (/storage is disabled/i.test(output)) return { failure: 'refused', why: NO_ACCOUNTING };
  const { kind, message } = readFailure('1', output);
  if (kind === 'no-answer') return { failure: kind, why: message };
  const failure = /too wide|too large/i.test(message) ? 'too-wide' : 'refused';
  return { failure, why: `sacct refuses: ${message}` };
}

/** Reads a row as the line that `squeue` would print, had the job been submitted when it became eligible. */
function parseRow(row: string): SlurmJob[] {
  const [
    name = '',
    uid,
    partitions,
    given,
    asked,
    limit,
    eligible,
    start,
    end,
    state = '',
    tres = '',
  ] = row.split('|');
  const [, id, tasks = ''] = /^(\d[\d+]*)(?:_\[?([^\]]*)\]?)?$/.exec(name) ?? [];
  if (!id) return [];
  const cpus = readCount(given) || readCount(asked);
  const [gres] = /gres\/gpu=\d+/.exec(tres) ?? [];
  const job = parseJob(
    [
      id,
      tasks,
      uid,
      state.split(' ')[0],
      partitions,
      cpus,
      eligible,
      start,
      end,
      limit,
      1,
      gres,
    ].join('|'),
  );
  // A run that was requeued or resized is over, though its job is not.
  return [Number.isNaN(job.endMs) ? job : { ...job, phase: 'ended' }];
}

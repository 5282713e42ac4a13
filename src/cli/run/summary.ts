import { relative } from 'node:path';
import { fellShort, stateText } from '../../api/job-text.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { writeResults } from '../../formats/results.ts';
import { groupBy } from '../../model/group-by.ts';
import type { JobResult } from '../../model/results.ts';
import { formatCost, formatDuration, LEAST_COST_SHOWN, SECOND_MS } from '../../model/units.ts';
import { plural, listSome } from '../../model/words.ts';
import type { Run } from '../../report/subject.ts';
import { digestOf } from '../../simulator/digest/digest.ts';
import { measure } from '../../simulator/metrics.ts';
import { measurePromises } from '../../simulator/promises.ts';
import { localTime } from '../output/describe.ts';
import { figure, print, printable } from '../output/print.ts';
import { promiseFields } from '../output/promise-report.ts';
import type { StartedRun } from './start.ts';

const MOST_FAILURES_SHOWN = 20;

/** Writes the run's results, and tells the user how it went and where to look. Returns a way to get the report's part. */
export async function summarise(
  jobs: readonly JobStatus[],
  { service, insight }: StartedRun,
  directory: string,
  deadline: string | undefined,
): Promise<() => Pick<Run, 'metrics' | 'failures' | 'late' | 'digest'>> {
  const results = jobs.map(resultOf);
  const grid = { sites: await service.sites() };
  const metrics = measure(results, grid);
  writeResults(directory, results, metrics);

  const counts = [...groupBy(jobs, stateText)].map(
    ([state, group]) => `${figure(group.length)} ${state}`,
  );
  print(
    `${plural(jobs.length, 'job')} in ${formatDuration(metrics.makespan * SECOND_MS)}: ${counts.join(', ')}.`,
  );
  if (deadline !== undefined) print(wholeOutcome(jobs, deadline));
  const { met, total } = metrics.deadlines;
  const due = total - results.filter((job, at) => job.deadlineMs && jobs[at]!.skipped).length;
  if (due > 0) print(`Deadlines met: ${figure(met)} of ${figure(due)}.`);
  // As in `gridlark promises`, a promise is void if its job ended in time without completing.
  const promised = results.filter(({ promise }) => promise);
  const judged = results.filter(
    ({ promise, state }, at) => promise && (state === 'completed' || jobs[at]!.lateSeconds),
  );
  const { firm, likely } = measurePromises(judged, total);
  for (const [what, value] of promiseFields({ ...metrics.promises, firm, likely }))
    print(`${what}: ${value}.`);
  if (judged.length < promised.length)
    print(
      `Void promises: ${figure(promised.length - judged.length)}, for jobs that did not complete.`,
    );
  const amended = jobs.filter((job) => job.asked);
  if (amended.length > 0) print(`Took a counter-offer: ${listSome(amended.map(label))}.`);
  if (metrics.cost >= LEAST_COST_SHOWN) print(`Cost: ${formatCost(metrics.cost)}.`);

  const late = jobs
    .flatMap((job) =>
      job.lateSeconds ? { name: label(job), lateMs: Math.round(job.lateSeconds * SECOND_MS) } : [],
    )
    .sort((a, b) => b.lateMs - a.lateMs);
  if (late.length > 0)
    print(
      `Late: ${listSome(late.map(({ name, lateMs }) => `${name} by ${formatDuration(lateMs)}`))}.`,
    );
  const failures = jobs.filter(({ state }) => state !== 'completed' && state !== 'cancelled');
  for (const job of failures.slice(0, MOST_FAILURES_SHOWN)) {
    print(
      `\n${label(job)} ${job.state}: ${printable(job.reason ?? '')}\n  command  ${printable(job.command.at(-1) ?? '')}`,
    );
    const attempt = (await service.job(job.id)).attempts.at(-1);
    if (attempt)
      print(
        `  output   ${shortest(attempt.stdoutPath)}\n  errors   ${shortest(attempt.stderrPath)}`,
      );
  }
  if (failures.length > MOST_FAILURES_SHOWN)
    print(`\njobs.csv lists the other ${figure(failures.length - MOST_FAILURES_SHOWN)}.`);
  const cancelled = jobs.filter((job) => job.state === 'cancelled' && fellShort(job));
  if (cancelled.length > 0) print(`\nCancelled: ${listSome(cancelled.map(label))}.`);
  const skipped = jobs.filter((job) => job.skipped);
  if (skipped.length > 0) print(`\nSkipped, as not needed: ${listSome(skipped.map(label))}.`);

  print(`\nResults are in ${printable(directory)}.`);
  if (jobs.some(fellShort))
    print('Run the same command with --resume to do only what did not complete.');
  return () => ({
    metrics,
    failures: [...failures, ...cancelled]
      .slice(0, MOST_FAILURES_SHOWN)
      .map((job) => ({ name: label(job), state: job.state, reason: job.reason ?? '' })),
    late: { jobs: late.length, latest: late.slice(0, MOST_FAILURES_SHOWN) },
    digest: digestOf(results, grid, insight?.()),
  });
}

/** Whether the deadline for the whole file was met. */
function wholeOutcome(jobs: readonly JobStatus[], deadline: string): string {
  const subject = `The deadline of ${localTime(deadline) ?? ''} was`;
  const short = jobs.filter(fellShort).length;
  if (short > 0) return `${subject} not met: ${plural(short, 'job')} did not complete.`;
  const endMs = jobs.reduce((last, job) => Math.max(last, Date.parse(job.finishedAt!)), 0);
  const spareMs = Date.parse(deadline) - endMs;
  return spareMs >= 0
    ? `${subject} met, with ${formatDuration(spareMs)} to spare.`
    : `${subject} missed by ${formatDuration(-spareMs)}.`;
}

export function label({ name, id }: Pick<JobStatus, 'id' | 'name'>): string {
  const task = id.split('.')[1];
  return printable(task === undefined ? name : `${name}[${task}]`);
}

function shortest(path: string): string {
  const nearby = relative('', path);
  return printable(nearby.startsWith('..') ? path : nearby);
}

/** A job as a row of `jobs.csv`, with times on the Unix clock. */
function resultOf(job: JobStatus): JobResult {
  const ms = (iso: string | null) => (iso === null ? undefined : Date.parse(iso));
  const promised = job.promisedAtSubmission && !job.asked ? job : undefined;
  return {
    id: job.id,
    name: job.name,
    user: job.user,
    state: job.state,
    site: job.site ?? undefined,
    pool: job.pool ?? undefined,
    cpus: job.cpus,
    submitMs: Date.parse(job.submittedAt),
    startMs: ms(job.startedAt),
    finishMs: job.startedAt ? ms(job.finishedAt) : undefined,
    limitMs: job.limitSeconds === null ? undefined : job.limitSeconds * SECOND_MS,
    deadlineMs: ms((job.asked ?? job).deadline),
    promise: promised?.promise ?? undefined,
    probability: promised?.probability ?? undefined,
    chance: job.asked ? undefined : (job.chance ?? undefined),
    cost: job.cost,
  };
}

/** Chooses, among a user's earlier runs of one program, those that say most about a job. */
import { mean } from 'simple-statistics';
import type { Job } from '../../engine/policy.ts';
import { formatDuration, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import {
  editedSince,
  hadMuchShorterLimit,
  hadMuchSmallerInput,
  hadMuchSmallerTask,
  likenessOf,
  OTHER_WORK,
  SAME_COMMAND,
  SAME_PROGRAM,
  SIBLING,
  variantOf,
  type PastRun,
} from './likeness.ts';
import { JITTER_MS, type Sample } from './run-times.ts';

/** How many runs one of each kind of likeness counts as. */
const WEIGHTS = [1, 1, 0.8, 0.4, 0.2];

/** Less like runs are added only while the closer ones are fewer than this. */
const ENOUGH_RUNS = 24;
const MOST_RUNS = 60;
/** Each run counts this much of the next later one. */
const RECENCY = 0.985;

/** Logged runs that were submitted this close together are taken for one sweep. */
const SWEEP_MS = 5 * SECOND_MS;
const TRUST = { unnamed: 0.35, inSweep: 0.4, shortInSweep: 0.05 };

export interface LikeRuns {
  /** The closest kind first, and within a kind the latest. */
  readonly samples: readonly Sample[];
  /** The closest runs that completed, as they were measured. */
  readonly closest: readonly PastRun[];
  /** Their kind of likeness. */
  readonly closestKind: number;
}

/**
 * @param runs latest first.
 * @param isUsual as for `likenessOf`.
 */
export function likeRuns(job: Job, runs: readonly PastRun[], isUsual: boolean): LikeRuns {
  const byKind = WEIGHTS.map((): PastRun[] => []);
  for (const run of runs) byKind[likenessOf(run, job, isUsual)]!.push(run);
  const samples: Sample[] = [];
  const repeats = new Map<string, number>();
  let closest: PastRun[] = [];
  let [closestKind, closestMs, completed, recency] = [-1, 0, 0, 1];
  for (const [kind, some] of byKind.entries()) {
    if (completed >= ENOUGH_RUNS) break;
    if (some.length === 0) continue;
    const taken = latest(some, (kind >= SAME_PROGRAM ? ENOUGH_RUNS : MOST_RUNS) - completed);
    const timeOf = (run: PastRun) =>
      Math.min(job.limitMs, kind >= SAME_PROGRAM && run.completed ? scaledMs(run, job) : run.ms);
    const done = taken.filter((run) => run.completed);
    // The library's `geometricMean` multiplies, which overflows with a few dozen long runs.
    const usualMs = done.length === 0 ? 0 : Math.exp(mean(done.map(timeOf).map(Math.log)));
    if (closest.length === 0) [closest, closestKind, closestMs] = [done, kind, usualMs];
    // Less like runs show how much the time varies. Its usual length is that of the closest.
    const isAsBefore = closestKind === SIBLING && spans(done, closestMs);
    const scale = usualMs > 0 && !isAsBefore ? closestMs / usualMs : 1;
    taken.forEach((run, index) => {
      const trust = job.work
        ? trustInLive(run, kind, repeats)
        : trustInLogged(run, taken[index + 1], job);
      const weight = trust * WEIGHTS[kind]! * recency;
      const array = run.array === '' ? undefined : run.submitMs;
      samples.push({ ms: timeOf(run) * scale, completed: run.completed, weight, array });
      if (run.completed) recency *= RECENCY;
    });
    completed += done.length;
  }
  return { samples, closest, closestKind: closest.length > 0 ? closestKind : -1 };
}

/** Whether the tasks of the latest array among these runs took both about this time and far longer. */
function spans(runs: readonly PastRun[], ms: number): boolean {
  const tasks = runs.filter(({ array }) => array !== '' && array === runs[0]!.array);
  return (
    tasks.some((task) => task.ms <= ms + JITTER_MS) &&
    tasks.some((task) => task.ms > 2 * ms + JITTER_MS)
  );
}

/** The latest runs, as far back as the given number of completed ones. */
function latest(runs: readonly PastRun[], completed: number): readonly PastRun[] {
  const last = runs.findIndex((run) => run.completed && --completed === 0);
  return last < 0 ? runs : runs.slice(0, last + 1);
}

/** Such as "14 runs of train.py, 12m to 19m". */
export function describeRuns(job: Job, { closest, closestKind, samples }: LikeRuns): string {
  const timesMs = closest.map(({ ms }) => ms);
  const longestMs = Math.max(...timesMs);
  const range = [...new Set([Math.min(...timesMs), longestMs].map(formatDuration))].join(' to ');
  const label = job.work?.label ?? (job.name || "this user's jobs");
  const runs =
    closestKind === SIBLING
      ? `${plural(closest.length, 'finished task')} of its array`
      : `${plural(closest.length, 'run')} of ${label}${differenceOf(job, closest, closestKind)}`;
  const isScaled =
    closestKind >= SAME_PROGRAM && closest.some((run) => scaledMs(run, job) !== run.ms);
  const others = samples.filter(({ completed }) => completed).length - closest.length;
  const longer = samples.filter(({ completed, ms }) => !completed && ms > longestMs).length;
  return [
    `${runs}, ${range}`,
    isScaled && "scaled to this job's limit and CPUs",
    others > 0 && `and ${plural(others, 'other run')}`,
    longer > 0 && `and ${longer} that ran for longer without completing`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** What sets all these runs apart from the job. */
function differenceOf(job: Job, runs: readonly PastRun[], kind: number): string {
  const { work } = job;
  if (!work) return '';
  const edits = runs.map((run) => editedSince(run, work));
  if (edits.every((edit) => edit === 'script')) return ' before it was edited';
  if (edits.every(Boolean)) return ' before its configuration file was edited';
  if (runs.every((run) => run.variables !== work.variables))
    return ' with other environment variables';
  const isRepeat = (run: PastRun) => run.variant === variantOf(work, run.task);
  if (kind !== OTHER_WORK) return runs.some(isRepeat) ? '' : ' with other arguments';
  if (runs.every((run) => hadMuchShorterLimit(run, job))) return ' with a much shorter limit';
  if (runs.every((run) => isRepeat(run) && hadMuchSmallerTask(run, work)))
    return ' with much smaller task numbers';
  if (edits.some(Boolean)) return ' that differ much from this job';
  return runs.every((run) => hadMuchSmallerInput(run, work))
    ? ' with much smaller inputs'
    : ' with very different arguments';
}

/**
 * How far a run of a known command is trusted. Repeats of one other command cannot show how the arguments
 * change the time, so together they count as only a few runs. So do all the runs of other work.
 */
function trustInLive(run: PastRun, kind: number, repeats: Map<string, number>): number {
  if (kind <= SAME_COMMAND || !run.completed) return 1;
  const command = kind === OTHER_WORK ? '' : run.variant;
  const count = (repeats.get(command) ?? 0) + 1;
  repeats.set(command, count);
  return 1 / count;
}

/**
 * How far a run in a log is trusted. A log has no commands, so its runs may be of other work. Nor does it say
 * which runs crashed, and a sweep that crashes looks like many short runs.
 */
function trustInLogged(run: PastRun, before: PastRun | undefined, { name }: Job): number {
  const trust = name === '' ? TRUST.unnamed : 1;
  if (!before || Math.abs(run.submitMs - before.submitMs) > SWEEP_MS) return trust;
  const mayHaveCrashed = run.ms < Math.min(MINUTE_MS, run.limitMs / 50);
  return trust * (mayHaveCrashed ? TRUST.shortInSweep : TRUST.inSweep);
}

/** A user who raises the limit expects a longer run, and fewer CPUs may make it longer too. */
function scaledMs({ ms, limitMs, cpus }: PastRun, job: Job): number {
  const byLimit = limitMs > 0 && job.limitMs < Infinity ? job.limitMs / limitMs : 1;
  // Where the program is unknown, the limit is the only guide to what a job is.
  const isKnown = job.work !== undefined || job.name !== '';
  return ms * (isKnown ? Math.max(1, byLimit, cpus / job.cpus) : byLimit);
}

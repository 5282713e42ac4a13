/** Chooses, among a user's earlier runs of one program, those that say most about a job. */
import type { Job } from '../../engine/policy.ts';
import { formatDuration } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import type { Sample } from './run-times.ts';

/** An earlier run. It is saved as JSON, so a limit of 0 stands for none. */
export type PastRun = {
  /** At speed 1. */
  readonly ms: number;
  readonly completed: boolean;
  readonly limitMs: number;
  readonly cpus: number;
  /** As `Work.variant`, or empty if the command is unknown. */
  readonly variant: string;
  /** Its array's id and time of submission, or empty. */
  readonly array: string;
};

/** The kinds of likeness, closest first. */
const KINDS = [
  { isLike: (run, job) => run.array !== '' && run.array === arrayKeyOf(job), weight: 1 },
  { isLike: (run, job) => run.variant === job.work?.variant && run.cpus === job.cpus, weight: 1 },
  { isLike: (run, job) => run.limitMs === limitKeyOf(job) && run.cpus === job.cpus, weight: 0.8 },
  { isLike: () => true, weight: 0.4 },
] satisfies { isLike: (run: PastRun, job: Job) => boolean; weight: number }[];

/** Less like runs are added only while the closer ones are fewer than this. */
const ENOUGH_RUNS = 24;
const MOST_RUNS = 60;
/** Each run counts this much of the next later one. */
const RECENCY = 0.985;

export interface LikeRuns {
  /** The closest kind first, and within a kind the latest. */
  readonly samples: readonly Sample[];
  /** Whether the closest are tasks of the job's own array. */
  readonly areSiblings: boolean;
  /** The closest runs that completed, as they were measured. */
  readonly closest: readonly PastRun[];
}

export function arrayKeyOf({ array, submitMs }: Job): string {
  return array ? `${array.id}@${submitMs}` : '';
}

export function limitKeyOf({ limitMs }: Job): number {
  return limitMs === Infinity ? 0 : limitMs;
}

/** @param runs latest first. */
export function likeRuns(job: Job, runs: readonly PastRun[]): LikeRuns {
  const byKind = KINDS.map((): PastRun[] => []);
  for (const run of runs) byKind[KINDS.findIndex(({ isLike }) => isLike(run, job))]!.push(run);
  const samples: Sample[] = [];
  let closest: PastRun[] = [];
  let [closestKind, closestMs, completed] = [-1, 0, 0];
  for (const [kind, some] of byKind.entries()) {
    if (completed >= ENOUGH_RUNS) break;
    const taken = some.slice(0, MOST_RUNS - completed);
    const timeOf = (run: PastRun) =>
      Math.min(job.limitMs, kind === KINDS.length - 1 ? scaledMs(run, job) : run.ms);
    const done = taken.filter((run) => run.completed);
    const usualMs = done.length === 0 ? 0 : geometricMean(done.map(timeOf));
    if (closest.length === 0) [closest, closestKind, closestMs] = [done, kind, usualMs];
    // Less like runs show how much the time varies. Its usual length is that of the closest.
    const scale = usualMs > 0 ? closestMs / usualMs : 1;
    for (const run of taken) {
      const weight = KINDS[kind]!.weight * RECENCY ** samples.length;
      samples.push({ ms: timeOf(run) * scale, completed: run.completed, weight });
    }
    completed += done.length;
  }
  return { samples, closest, areSiblings: closestKind === 0 && closest.length > 0 };
}

/** Such as "14 runs of train.py, 12m to 19m". */
export function describeRuns(job: Job, { closest, areSiblings, samples }: LikeRuns): string {
  const timesMs = closest.map(({ ms }) => ms);
  const ends = new Set([Math.min(...timesMs), Math.max(...timesMs)].map(formatDuration));
  const range = [...ends].join(' to ');
  const more = samples.filter(({ completed }) => completed).length - closest.length;
  const rest = more > 0 ? `, and ${plural(more, 'less like run')}` : '';
  if (areSiblings)
    return `${plural(closest.length, 'finished task')} of its array, ${range}${rest}`;
  const label = job.work?.label ?? (job.name || "this user's jobs");
  const differs = job.work && closest.every(({ variant }) => variant !== job.work?.variant);
  const what = `${label}${differs ? ' with other arguments' : ''}`;
  return `${plural(closest.length, 'run')} of ${what}, ${range}${rest}`;
}

/** A user who raises the limit expects a longer run, and fewer CPUs may make it longer too. */
function scaledMs({ ms, limitMs, cpus }: PastRun, job: Job): number {
  const byLimit = limitMs > 0 && job.limitMs < Infinity ? job.limitMs / limitMs : 1;
  // Where the program is unknown, the limit is the only guide to what a job is.
  const isKnown = job.work !== undefined || job.name !== '';
  return ms * (isKnown ? Math.max(1, byLimit, cpus / job.cpus) : byLimit);
}

function geometricMean(values: readonly number[]): number {
  return Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
}

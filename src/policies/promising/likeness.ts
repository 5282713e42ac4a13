/** How like a job an earlier run of its program is. */
import { mean, sampleCorrelation } from 'simple-statistics';
import type { Job } from '../../engine/policy.ts';
import type { Work } from '../../model/job.ts';

/** An earlier run. It is saved as JSON, so a limit of 0 stands for none. */
export type PastRun = Pick<Work, 'edition' | 'variables' | 'shape' | 'numbers' | 'sizes'> & {
  /** At speed 1. */
  readonly ms: number;
  readonly completed: boolean;
  readonly limitMs: number;
  readonly cpus: number;
  /** By `variantOf`, or empty if the command is unknown. */
  readonly variant: string;
  /** Its array's id, or empty. */
  readonly array: string;
  readonly submitMs: number;
  /** Its number, if its work has a `lastTask`. */
  readonly task?: number;
};

/** The kinds of likeness, closest first. */
export const [SIBLING, SAME_COMMAND, SAME_REQUEST, SAME_PROGRAM, OTHER_WORK] = [0, 1, 2, 3, 4];

/** A user who raises the limit by more than this factor means the program to do other work. */
const MOST_RAISE = 10;
/** A number is usual up to these factors below and above those seen. A smaller one seldom means more work. */
const USUAL = { below: 10, above: 2 };
/** This share of the largest numbers is left out, so that one large run does not vouch for all below it. */
const OUTLIERS = 0.05;
/** However level the run times are, a trend of this share between the smaller and larger numbers could be hidden. */
const LEAST_TREND = 0.05;
/** Run times rise with the task's number if their correlation is this many standard errors. */
const CLEAR_RISE = 2;

type Range = readonly [least: number, most: number];

interface Point {
  readonly number: number;
  readonly ms: number;
}

/** What is usual for commands of one form. Only a larger size or task number can be unusual. */
interface Bounds {
  readonly numbers: readonly Range[];
  readonly sizes: readonly number[];
  readonly task: number;
}

export function pastRunOf(job: Job, ms: number, completed: boolean): PastRun {
  const { cpus, work, submitMs } = job;
  const [limitMs, array] = [limitKeyOf(job), job.array?.id ?? ''];
  const run = { ms, completed, limitMs, cpus, variant: '', array, submitMs };
  if (!work) return run;
  const { edition, variables, shape, numbers, sizes } = work;
  const task = work.lastTask === undefined ? undefined : job.array?.task;
  return {
    ...run,
    variant: variantOf(work, task),
    edition,
    variables,
    shape,
    numbers,
    sizes,
    task,
  };
}

export function variantOf({ variant, namesTask }: Work, task: number | undefined): string {
  return namesTask ? `${variant} ${task}` : variant;
}

function limitKeyOf({ limitMs }: Job): number {
  return limitMs === Infinity ? 0 : limitMs;
}

/** @param isUsual whether the job's numbers are, by `UsualNumbers`. */
export function likenessOf(run: PastRun, job: Job, isUsual: boolean): number {
  const { work } = job;
  if (isSibling(run, job)) return SIBLING;
  const isRepeat =
    work !== undefined &&
    run.variant === variantOf(work, run.task) &&
    (isUsual || !hadMuchSmallerTask(run, work));
  if (work) {
    const isComparable = isRepeat || (isUsual && isSameForm(run, work));
    if (!isComparable || hadMuchShorterLimit(run, job)) return OTHER_WORK;
  }
  if (run.cpus !== job.cpus) return SAME_PROGRAM;
  if (isRepeat) return SAME_COMMAND;
  return run.limitMs === limitKeyOf(job) ? SAME_REQUEST : SAME_PROGRAM;
}

export function isSibling({ array, submitMs }: PastRun, job: Job): boolean {
  return array === job.array?.id && submitMs === job.submitMs;
}

export function hadMuchShorterLimit({ limitMs }: PastRun, job: Job): boolean {
  return limitMs > 0 && limitKeyOf(job) > MOST_RAISE * limitMs;
}

export function hadMuchSmallerTask({ task = Infinity }: PastRun, { lastTask = 0 }: Work): boolean {
  return lastTask > USUAL.above * task;
}

export function hadMuchSmallerInput({ sizes = [] }: PastRun, work: Work): boolean {
  return sizes.some((bytes, at) => bytes > 0 && (work.sizes?.[at] ?? 0) > USUAL.above * bytes);
}

/** What has been edited since the run. A configuration file that it did not name has not. */
export function editedSince(
  { edition: before = '' }: PastRun,
  { edition = '' }: Work,
): 'script' | 'configuration' | undefined {
  if (before === edition) return undefined;
  const [script, ...files] = edition.split(' ');
  if (before.split(' ')[0] !== script) return 'script';
  const isEdited = (file: string) => !before.includes(file) && before.includes(file.split(':')[0]!);
  return files.some(isEdited) ? 'configuration' : undefined;
}

function isSameForm(run: PastRun, work: Work): boolean {
  return run.shape === work.shape && !editedSince(run, work);
}

/** The numbers, input sizes and task numbers that a program's completed runs had. It holds until the runs change. */
export class UsualNumbers {
  private readonly boundsByForm = new Map<string, Bounds>();

  constructor(private readonly runs: readonly PastRun[]) {}

  /** Whether each of the command's numbers is near those that had its place in commands of the same shape. */
  include(work: Work | undefined): boolean {
    if (!work || (work.numbers ?? work.sizes ?? work.lastTask) === undefined) return true;
    const form = `${work.edition} ${work.shape}`;
    if (!this.boundsByForm.has(form)) this.boundsByForm.set(form, this.boundsFor(work));
    const bounds = this.boundsByForm.get(form)!;
    const { numbers = [], sizes = [], lastTask = 0 } = work;
    return (
      lastTask <= bounds.task &&
      bounds.sizes.every((most, place) => (sizes[place] ?? 0) <= most) &&
      bounds.numbers.every(([least, most], place) => {
        const number = numbers[place]!;
        return number === 0 || (number >= least && number <= most);
      })
    );
  }

  private boundsFor(work: Work): Bounds {
    const seen = this.runs.filter((run) => run.completed && isSameForm(run, work));
    const pointsOf = (numberOf: (run: PastRun) => number | undefined) =>
      seen.flatMap((run) => {
        const number = numberOf(run);
        return number === undefined ? [] : { number, ms: run.ms };
      });
    const places = Math.max(0, ...seen.map(({ sizes = [] }) => sizes.length));
    const tasks = pointsOf(({ task }) => task);
    return {
      numbers: (work.numbers ?? []).map((_, place) =>
        rangeOf(pointsOf(({ numbers }) => numbers?.[place] ?? 0)),
      ),
      // A file that was always missing is an output.
      sizes: Array.from(
        { length: places },
        (_, place) =>
          rangeOf(pointsOf(({ sizes }) => sizes?.[place]).filter(({ number }) => number > 0))[1],
      ),
      task: isLevel(tasks) ? Infinity : rangeOf(tasks)[1],
    };
  }
}

/** Most task numbers are only seeds or indices. Runs that all had one number do not show that. */
function isLevel(runs: readonly Point[]): boolean {
  if (new Set(runs.map(({ number }) => number)).size < 2) return false;
  const rise = sampleCorrelation(
    runs.map(({ number }) => number),
    runs.map(({ ms }) => ms),
  );
  // Equal times have no correlation.
  return Number.isNaN(rise) || rise * Math.sqrt(runs.length) < CLEAR_RISE;
}

/** A number that has not changed the run time, such as a seed, is usual until its trend would double that time. */
function rangeOf(runs: Point[]): Range {
  if (runs.length === 0) return [0, Infinity];
  runs.sort((a, b) => a.number - b.number);
  const least = runs[0]!.number;
  const most = runs.at(-1 - Math.floor(OUTLIERS * runs.length))!.number;
  const half = Math.ceil(runs.length / 2);
  const meanMs = (some: typeof runs) => mean(some.map(({ ms }) => ms));
  const trend = Math.max(LEAST_TREND, 1 - meanMs(runs.slice(0, half)) / meanMs(runs.slice(-half)));
  const doublingAt = most + (most - least) / 2 / trend;
  return [least / USUAL.below, Math.max(most * USUAL.above, doublingAt)];
}

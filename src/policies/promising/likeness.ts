/** How like a job an earlier run of its program is. */
import { mean } from 'simple-statistics';
import type { Job } from '../../engine/policy.ts';
import type { Work } from '../../model/job.ts';

/** An earlier run. It is saved as JSON, so a limit of 0 stands for none. */
export type PastRun = Pick<Work, 'edition' | 'variables' | 'shape' | 'numbers'> & {
  /** At speed 1. */
  readonly ms: number;
  readonly completed: boolean;
  readonly limitMs: number;
  readonly cpus: number;
  /** As `Work.variant`, or empty if the command is unknown. */
  readonly variant: string;
  /** Its array's id, or empty. */
  readonly array: string;
  readonly submitMs: number;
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

type Range = readonly [least: number, most: number];

export function pastRunOf(job: Job, ms: number, completed: boolean): PastRun {
  const { cpus, work, submitMs } = job;
  const { variant = '', edition, variables, shape, numbers } = work ?? {};
  const [limitMs, array] = [limitKeyOf(job), job.array?.id ?? ''];
  const run = { ms, completed, limitMs, cpus, variant, array, submitMs };
  return work ? { ...run, edition, variables, shape, numbers } : run;
}

function limitKeyOf({ limitMs }: Job): number {
  return limitMs === Infinity ? 0 : limitMs;
}

/** @param isUsual whether the job's numbers are, by `UsualNumbers`. */
export function likenessOf(run: PastRun, job: Job, isUsual: boolean): number {
  const { work } = job;
  if (isSibling(run, job)) return SIBLING;
  const isRepeat = run.variant === work?.variant;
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

function isSameForm({ edition, shape }: PastRun, work: Work): boolean {
  return edition === work.edition && shape === work.shape;
}

/** The numbers that a program's completed runs were given. It holds until the runs change. */
export class UsualNumbers {
  private readonly rangesByForm = new Map<string, Range[]>();

  constructor(private readonly runs: readonly PastRun[]) {}

  /** Whether each of the command's numbers is near those that had its place in commands of the same shape. */
  include(work: Work | undefined): boolean {
    if (!work?.numbers) return true;
    const form = `${work.edition} ${work.shape}`;
    if (!this.rangesByForm.has(form)) this.rangesByForm.set(form, this.rangesFor(work));
    return this.rangesByForm.get(form)!.every(([least, most], place) => {
      const number = work.numbers![place]!;
      return number === 0 || (number >= least && number <= most);
    });
  }

  private rangesFor(work: Work): Range[] {
    const seen = this.runs.filter((run) => run.completed && isSameForm(run, work));
    if (seen.length === 0) return [];
    return work.numbers!.map((_, place) =>
      rangeOf(seen.map(({ numbers, ms }) => ({ number: numbers?.[place] ?? 0, ms }))),
    );
  }
}

/** A number that has not changed the run time, such as a seed, is usual until its trend would double that time. */
function rangeOf(runs: { number: number; ms: number }[]): Range {
  runs.sort((a, b) => a.number - b.number);
  const least = runs[0]!.number;
  const most = runs.at(-1 - Math.floor(OUTLIERS * runs.length))!.number;
  const half = Math.ceil(runs.length / 2);
  const meanMs = (some: typeof runs) => mean(some.map(({ ms }) => ms));
  const trend = Math.max(LEAST_TREND, 1 - meanMs(runs.slice(0, half)) / meanMs(runs.slice(-half)));
  const doublingAt = most + (most - least) / 2 / trend;
  return [least / USUAL.below, Math.max(most * USUAL.above, doublingAt)];
}

import { badInput } from './errors.ts';
import { groupBy } from './group-by.ts';
import { plural } from './words.ts';

export const MAX_ARRAY_TASKS = 100_000;

const MAX_BATCH_TASKS = 1_000_000;

/** Adds up the tasks of one file or request, and refuses as soon as there are too many. */
export function taskCounter(): (tasks: () => number) => void {
  let total = 0;
  return (tasks) => {
    if (total > MAX_BATCH_TASKS || (total += tasks()) > MAX_BATCH_TASKS)
      throw badInput(`one batch may have at most ${plural(MAX_BATCH_TASKS, 'task')}; split it`);
  };
}

export interface ArraySpec {
  /** Ascending, with no repeats. */
  readonly tasks: readonly number[];
  readonly maxRunning?: number;
}

/** Reads Slurm's notation: `1-100`, `1,3,5-9`, `0-90:10` (a step), and `%10` (at most ten at once). */
export function parseArray(text: string): ArraySpec {
  const invalid = () =>
    badInput(`"${text}" is not an array; write it like 1-100, 1,3,5 or 1-100%10`);
  const [, ranges, cap] = /^([^%]+)(?:%([1-9]\d{0,8}))?$/.exec(text.replaceAll(' ', '')) ?? [];
  if (ranges === undefined) throw invalid();

  const tasks = new Set<number>();
  let count = 0;
  for (const range of ranges.split(',')) {
    const match = /^(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d{0,8}))?)?$/.exec(range);
    if (!match) throw invalid();
    const [first, last, step] = [
      Number(match[1]),
      Number(match[2] ?? match[1]),
      Number(match[3] ?? 1),
    ];
    if (last < first) throw badInput(`the range ${range} runs backwards`);
    count += Math.floor((last - first) / step) + 1;
    if (count > MAX_ARRAY_TASKS) {
      throw badInput(`an array may have at most ${plural(MAX_ARRAY_TASKS, 'task')}`);
    }
    for (let task = first; task <= last; task += step) tasks.add(task);
  }
  return {
    tasks: [...tasks].sort((a, b) => a - b),
    maxRunning: cap === undefined ? undefined : Number(cap),
  };
}

interface Submitted {
  readonly id: string;
  readonly array?: { readonly id: string };
}

/** The id of the job's array, or else its own. */
export function submissionIdOf({ id, array }: Submitted): string {
  return array?.id ?? id;
}

/** The number of the submission that a broker's job id belongs to: 12 for both `12` and `12.3`. */
export function submissionNumberOf(id: string): number {
  return Number.parseInt(id);
}

/** Groups jobs as they were submitted: a plain job alone, and the tasks of an array together. */
export function submissionsOf<Job extends Submitted>(jobs: readonly Job[]): Job[][] {
  return [...groupBy(jobs, submissionIdOf).values()];
}

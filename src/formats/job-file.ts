import { z } from 'zod';
import type { AskedOptions } from '../job-options/schemas.ts';
import { OPTION_ROWS, optionsFrom } from '../job-options/syntax.ts';
import { parseArray, taskCounter } from '../model/array.ts';
import { dependencyOrder } from '../model/dependency-order.ts';
import { badInput } from '../model/errors.ts';
import { parseList } from '../model/units.ts';
import { suggest } from '../model/words.ts';
import { parseJobLines } from './job-lines.ts';
import { readFileAs } from './text.ts';
import { fields, names, parsed, parseYaml, uniqueNames, word, words } from './yaml.ts';

/** One entry of a job file. Its name is unique in the file. */
export interface FileJob extends AskedOptions {
  readonly name: string;
  /** A shell command. */
  readonly run: string;
  readonly after: readonly string[];
  readonly array?: string;
  readonly input?: readonly string[];
  readonly output?: readonly string[];
}

/** Reads YAML, or one shell command a line. Each job comes after those it depends on. */
export function readJobFile(path: string, nowMs: number): FileJob[] {
  const namedAsYaml = /\.(ya?ml|json)$/i.test(path);
  return readFileAs(path, (text) => parseJobFile(text, nowMs, namedAsYaml), { exact: true });
}

export function parseJobFile(text: string, nowMs: number, namedAsYaml = false): FileJob[] {
  // Broken YAML must never be run line by line, so anything that opens like YAML is held to it.
  const opening = /^[ \t]*[^\s#].*/m.exec(text)?.[0].trim() ?? '';
  const isYaml =
    namedAsYaml || /^(---|%YAML|- |\{\s*("|$|\w+\s*:)|["']?[\w-]+["']?\s*:(\s|$))/.test(opening);
  const jobs = isYaml ? parseEntries(text, nowMs) : parseJobLines(text);
  if (jobs.length === 0) throw badInput('the file has no jobs');
  return jobs;
}

/** @param nowMs from which deadlines count. */
export function jobFile(nowMs: number, countTasks = taskCounter()) {
  const options = OPTION_ROWS.map(
    ({ name, parse }) =>
      [
        name,
        (parse === parseList ? names : parsed((text) => parse(text, nowMs))).optional(),
      ] as const,
  );
  const entry = fields({
    name: word.optional(),
    run: word,
    after: words.default([]),
    array: parsed((value) => (countTasks(() => parseArray(value).tasks.length), value)).optional(),
    ...Object.fromEntries(options),
    input: words.optional(),
    output: words.optional(),
  });
  const entries = z
    .array(entry)
    .transform((list) =>
      list.map((job, index): FileJob => {
        const { name = `job ${index + 1}`, run, after, array, input, output } = job;
        const stated = optionsFrom((key) => job[key as keyof typeof job]);
        return { name, run, after, array, input, output, ...stated };
      }),
    )
    .superRefine(uniqueNames('jobs'))
    .superRefine(checkAfter);
  return fields({ jobs: entries });
}

function parseEntries(text: string, nowMs: number): FileJob[] {
  // To parse so many entries would take minutes and gigabytes.
  taskCounter()(() => countRunKeys(text));
  const countTasks = taskCounter();
  const { jobs } = parseYaml(text, jobFile(nowMs, countTasks));
  countTasks(() => jobs.filter(({ array }) => array === undefined).length);
  const byName = new Map(jobs.map((job) => [job.name, job]));
  return dependencyOrder(
    jobs,
    (job) => job.after.map((name) => byName.get(name)!),
    (job) => job.name,
  );
}

/** Each entry has one, unless it merges another entry. */
function countRunKeys(text: string): number {
  const commentOrKey = /^ *#.*|(?:^[ -]*|[{[,] *)["']?(run)["']? *:/gm;
  let count = 0;
  for (const [, key] of text.matchAll(commentOrKey)) if (key) count++;
  return count;
}

function checkAfter(jobs: readonly FileJob[], context: z.RefinementCtx): void {
  const known = new Set(jobs.map((job) => job.name));
  for (const [index, { after }] of jobs.entries()) {
    const unknown = after.find((name) => !known.has(name));
    if (unknown === undefined) continue;
    const message = `no job is named "${unknown}"; ${suggest(unknown, [...known])}`;
    context.addIssue({ code: 'custom', path: [index, 'after'], message });
    return;
  }
}

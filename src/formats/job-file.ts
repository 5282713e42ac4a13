import { z } from 'zod';
import type { AskedOptions } from '../job-options/schemas.ts';
import { OPTION_ROWS, optionsFrom } from '../job-options/syntax.ts';
import { parseArray, taskCounter } from '../model/array.ts';
import { DEPENDENCY_KINDS, type DependencyLists } from '../model/dependencies.ts';
import { dependencyOrder } from '../model/dependency-order.ts';
import { badInput } from '../model/errors.ts';
import { parseList } from '../model/units.ts';
import { suggest, VARIABLE_NAME } from '../model/words.ts';
import { parseJobLines } from './job-lines.ts';
import { readFileAs } from './text.ts';
import { fields, names, parsed, parseYaml, uniqueNames, word, words } from './yaml.ts';

/** One entry of a job file. Its name is unique in the file. */
export interface FileJob extends AskedOptions, DependencyLists {
  readonly name: string;
  /** A shell command. */
  readonly run: string;
  readonly after: readonly string[];
  readonly array?: string;
  /** The path of a table, from the directory where the file is run. */
  readonly sweep?: string;
  readonly input?: readonly string[];
  readonly output?: readonly string[];
}

/** The keys that a job may have, and the file for all its jobs. */
const FOR_ALL = {
  env: z
    .record(z.string(), z.string())
    .refine(
      (variables) => Object.keys(variables).every((name) => VARIABLE_NAME.test(name)),
      "a variable's name has only letters, digits and _",
    )
    .optional(),
  setup: words.transform((lines) => lines.join('\n')).optional(),
};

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
    'after-any': words.optional(),
    'after-failure': words.optional(),
    'after-each': words.optional(),
    sweep: word.optional(),
    array: parsed((value) => {
      // For a sweep, a cap alone will do.
      if (!/^%\d+$/.test(value)) countTasks(() => parseArray(value).tasks.length);
      return value;
    }).optional(),
    ...Object.fromEntries(options),
    ...FOR_ALL,
    input: words.optional(),
    output: words.optional(),
  });
  const entries = z
    .array(entry)
    .transform((list) =>
      list.map((job, index): FileJob => {
        const { name = `job ${index + 1}`, run, after, array, sweep, input, output } = job;
        const others = {
          afterAny: job['after-any'],
          afterFailure: job['after-failure'],
          afterEach: job['after-each'],
        };
        const stated = optionsFrom((key) => job[key as keyof typeof job]);
        return { name, run, after, ...others, array, sweep, input, output, ...stated };
      }),
    )
    .superRefine(uniqueNames('jobs'))
    .superRefine(checkAfter);
  return fields({ jobs: entries, ...FOR_ALL });
}

function parseEntries(text: string, nowMs: number): FileJob[] {
  // To parse so many entries would take minutes and gigabytes.
  taskCounter()(() => countRunKeys(text));
  const countTasks = taskCounter();
  const { jobs: entries, env, setup } = parseYaml(text, jobFile(nowMs, countTasks));
  const jobs = (env ?? setup) ? entries.map((job) => withShared(job, { env, setup })) : entries;
  countTasks(() => jobs.filter(({ array }) => array === undefined).length);
  const byName = new Map(jobs.map((job) => [job.name, job]));
  return dependencyOrder(
    jobs,
    (job) => awaitedBy(job).map((name) => byName.get(name)!),
    (job) => job.name,
  );
}

/** A job's own variables override the file's, and its own setup follows the file's. */
function withShared(job: FileJob, { env, setup }: Pick<FileJob, 'env' | 'setup'>): FileJob {
  return {
    ...job,
    env: env ? { ...env, ...job.env } : job.env,
    setup: [setup, job.setup].filter(Boolean).join('\n') || undefined,
  };
}

function awaitedBy(job: FileJob): string[] {
  return DEPENDENCY_KINDS.flatMap((kind) => job[kind] ?? []);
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
  for (const [index, job] of jobs.entries()) {
    const unknown = awaitedBy(job).find((name) => !known.has(name));
    if (unknown === undefined) continue;
    const message = `no job is named "${unknown}"; ${suggest(unknown, [...known])}`;
    context.addIssue({ code: 'custom', path: [index, 'after'], message });
    return;
  }
}

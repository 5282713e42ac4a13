/** Which files a job is sent: its own inputs, and its part of the outputs of the jobs that it waits for. */
import { join } from 'node:path';
import { isCleanup, kindOfDependency, type Awaiting } from '../../model/dependencies.ts';
import { PathPattern, within, type DeclaredPath } from '../../sites/files/patterns.ts';
import type { StagedInput } from '../../sites/site.ts';
import type { Store } from '../store/store.ts';
import type { LeftFiles } from './left-files.ts';
import { pathFrom, taskPaths, type TaskFiles } from './task-paths.ts';

/** An input that the job inherits names the job whose output it is. One that it states is sent as it is here. */
type Input = StagedInput & { readonly jobId?: string };

interface Parent {
  readonly directory: string;
  readonly outputs: readonly (DeclaredPath & { readonly jobId: string })[];
  /** It need not have completed, so any of its outputs may be missing. */
  readonly mayHaveFailed: boolean;
}

/** @param leftFiles narrows each inherited output to what its jobs left there. */
export function inputsOf(
  job: TaskFiles & Awaiting,
  store: Store,
  leftFiles?: LeftFiles,
): StagedInput[] {
  const own = taskPaths(job, 'inputs');
  const fromParents = new Set<DeclaredPath>();
  const inherited = job.after.flatMap((id) => {
    const parent = parentOf(job, id, store);
    if (!parent) return [];
    const { directory, outputs, mayHaveFailed } = parent;
    const { naming, part } = partNamed(own, job.directory, parent);
    for (const input of naming) fromParents.add(input);
    return (naming.length > 0 ? part : outputs.map((output) => ({ ...output, directory }))).map(
      (input) => (mayHaveFailed ? optional(input) : input),
    );
  });
  // Whether such an input must be there is for its parent's entry to say.
  const stated = own.map((input) => {
    const here = { ...input, directory: job.directory };
    return fromParents.has(input) ? optional(here) : here;
  });
  const all: Input[] = [...stated, ...inherited];
  const writers = writersOf(all);
  return withoutRepeats(all).map(({ jobId, ...input }) => {
    const ids = jobId === undefined ? undefined : writers.get(placeOf(input));
    return ids && leftFiles ? { ...input, left: () => leftFiles.byJobs(ids) } : input;
  });
}

const placeOf = ({ directory, path, pattern = '' }: StagedInput) =>
  `${directory}\0${path}\0${pattern}`;

/** The jobs that share each inherited output, but for those outputs that are also stated. */
function writersOf(inputs: readonly Input[]): Map<string, string[]> {
  const writers = new Map<string, string[]>();
  for (const input of inputs) {
    if (input.jobId === undefined) continue;
    const ids = writers.get(placeOf(input)) ?? [];
    ids.push(input.jobId);
    writers.set(placeOf(input), ids);
  }
  for (const input of inputs) if (input.jobId === undefined) writers.delete(placeOf(input));
  return writers;
}

const optional = (input: Input): Input => ({ ...input, isOptional: true });

function parentOf(job: TaskFiles & Awaiting, id: string, store: Store): Parent | undefined {
  const kind = kindOfDependency(job, id);
  const ofSameNumber =
    kind === 'afterEach' && job.task !== null ? store.job(`${id}.${job.task}`) : undefined;
  const first = ofSameNumber ?? store.jobs({ id, limit: 1 })[0];
  if (!first?.files?.outputs.length) return undefined;
  const { directory, files, submissionId } = first;
  const tasks = ofSameNumber || first.id === id ? [first] : store.tasksOf(submissionId);
  return {
    directory,
    outputs: tasks.flatMap(({ task, row }) => {
      const jobId = task === null ? first.id : `${submissionId}.${task}`;
      const paths = taskPaths({ task, row, directory, files }, 'outputs');
      return paths.map((output) => ({ ...output, jobId }));
    }),
    mayHaveFailed: isCleanup(kind),
  };
}

/** The inputs that lie within a parent's outputs or match them, and the part of those outputs that the job then gets. */
function partNamed(inputs: readonly DeclaredPath[], jobDirectory: string, parent: Parent) {
  const naming: DeclaredPath[] = [];
  const part: Input[] = [];
  if (inputs.length === 0) return { naming, part };
  const { directory } = parent;
  // Every input lies within `.`, and so would not show that the job wants only a part.
  const outputs = parent.outputs.filter(({ path }) => path !== '.');
  const tests = outputs.map(within);
  const isOutput = (path: string) => tests.some((holds) => holds(path));
  for (const input of inputs) {
    const holds = within(input);
    const held = outputs.filter(({ path }) => holds(path));
    const pattern = input.pattern === undefined ? undefined : new PathPattern(input.pattern);
    // Outputs arrive under the parent's names for them. From another directory, the job may also name them where they are.
    const source = [directory, jobDirectory].find((from) =>
      isOutput(pathFrom(directory, join(from, input.path))),
    );
    if (source) part.push({ ...input, directory: source });
    else for (const output of held) part.push({ ...output, directory });
    if (source || held.some(({ path }) => pattern?.matches(path))) naming.push(input);
  }
  return { naming, part };
}

/** Of several inputs with one name the last is sent, or the last that is there if it is optional. */
function withoutRepeats(inputs: readonly Input[]): Input[] {
  const byName = new Map<string, Input[]>();
  for (const input of inputs) {
    const name = `${input.path}\0${input.pattern ?? ''}`;
    const earlier = input.isOptional ? (byName.get(name) ?? []) : [];
    if (earlier.at(-1)?.directory !== input.directory) byName.set(name, [...earlier, input]);
  }
  return [...byName.values()].flat();
}

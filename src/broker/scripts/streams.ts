/** The files that a script's output and errors go to. */
import { existsSync } from 'node:fs';
import { hostname } from 'node:os';
import { normalize, resolve } from 'node:path';
import { filled } from '../../model/sweep.ts';
import { fileNameOf, filledIn, type FileName } from '../../sbatch/file-names.ts';
import { within } from '../../sites/files/patterns.ts';
import type { CarriedStream } from '../../sites/site.ts';
import { isWithin } from '../access/access.ts';
import type { AttemptRecord, JobRecord, NewAttempt } from '../store/records.ts';
import { taskPaths } from '../submission/task-paths.ts';

export const STREAMS = ['stdout', 'stderr'] as const;

export type Stream = (typeof STREAMS)[number];

/** The job's id where no Slurm gives it one. */
export function ownSlurmId({ slurmId, submissionId }: JobRecord): string {
  return String(slurmId ?? submissionId);
}

export function nameFrom(pattern: string, job: JobRecord): FileName {
  const parts = fileNameOf(pattern, { name: job.name, arrayId: job.submissionId, task: job.task });
  return parts.map((part) => (job.row && typeof part === 'string' ? filled(part, job) : part));
}

/** A script that was stored before format 5 may be at a site already, so its files keep the names of that release. */
function formerName(pattern: string, { id, name, user, submissionId, task }: JobRecord): FileName {
  const [j, a] = [id.replace('.', '_'), String(task ?? 0)];
  const numbers = new Map(Object.entries({ A: String(submissionId), a, j, J: j, n: '0', t: '0' }));
  const words = new Map(Object.entries({ x: name, u: user, s: 'batch', N: 'node', '%': '%' }));
  return [
    pattern.replace(
      /%(\d?)(.)/g,
      (whole, width: string, letter: string) =>
        numbers.get(letter)?.padStart(Number(width), '0') ??
        words.get(letter)?.replaceAll('/', '_') ??
        whole,
    ),
  ];
}

const isFormer = ({ redirect }: JobRecord) => redirect?.append === undefined;

/** With no file of their own, errors join the output, and have no name here. */
export function streamNames(job: JobRecord): Partial<Record<Stream, FileName>> {
  const { stdout, stderr } = job.redirect ?? {};
  const named = isFormer(job) ? formerName : nameFrom;
  return {
    ...(stdout && { stdout: named(stdout, job) }),
    ...(stderr && stderr !== stdout && { stderr: named(stderr, job) }),
  };
}

/** Under Slurm another attempt would have another id, and so would not replace the default file. */
export function appends({ redirect }: JobRecord, { number }: NewAttempt): boolean {
  return (
    redirect?.append === true ||
    (number > 1 && /^slurm-%(j|A_%a)\.out$/.test(redirect?.stdout ?? ''))
  );
}

/** As far as the broker can tell what the site will fill in. */
function expected(job: JobRecord) {
  return { j: ownSlurmId(job), N: hostname().split('.')[0]!, u: job.user };
}

const isInJobDirectory = (name: FileName, job: JobRecord) =>
  isWithin(normalize(filledIn(name, expected(job))));

/**
 * The streams of a job whose files are copied. They go to the attempt's logs, which can be followed, and each is
 * written to its file here when the job ends. So an appended file keeps what it had, and need not travel.
 */
export function carriedStreams(job: JobRecord, attempt: NewAttempt): CarriedStream[] {
  if (attempt.directory !== null || isFormer(job)) return [];
  const append = appends(job, attempt);
  const names = streamNames(job);
  const known = { ...expected(job), N: attempt.site };
  return STREAMS.flatMap((stream) => {
    const name = names[stream];
    return name && isInJobDirectory(name, job) ? { stream, name, known, append } : [];
  });
}

/** The outputs to copy back, given those that are declared. A former script's streams are ordinary outputs. */
export function outputsBesideStreams(job: JobRecord, declared: readonly string[]): string[] {
  const paths = Object.values(streamNames(job)).map((name) =>
    normalize(filledIn(name, expected(job))),
  );
  return isFormer(job)
    ? [...new Set([...declared, ...paths.filter(isWithin)])]
    : declared.filter((path) => !paths.includes(path));
}

/** Whether a stream's file would come back with a declared directory, or as the match of a pattern. */
export function isAmongOutputs(job: JobRecord, path: string): boolean {
  return taskPaths(job, 'outputs').some((output) => output.path !== path && within(output)(path));
}

/** The file here that an attempt writes a stream to, unless that goes to the attempt's log. */
export function streamFile(job: JobRecord, attempt: AttemptRecord, stream: Stream) {
  const name = streamNames(job)[stream];
  if (!name || carriedStreams(job, attempt).some((each) => each.stream === stream))
    return undefined;
  // A later attempt has written to the same file, unless Slurm's id for each is in its name.
  const hasOwnName =
    attempt.batchJob && name.some((part) => typeof part !== 'string' && part.letter === 'j');
  if (attempt.number !== job.attempt && !hasOwnName) return undefined;
  const known = { ...expected(job), j: attempt.batchJob?.id ?? ownSlurmId(job) };
  // A remote host's own name is not known here, and is usually its node's or its site's.
  const hosts = [attempt.batchJob?.node ?? attempt.site, known.N];
  return hosts.map((N) => resolve(job.directory, filledIn(name, { ...known, N }))).find(existsSync);
}

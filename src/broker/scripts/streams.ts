/** The files that a script's output and errors go to. */
import { readdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join, normalize, resolve } from 'node:path';
import { fileNameOf, filledIn, type FileName } from '../../sbatch/file-names.ts';
import type { CarriedStream } from '../../sites/site.ts';
import { isWithin } from '../access/access.ts';
import type { AttemptRecord, JobRecord, NewAttempt } from '../store/records.ts';

export const STREAMS = ['stdout', 'stderr'] as const;

export type Stream = (typeof STREAMS)[number];

/** The job's id where no Slurm gives it one. */
export function ownSlurmId({ slurmId, submissionId }: JobRecord): string {
  return String(slurmId ?? submissionId);
}

export function nameFrom(pattern: string, { name, submissionId, task }: JobRecord): FileName {
  return fileNameOf(pattern, { name, arrayId: submissionId, task });
}

/** With no file of their own, errors join the output, and have no name here. */
export function streamNames(job: JobRecord): Partial<Record<Stream, FileName>> {
  const { stdout, stderr } = job.redirect ?? {};
  return {
    ...(stdout && { stdout: nameFrom(stdout, job) }),
    ...(stderr && stderr !== stdout && { stderr: nameFrom(stderr, job) }),
  };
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
  const append = job.redirect?.append;
  if (attempt.directory !== null || append === undefined) return [];
  const names = streamNames(job);
  const known = { ...expected(job), N: attempt.site };
  return STREAMS.flatMap((stream) => {
    const name = names[stream];
    return name && isInJobDirectory(name, job) ? { stream, name, known, append } : [];
  });
}

/** A script that was stored before format 5 may be at a site already, where its streams are ordinary outputs. */
export function streamsAsOutputs(job: JobRecord): string[] {
  const names = job.redirect?.append === undefined ? Object.values(streamNames(job)) : [];
  return names.map((name) => normalize(filledIn(name, expected(job)))).filter(isWithin);
}

/** The file here that an attempt writes a stream to, unless that goes to the attempt's log. */
export function streamFile(job: JobRecord, attempt: AttemptRecord, stream: Stream) {
  const name = streamNames(job)[stream];
  if (!name || carriedStreams(job, attempt).some((each) => each.stream === stream))
    return undefined;
  const known = { ...expected(job), j: attempt.batchJob?.id ?? ownSlurmId(job) };
  const path = resolve(job.directory, filledIn(name, known));
  const pieces = basename(filledIn(name, { ...known, N: '\0', u: '\0' })).split('\0');
  return pieces.length > 1 && attempt.kind !== 'local' ? findLike(path, pieces) : path;
}

/** A remote host's name and its account's are not known here, so the file is found by the rest of its name. */
function findLike(path: string, pieces: readonly string[]): string {
  const literal = (text: string) => text.replace(/\W/g, '\\$&');
  const pattern = new RegExp(`^${pieces.map(literal).join('.+')}$`);
  try {
    const name = readdirSync(dirname(path)).find((each) => pattern.test(each));
    return name ? join(dirname(path), name) : path;
  } catch {
    return path;
  }
}

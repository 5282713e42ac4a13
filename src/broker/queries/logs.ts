import { createReadStream, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { BrokerParts } from '../broker.ts';
import { logPaths } from '../attempts/launch.ts';
import { streamFile, type Stream } from '../scripts/streams.ts';
import type { AttemptRecord, JobRecord } from '../store/records.ts';

const PIECE_BYTES = 4 * 1024 * 1024;

export async function readPiece(path: string | undefined, offset = 0): Promise<Buffer> {
  if (path === undefined) return Buffer.alloc(0);
  const end = Math.min(offset + PIECE_BYTES - 1, Number.MAX_SAFE_INTEGER);
  return buffer(createReadStream(path, { start: offset, end }));
}

/** The file with an attempt's output, brought up to date, if there is one. */
export async function logFile(
  job: JobRecord,
  { stream, number }: { stream: Stream; number: number },
  parts: BrokerParts,
): Promise<string | undefined> {
  const { fleet, store } = parts;
  const attempt = store.attempts.of(job.id).find((each) => each.number === number);
  if (!attempt) return undefined;
  if (attempt.outcome === null && fleet.health(attempt.site)?.state === 'up')
    await fleet.driver(attempt)?.fetchLogs?.(attempt.tag);
  const path = logPath(job, attempt, stream, parts);
  return isFile(path) ? path : undefined;
}

export type LogParts = Pick<BrokerParts, 'access' | 'logDirectory'>;

/** The file that a script names for a stream, or else the attempt's log. One that holds both streams is the output's. */
export function logPath(
  job: JobRecord,
  attempt: AttemptRecord,
  stream: Stream,
  { access, logDirectory }: LogParts,
): string {
  // A script may name any file, and the broker would read it with its own rights.
  const named = job.redirect && access.mayStage(job) && streamFile(job, attempt, stream);
  return named && isFile(named) ? named : logPaths(logDirectory, attempt)[`${stream}Path`];
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

import { createReadStream, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { outputFiles } from '../attempts/command.ts';
import type { BrokerParts } from '../broker.ts';
import { logPaths } from '../attempts/launch.ts';
import type { JobRecord } from '../store/records.ts';

const PIECE_BYTES = 4 * 1024 * 1024;

export async function readPiece(path: string | undefined, offset = 0): Promise<Buffer> {
  if (path === undefined) return Buffer.alloc(0);
  const end = Math.min(offset + PIECE_BYTES - 1, Number.MAX_SAFE_INTEGER);
  return buffer(createReadStream(path, { start: offset, end }));
}

/** The file with an attempt's output, brought up to date, if there is one. */
export async function logFile(
  job: JobRecord,
  { stream, number }: { stream: 'stdout' | 'stderr'; number: number },
  { fleet, access, store, logDirectory }: BrokerParts,
): Promise<string | undefined> {
  const attempt = store.attempts.of(job.id).find((each) => each.number === number);
  if (!attempt) return undefined;
  if (attempt.outcome === null && fleet.health(attempt.site)?.state === 'up')
    await fleet.driver(attempt)?.fetchLogs?.(attempt.tag);
  // A script may name any file, and the broker would read it with its own rights.
  const own = number === job.attempt && access.mayStage(job) ? ownFile(job, stream) : undefined;
  const path = own ?? logPaths(logDirectory, attempt)[`${stream}Path`];
  return statSync(path, { throwIfNoEntry: false })?.isFile() ? path : undefined;
}

/** The file that a script names for a stream. One that holds both streams is shown once, as the output. */
function ownFile(job: JobRecord, stream: 'stdout' | 'stderr'): string | undefined {
  const files = outputFiles(job);
  const path = stream === 'stderr' && files.stderr === files.stdout ? undefined : files[stream];
  return path && resolve(job.directory, path);
}

/** Removes from the spool what no `forget` will: dead keepers' sockets, and the records of jobs that never began. */
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { systemCode } from '../../model/errors.ts';
import { MINUTE_MS } from '../../model/units.ts';
import type { EndReport } from '../site.ts';
import { connectToKeeper } from './keeper-connection.ts';
import { NOBODY, type Spool } from './spool.ts';

export interface InUse {
  /** The keeper that this broker started, which is never sent a tag that was written off. */
  readonly isOwn: (keeper: string) => boolean;
  readonly isWatched: (tag: string) => boolean;
}

export async function sweepSpool(spool: Spool, { isOwn, isWatched }: InUse): Promise<void> {
  const named = (pattern: RegExp) =>
    readdirSync(spool.directory).flatMap((name) => pattern.exec(name)?.[1] ?? []);
  const others = (pattern: RegExp) => named(pattern).filter((keeper) => !isOwn(keeper));
  const isUnused = (tag: string) => !isWatched(tag) && neverBegan(spool, tag);

  const tags = named(/^(.+)\.claim$/).filter(isUnused);
  // Without its permit, a keeper that has no socket yet will start nothing. A recent one may belong to a `doctor` that is running.
  for (const keeper of others(/^(keeper-\w+)\.permit$/))
    if (tags.length > 0 || spool.permitAgeMs(keeper) > MINUTE_MS) spool.takePermit(keeper);
  let anyAlive = false;
  for (const keeper of others(/^(keeper-\w+)$/)) {
    if (await isDead(spool, keeper)) spool.remove(keeper);
    else anyAlive = true;
  }
  // A tag's claim is all that stops a slow keeper from running it.
  if (!anyAlive) for (const tag of tags.filter(isUnused)) spool.forget(tag);
}

function neverBegan(spool: Spool, tag: string): boolean {
  if (spool.claimant(tag) === NOBODY) return true;
  if (spool.readGroup(tag)) return false;
  // A full disk can also leave a job with no group, so its report must agree.
  const reports = spool.readReports(tag);
  return reports.length > 0 && reports.every(failedToSpawn);
}

function failedToSpawn({ how, exitCode, detail }: EndReport): boolean {
  if (how !== 'exited') return how === 'unstarted' || how === 'site-fault';
  return (exitCode === 126 || exitCode === 127) && detail !== undefined;
}

async function isDead({ directory }: Spool, keeper: string): Promise<boolean> {
  const connection = connectToKeeper(directory, keeper);
  try {
    await once(connection, 'connect');
    return false;
  } catch (error) {
    return systemCode(error) === 'ECONNREFUSED' || systemCode(error) === 'ENOENT';
  } finally {
    connection.destroy();
  }
}

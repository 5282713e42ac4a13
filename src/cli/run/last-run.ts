/** Whether the last run in a directory is still going, which its broker may not be there to say. */
import { existsSync } from 'node:fs';
import { Client } from '../../api/client.ts';
import { defaultHome } from '../../api/home.ts';
import { databasePathIn } from '../../broker/home/home.ts';
import { explainStorageError, requireSafeToOpen } from '../../broker/store/database.ts';
import { countUnfinished } from '../../broker/store/unfinished.ts';
import { GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import { plural } from '../../model/words.ts';
import type { Journal } from './journal.ts';

/** Throws if a run would repeat jobs that a broker still has. A resumed run repeats none at the same broker. */
export async function requireLastRunOver(
  directory: string,
  last: Journal | undefined,
  { isBrokerUp = false, resumes = false } = {},
): Promise<void> {
  if (last?.broker !== 'user') return;
  const refuse = (problem: string, advice: string) =>
    new GridlarkError(
      'conflict',
      `the last run in ${directory} ${problem}; ${advice} with --attach, end it with --cancel, go on with --resume, or choose another --out`,
    );
  const jobs = isBrokerUp ? await new Client().jobs({ batch: last.batch, changedAfter: 0 }) : [];
  const unfinished = jobs.filter((job) => !isFinal(job.state)).length;
  if (unfinished > 0 && !resumes)
    throw refuse(`still has ${plural(unfinished, 'job')} in your broker`, 'follow it');
  if (jobs.length > 0) return;
  if (last.url !== undefined) {
    if (last.hasEnded || last.url === process.env.GRIDLARK_URL) return;
    throw refuse(`may still be going at ${last.url}`, 'set GRIDLARK_URL to that, and follow it');
  }
  const home = last.home ?? defaultHome();
  let stored = 0;
  try {
    stored = unfinishedJobsIn(home, last.batch);
  } catch (error) {
    // Only a retry could have changed that since, so a home that cannot be read is no reason to refuse.
    if (!last.hasEnded) throw error;
  }
  if (stored === 0) return;
  throw refuse(
    `still has ${plural(stored, 'job')} with the broker of ${home}`,
    `${adviceToReach(home)}, and follow it`,
  );
}

export function adviceToReach(home: string): string {
  return home === defaultHome() && !process.env.GRIDLARK_URL
    ? 'start that again with "gridlark serve --detach" and its usual flags'
    : 'set GRIDLARK_HOME to that';
}

/** Counts them in the home's database, which it only reads. */
export function unfinishedJobsIn(home: string, batch?: string): number {
  const path = databasePathIn(home);
  if (!existsSync(path)) return 0;
  requireSafeToOpen(path);
  try {
    return countUnfinished(path, batch);
  } catch (error) {
    throw explainStorageError(error, path);
  }
}

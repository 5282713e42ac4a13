/** Answers from the records of a broker that is not running, and leaves its directory as it is. */
import { copyFileSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { databasePathIn, logDirectoryIn } from '../../broker/home/home.ts';
import type { JobService } from '../../broker/job-service.ts';
import { explainStorageError } from '../../broker/store/database.ts';
import { Store } from '../../broker/store/store.ts';
import { located, messageOf } from '../../model/errors.ts';
import type { Grid } from '../../model/grid.ts';
import { isLocal } from '../../sites/kinds.ts';
import { openBroker } from '../../wiring/open-broker.ts';
import type { PolicyFlags } from '../../wiring/policy-choice.ts';
import { createLog } from '../output/log.ts';
import { complain } from '../output/print.ts';
import { submitterContext } from '../submit/context.ts';

/** Lends a broker that knows what the directory's own does, and that is never started. */
export async function withScratchBroker<T>(
  directory: string,
  grid: Grid,
  flags: PolicyFlags,
  use: (service: JobService) => Promise<T>,
): Promise<T> {
  // Whether a remote site sees a job's directory is judged by the file system that holds the broker's.
  const parent = grid.sites.every(isLocal) ? tmpdir() : nearestExisting(resolve(directory));
  const scratch = mkdtempSync(join(parent, '.gridlark-quote-'));
  try {
    copyHistory(directory, scratch);
    const { broker, close } = await openBroker(scratch, grid, flags, {
      ...submitterContext(),
      onFault: (error) => complain(messageOf(error)),
      log: createLog({}, ({ msg }) => msg),
      keepsSites: false,
      logDirectory: logDirectoryIn(resolve(directory)),
    });
    return await use(broker.serviceFor(broker.owner)).finally(close);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Copies the database with nothing left under way, so that the copy's broker takes up no job of the real one. */
function copyHistory(directory: string, scratch: string): void {
  const [from, to] = [databasePathIn(directory), databasePathIn(scratch)];
  if (!existsSync(from)) return;
  for (const suffix of ['', '-wal'])
    if (existsSync(from + suffix)) copyFileSync(from + suffix, to + suffix);
  let store: Store | undefined;
  try {
    store = new Store(to);
    store.forgetWorkUnderWay(Date.now());
  } catch (error) {
    throw located(`the copy of ${from}`, explainStorageError(error, to));
  } finally {
    store?.close();
  }
}

function nearestExisting(path: string): string {
  return existsSync(path) ? path : nearestExisting(dirname(path));
}

/** Finds the last run in a directory again, and changes none of its jobs. */
import { Client } from '../../api/client.ts';
import { defaultHome } from '../../api/home.ts';
import { isHeld } from '../../broker/home/lock.ts';
import { GridlarkError } from '../../model/errors.ts';
import { plural } from '../../model/words.ts';
import { liveGrid } from '../flags/live-grid.ts';
import { readJournal, type Journal } from './journal.ts';
import { adviceToReach, unfinishedJobsIn } from './last-run.ts';
import { usersBrokerIsUp } from './request.ts';
import { serviceOf, type StartedRun } from './start.ts';

type Use = (run: StartedRun, journal: Journal) => Promise<void>;

/** Lends the run as its broker has it. One that has ended is read from the stored records if no broker is there. */
export async function withLastRun(directory: string, use: Use): Promise<void> {
  const journal = readJournal(directory);
  if (!journal) {
    throw new GridlarkError(
      'not-found',
      `${directory} holds no run; give the --out that the run had, in the directory where it was started`,
    );
  }
  const { batch, broker, url } = journal;
  const home = broker === 'own' ? directory : (journal.home ?? defaultHome());
  const useIfKnown = async (service: StartedRun['service']) => {
    const jobs = await service.jobs({ batch, changedAfter: 0 });
    if (jobs.length === 0) return false;
    const ids = journal.ids ?? [...new Set(jobs.map(({ id }) => id.split('.')[0]!))];
    await use({ service, broker, batchId: batch, ids, close: () => Promise.resolve() }, journal);
    return true;
  };

  if (broker === 'user' && (await usersBrokerIsUp()) && (await useIfKnown(new Client()))) return;
  if (url === undefined) {
    requireEnded(directory, home, journal);
    const { withScratchBroker } = await import('./scratch-broker.ts');
    const isKnown = await withScratchBroker(home, liveGrid({ cpus: 1 }), {}, (owner) =>
      useIfKnown({
        ...serviceOf(owner),
        sites: () => Promise.resolve(journal.sites ?? owner.sites()),
      }),
    );
    if (isKnown) return;
  }
  throw new GridlarkError(
    'not-found',
    url !== undefined && url !== process.env.GRIDLARK_URL
      ? `the run in ${directory} went to ${url}; set GRIDLARK_URL to that`
      : `the broker has no job of the run in ${directory}; they were pruned, or never reached it`,
  );
}

function requireEnded(directory: string, home: string, { batch, broker }: Journal): void {
  const unfinished = unfinishedJobsIn(home, batch);
  if (unfinished === 0) return;
  const standing = `the run in ${directory} has ${plural(unfinished, 'unfinished job')}`;
  if (broker === 'user') {
    throw new GridlarkError(
      'unreachable',
      `${standing} with the broker of ${home}; ${adviceToReach(home)}`,
    );
  }
  throw new GridlarkError(
    'conflict',
    isHeld(home)
      ? `${standing} in another "gridlark run", which was not detached; Ctrl-C there cancels it`
      : `${standing}, and its own broker has gone; go on with --resume`,
  );
}

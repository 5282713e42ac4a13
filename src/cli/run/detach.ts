/** What `run --detach` does before and after it hands over the jobs. */
import { defaultHome } from '../../api/home.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { plural } from '../../model/words.ts';
import { commandLine } from '../output/describe.ts';
import { complain, print, printable, printFields } from '../output/print.ts';
import type { ServeFlags } from '../serve/flags.ts';
import type { Journal } from './journal.ts';
import { adviceToReach, requireLastRunOver, unfinishedJobsIn } from './last-run.ts';

export function requireDetachable(directory: string, resumed: Journal | undefined): void {
  if (resumed?.broker !== 'own') return;
  throw badInput(
    `the last run in ${directory} had a broker of its own, and its jobs cannot move to yours; leave out --detach to go on with it, or --resume to begin again`,
  );
}

/** Starts the user's broker with the run's flags. */
export async function startBrokerFor(
  directory: string,
  last: Journal | undefined,
  flags: ServeFlags & { readonly resume?: boolean },
): Promise<void> {
  const home = defaultHome();
  if (!flags.resume) await requireLastRunOver(directory, last);
  const unfinished = unfinishedJobsIn(home);
  const resumed = flags.resume && last ? unfinishedJobsIn(home, last.batch) : 0;
  // On another grid than their own, waiting jobs may be rejected.
  if (unfinished > resumed) {
    throw new GridlarkError(
      'unreachable',
      `the broker of ${home} is stopped with ${plural(unfinished, 'unfinished job')}, which may need another grid than this run's; ${adviceToReach(home)}`,
    );
  }
  const { startDetached } = await import('../serve/detach.ts');
  const { pid, logPath } = await startDetached(flags);
  complain(
    `no broker was running, so one was started (process ${pid}, log ${logPath}); it runs until "gridlark stop"`,
  );
}

export function sayHowToReturn(path: string, directory: string | undefined): void {
  const out = directory === undefined ? [] : ['--out', directory];
  const again = (flag: string) => commandLine(['gridlark', 'run', path, ...out, flag]);
  print(`Left ${printable(path)} with the broker. From this directory:`);
  printFields([
    ['  Follow it, and get its results', again('--attach')],
    ['  Cancel it', again('--cancel')],
  ]);
}

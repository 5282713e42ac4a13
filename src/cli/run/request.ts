/** What a run is asked to do, and which broker is to do it. */
import { randomUUID } from 'node:crypto';
import { basename, join } from 'node:path';
import { Client } from '../../api/client.ts';
import { defaultHome } from '../../api/home.ts';
import type { BatchRequest } from '../../api/schemas.ts';
import { readJobFile } from '../../formats/job-file.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { listSome } from '../../model/words.ts';
import { choosePolicy, type PolicyFlags } from '../../wiring/policy-choice.ts';
import { unusedGridWarning, type GridFlags } from '../flags/live-grid.ts';
import type { RefusalFlag } from '../flags/on-refusal.ts';
import { complain } from '../output/print.ts';
import { checkpointDoubts } from '../submit/checkpoint-doubts.ts';
import { batchOf } from './batch.ts';
import { requireDetachable, startBrokerFor } from './detach.ts';
import { readJournal, type Journal } from './journal.ts';

export interface RunFlags extends GridFlags, PolicyFlags, RefusalFlag {
  readonly out?: string;
  readonly resume?: boolean;
  readonly detach?: boolean;
  readonly dryRun?: boolean;
}

export interface RunRequest {
  readonly path: string;
  readonly batch: BatchRequest;
  readonly directory: string;
  readonly flags: RunFlags;
  readonly journal: Journal;
  /** That of the last run in the directory. */
  readonly last: Journal | undefined;
}

export function directoryOf(path: string, { out }: RunFlags): string {
  return out ?? join('gridlark-runs', basename(path));
}

/**
 * The jobs go to the user's broker if one is running, else to one inside this process. Nothing is written,
 * but for `--detach` the user's broker is started.
 */
export async function runRequestOf(path: string, flags: RunFlags): Promise<RunRequest> {
  const batch = batchOf(readJobFile(path, Date.now()));
  for (const job of batch.jobs) {
    for (const doubt of checkpointDoubts(job)) complain(`"${job.name ?? ''}": ${doubt}`);
  }
  const directory = directoryOf(path, flags);
  const last = readJournal(directory);
  if (flags.resume && !last)
    complain(`${directory} holds no earlier run, so this one starts from the beginning`);
  const resumed = flags.resume ? last : undefined;
  await choosePolicy(flags);
  if (flags.detach) requireDetachable(directory, resumed);
  const isUp = resumed?.broker !== 'own' && (await usersBrokerIsUp());
  const startsBroker = flags.detach === true && !isUp;
  if (startsBroker) await startBrokerFor(directory, last, flags);
  const broker = resumed?.broker ?? (isUp || startsBroker ? 'user' : 'own');
  const journal: Journal = {
    batch: resumed?.batch ?? randomUUID(),
    broker,
    ...(broker === 'user' && usersBrokersPlace()),
  };
  sayWhatIsHeld(batch, broker, flags);
  if (broker === 'user' && !startsBroker) sayWhatIsIgnored(flags);
  const warning = broker === 'own' && unusedGridWarning(flags);
  if (warning) complain(warning);
  return { path, batch, directory, flags, journal, last };
}

function usersBrokersPlace(): Pick<Journal, 'home' | 'url'> {
  const url = process.env.GRIDLARK_URL;
  return url ? { url } : { home: defaultHome() };
}

/** Whether the user's broker answers. It is an error if one that `GRIDLARK_URL` names does not. */
export async function usersBrokerIsUp(): Promise<boolean> {
  try {
    await new Client().sites();
    return true;
  } catch (error) {
    if (error instanceof GridlarkError && error.code === 'unreachable' && !process.env.GRIDLARK_URL)
      return false;
    throw error;
  }
}

function sayWhatIsHeld({ jobs }: BatchRequest, broker: Journal['broker'], flags: RunFlags): void {
  const names = jobs.filter(({ hold }) => hold).map(({ name = '' }) => `"${name}"`);
  if (names.length === 0) return;
  if (broker === 'own' && !flags.dryRun)
    throw badInput(
      `the job ${names[0]!} is held, and nothing could release it, since no broker is running; add --detach, or start "gridlark serve"`,
    );
  complain(`held until "gridlark release": ${listSome(names)}`);
}

function sayWhatIsIgnored(flags: RunFlags): void {
  const ignored = (['grid', 'cpus', 'policy', 'set', 'seed'] as const).filter(
    (name) => flags[name] !== undefined,
  );
  if (ignored.length === 0) return;
  complain(
    `the jobs go to your running broker, so this has no effect: ${ignored.map((name) => `--${name}`).join(', ')}`,
  );
}

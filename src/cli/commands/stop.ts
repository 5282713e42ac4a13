import { setTimeout as delay } from 'node:timers/promises';
import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { defaultHome, isElsewhere, runningAddress } from '../../api/home.ts';
import { isHeld } from '../../broker/home/lock.ts';
import { GridlarkError } from '../../model/errors.ts';
import { formatDuration, MINUTE_MS } from '../../model/units.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print } from '../output/print.ts';

const PATIENCE_MS = MINUTE_MS;
const PAUSE_MS = 50;

export function define(command: Command): void {
  command.description('end the broker; running jobs carry on').action(run);
  withExample(command, 'stop');
}

/** The broker is asked to end itself. No signal is sent, since a stored process id may be another's by now. */
async function run(): Promise<void> {
  const home = defaultHome();
  const isByUrl = Boolean(process.env.GRIDLARK_URL);
  if (!isByUrl && !(await hasBroker(home))) {
    complain(`nothing to stop: no broker is running in ${home}`);
    return;
  }
  const localPid = runningAddress(home)?.pid;
  const { pid } = await new Client().stop().catch((error: unknown) => {
    if (!(error instanceof GridlarkError && error.code === 'not-found')) throw error;
    throw new GridlarkError(
      'failed',
      'this broker is of an earlier release, which cannot be asked to stop; send its process TERM, and jobs carry on',
    );
  });
  const hasLeftHome = () => (runningAddress(home)?.pid ?? pid) !== pid || !isHeld(home);
  await waitUntil(
    isByUrl && pid !== localPid ? isUnreachable : hasLeftHome,
    `the broker (process ${pid}) has not stopped`,
  );
  print(
    `Stopped the broker (process ${pid}). Running jobs carry on, and queued ones wait for the next "gridlark serve".`,
  );
}

/** Waits for a broker that is starting, which holds its home before it has an address. */
async function hasBroker(home: string): Promise<boolean> {
  const address = runningAddress(home);
  if (address && isElsewhere(address)) return true;
  let held = false;
  await waitUntil(
    () => !(held = isHeld(home)) || runningAddress(home) !== undefined,
    `a process holds ${home}, but has given no address`,
  );
  return held;
}

function isUnreachable(): Promise<boolean> {
  return new Client().sites().then(
    () => false,
    () => true,
  );
}

async function waitUntil(isSo: () => boolean | Promise<boolean>, problem: string): Promise<void> {
  const giveUpAt = performance.now() + PATIENCE_MS;
  while (!(await isSo())) {
    if (performance.now() > giveUpAt)
      throw new GridlarkError('failed', `${problem} after ${formatDuration(PATIENCE_MS)}`);
    await delay(PAUSE_MS);
  }
}

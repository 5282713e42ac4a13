/** Starts a broker that outlasts this command and its terminal. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, createReadStream, fstatSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import { Client } from '../../api/client.ts';
import { defaultHome, readToken, runningAddress } from '../../api/home.ts';
import { OWNER_ONLY } from '../../broker/home/home.ts';
import { badInput, GridlarkError, messageOf } from '../../model/errors.ts';
import { EXIT } from '../exit.ts';
import { serveCommand, type ServeFlags } from './flags.ts';

const PAUSE_MS = 25;

export interface DetachedBroker {
  readonly pid: number;
  readonly logPath: string;
  /** What it printed as it started. */
  readonly lines: readonly string[];
}

/** Resolves once the broker answers. If it ends instead, the error has its message and its exit status. */
export async function startDetached(flags: ServeFlags): Promise<DetachedBroker> {
  const home = defaultHome();
  const logPath = join(home, 'broker.log');
  const log = openLog(home, logPath);
  const start = fstatSync(log).size;
  const printed = async () => (await text(createReadStream(logPath, { start }))).trimEnd();
  const [program, ...args] = serveCommand(flags);
  const child = spawn(program, [...process.execArgv, ...args], {
    detached: true,
    stdio: ['ignore', log, log],
  });
  closeSync(log);
  await once(child, 'spawn');
  child.unref();
  const pid = child.pid!;
  while (child.exitCode === null && child.signalCode === null) {
    if (await answers(home, pid)) return { pid, logPath, lines: (await printed()).split('\n') };
    await delay(PAUSE_MS);
  }
  const end = child.signalCode ?? `exit code ${String(child.exitCode)}`;
  const cause = (await printed()).replace(/^gridlark: /, '') || `it ended with ${end}`;
  throw new GridlarkError(
    child.exitCode === EXIT.badInput ? 'bad-input' : 'failed',
    `the broker did not start: ${cause}`,
  );
}

function openLog(home: string, path: string): number {
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
    return openSync(path, 'a', OWNER_ONLY);
  } catch (error) {
    throw badInput(`cannot keep a broker's files in ${home}: ${messageOf(error)}`);
  }
}

async function answers(home: string, pid: number): Promise<boolean> {
  const address = runningAddress(home);
  if (address?.pid !== pid) return false;
  try {
    await new Client({ url: address.url, token: readToken(home) }).sites();
    return true;
  } catch (error) {
    // Any other error is an answer too.
    return !(error instanceof GridlarkError && error.code === 'unreachable');
  }
}

import { existsSync, readFileSync } from 'node:fs';
import { homedir, hostname } from 'node:os';
import { join, resolve } from 'node:path';
import { badInput, GridlarkError, messageOf, systemCode } from '../model/errors.ts';

/** Where a broker is, and the token that it accepts. */
export interface Connection {
  readonly url: string;
  readonly token: string;
}

/** What a running broker leaves in its home. */
export interface Address {
  readonly url: string;
  readonly pid: number;
  /** The broker's host. Version 0.1.0 wrote none. */
  readonly host?: string;
  /** The grid file, if there is one. */
  readonly grid?: string;
}

export function defaultHome(): string {
  const { GRIDLARK_HOME, XDG_STATE_HOME } = process.env;
  return resolve(
    GRIDLARK_HOME || join(XDG_STATE_HOME || join(homedir(), '.local/state'), 'gridlark'),
  );
}

export const addressPath = (home: string) => join(home, 'address.json');

export const tokenPath = (home: string) => join(home, 'token');

/** The broker that `GRIDLARK_URL` names, or else the one running in the user's home, if any. */
function findBroker(): Connection | undefined {
  const { GRIDLARK_URL, GRIDLARK_TOKEN } = process.env;
  if (GRIDLARK_URL) {
    if (!GRIDLARK_TOKEN) throw badInput('GRIDLARK_URL is set, so GRIDLARK_TOKEN must be set too');
    return { url: GRIDLARK_URL, token: GRIDLARK_TOKEN };
  }
  const home = defaultHome();
  const address = runningAddress(home);
  if (!address) return undefined;
  // Its port and its process id mean nothing here.
  if (isElsewhere(address)) {
    throw new GridlarkError(
      'unreachable',
      `${whereItRuns(home, address)}; run this command there, or set GRIDLARK_URL and GRIDLARK_TOKEN`,
    );
  }
  return { url: address.url, token: GRIDLARK_TOKEN || readToken(home) };
}

export function requireBroker(): Connection {
  const connection = findBroker();
  if (connection) return connection;
  const home = defaultHome();
  throw new GridlarkError(
    'unreachable',
    existsSync(home)
      ? `no broker is running in ${home}; start one with "gridlark serve"`
      : `no broker is running in ${home}, which does not exist; start one with "gridlark serve". If that home was moved, move it back or set GRIDLARK_HOME; if it was deleted, stop its broker first`,
  );
}

export function readToken(home: string): string {
  try {
    return readFileSync(tokenPath(home), 'utf8');
  } catch (error) {
    throw badInput(
      `cannot read the broker's token (${messageOf(error)}); set GRIDLARK_TOKEN, or restart the broker, which makes a new one`,
    );
  }
}

export function isElsewhere({ host }: Address): boolean {
  return host !== undefined && host !== hostname();
}

export function whereItRuns(home: string, { host = hostname(), pid }: Address): string {
  return `the broker of ${home} is on the host ${host} (process ${pid}), and this is ${hostname()}`;
}

/**
 * A killed broker leaves its address behind, and whoever has that port now must not get the token.
 * Whether a broker on another host still runs cannot be told from here.
 */
export function runningAddress(home: string): Address | undefined {
  try {
    const address = JSON.parse(readFileSync(addressPath(home), 'utf8')) as Address;
    if (!isElsewhere(address)) process.kill(address.pid, 0);
    return address;
  } catch (error) {
    if (
      error instanceof SyntaxError ||
      ['ENOENT', 'ESRCH', 'EPERM'].includes(systemCode(error) ?? '')
    ) {
      return undefined;
    }
    throw badInput(`cannot read the broker's address: ${messageOf(error)}`);
  }
}

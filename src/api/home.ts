import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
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
export function findBroker(): Connection | undefined {
  const { GRIDLARK_URL, GRIDLARK_TOKEN } = process.env;
  if (GRIDLARK_URL) {
    if (!GRIDLARK_TOKEN) throw badInput('GRIDLARK_URL is set, so GRIDLARK_TOKEN must be set too');
    return { url: GRIDLARK_URL, token: GRIDLARK_TOKEN };
  }
  const home = defaultHome();
  const address = runningAddress(home);
  return (
    address && { url: address.url, token: GRIDLARK_TOKEN || readFileSync(tokenPath(home), 'utf8') }
  );
}

export function requireBroker(): Connection {
  const connection = findBroker();
  if (connection) return connection;
  throw new GridlarkError(
    'unreachable',
    `no broker is running in ${defaultHome()}; start one with "gridlark serve"`,
  );
}

/** A killed broker leaves its address behind, and whoever has that port now must not get the token. */
export function runningAddress(home: string): Address | undefined {
  try {
    const address = JSON.parse(readFileSync(addressPath(home), 'utf8')) as Address;
    process.kill(address.pid, 0);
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

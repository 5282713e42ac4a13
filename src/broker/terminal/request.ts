import type { JobRequest } from '../../api/schemas.ts';
import type { Needs } from '../../job-options/stored.ts';
import { badInput } from '../../model/errors.ts';
import { requireOwner, type Caller } from '../access/caller.ts';

/** The attempt's directory for a shell at a site that does not see the user's. */
export const ACCOUNTS_HOME = '~';

/** Each of these would run the job more than once, or signal its server in place of its command. */
const NOT_FOR_A_SHELL = [
  'array',
  'sweep',
  'script',
  'retries',
  'continues',
  'restartable',
  'requeue',
  'signal',
] as const;

/** Adds a request's terminal, if it has one, to its stored options. */
export function withTerminal(
  needs: Needs,
  request: Pick<JobRequest, 'terminal' | (typeof NOT_FOR_A_SHELL)[number]>,
  caller: Caller,
): Needs {
  const { terminal } = request;
  if (!terminal) return needs;
  // The client reaches the site by itself, with the owner's account and connections.
  requireOwner(caller, 'open a shell');
  const refused = NOT_FOR_A_SHELL.find((name) => request[name]);
  if (refused) throw badInput(`${refused}: a shell cannot have this option`);
  return { ...needs, terminal, requeue: false };
}

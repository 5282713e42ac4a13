import { statfs } from 'node:fs/promises';
import { GridlarkError, messageOf, systemCode } from '../../model/errors.ts';
import { failure } from './staging.ts';

/** The errors of a file system that cannot hold such a name, or such a file. */
const PERMANENT_CODES = /^(ENAMETOOLONG|EILSEQ|EINVAL|EFBIG)$/;

/** Something on this machine keeps a job's files from being written, and the user can fix it. */
export class BlockedWriteError extends GridlarkError {
  /** How much was fetched, and then discarded. */
  wastedBytes = 0;

  constructor(
    message: string,
    /** Rejects while another try would plainly fail. It costs far less than that try. */
    readonly check: () => Promise<unknown> = () => Promise.resolve(),
  ) {
    super('failed', message);
  }
}

/** Classifies an error in writing `what`, as permanent or as a `BlockedWriteError`. */
export function writeFailure(
  what: string,
  error: unknown,
  check?: BlockedWriteError['check'],
): Error {
  const code = systemCode(error) ?? '';
  // Node 20 has no name for this error.
  const cause = /-122$|^EDQUOT$/.test(code) ? 'EDQUOT: disk quota exceeded' : messageOf(error);
  const message = `${what} cannot be written: ${cause}`;
  return PERMANENT_CODES.test(code) ? failure(message) : new BlockedWriteError(message, check);
}

/** Rejects if the file system lacks room. It cannot see a quota, or a file system that states no size. */
export async function requireRoom(directory: string, bytes: number, names = 0): Promise<void> {
  const { blocks, bavail, bsize, files, ffree } = await statfs(directory);
  if ((blocks > 0 && bavail * bsize < bytes) || (files > 0 && ffree < names))
    throw new Error(`there is no room in ${directory}`);
}

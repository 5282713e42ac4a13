import { randomUUID } from 'node:crypto';
import { realpathSync, statSync } from 'node:fs';
import { access, chmod, constants, rename, rm, writeFile } from 'node:fs/promises';
import { GridlarkError, messageOf } from '../../model/errors.ts';

/** Puts the pieces in the file's place only once all have come, so a failure leaves the file as it was. */
export async function replaceFile(path: string, pieces: AsyncIterable<Uint8Array>): Promise<void> {
  const old = statSync(path, { throwIfNoEntry: false });
  // A device or a pipe has no contents to lose.
  if (old && !old.isFile()) return writeFile(path, pieces);
  const target = old ? realpathSync(path) : path;
  const draft = `${target}.${randomUUID().slice(0, 8)}.part`;
  try {
    if (old) await access(target, constants.W_OK);
    await writeFile(draft, pieces, { flag: 'wx', mode: old?.mode });
    if (old) await chmod(draft, old.mode);
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true });
    if (error instanceof GridlarkError) throw error;
    throw new GridlarkError('failed', `cannot write ${path}: ${messageOf(error)}`);
  }
}

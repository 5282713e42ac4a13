import { mkdtempSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A directory that is removed when the test ends. */
export function scratch() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'gridlark-test-')));
  onTestFinished(() => removeDirectory(directory));
  return directory;
}

/** A job that ends meanwhile may add a file. Unlike `rmSync`, `rm` lists the files again at each try. */
export function removeDirectory(path) {
  return rm(path, { recursive: true, force: true, maxRetries: 10 });
}

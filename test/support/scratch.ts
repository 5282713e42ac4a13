import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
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

/** A scratch directory with these files, each of which holds its own path. */
export function tree(...paths) {
  const directory = scratch();
  for (const path of paths) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), path);
  }
  return directory;
}

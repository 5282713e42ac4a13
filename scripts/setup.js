// Builds the program, and first installs its dependencies if needed, so that `npm start` and `npm test` work in a fresh clone.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  console.error('Installing dependencies. SQLite takes a minute if it must be compiled.');
  // SQLite compiles in half the time that its package's -O3 takes. `npm ci` ends with the build.
  const env = { CFLAGS: '-O2', ...process.env };
  process.exit(spawnSync('npm', ['ci', '--include=dev'], { stdio: 'inherit', env }).status ?? 1);
}
await import('./build.js');

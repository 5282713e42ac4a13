// Lets `npm start` and `npm test` work in a fresh clone, and costs nothing once all is installed.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified('node_modules/.package-lock.json') < modified('package-lock.json')) {
  console.error('Installing dependencies. SQLite takes a minute or two if it must be compiled.');
  process.exit(spawnSync('npm', ['ci', '--include=dev'], { stdio: 'inherit' }).status ?? 1);
}

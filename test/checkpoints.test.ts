// @module-tag slow
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { user } from './support/cli.ts';
import { firstLine, until } from './support/processes.ts';

const GRID = 'sites: [{ name: here, maxLog: 1K, pools: [{ name: all, cpus: 2 }] }]';

async function served() {
  const someone = user();
  someone.write('grid.yaml', GRID);
  await someone.serve('--grid', 'grid.yaml');
  return someone;
}

test("a flag replaces a script's own warning, and the script's output file is capped", async () => {
  const { ok, write, path } = await served();
  write(
    'job.sh',
    `#!/bin/bash
#SBATCH -t 60 -o log --signal=B:USR2@3600
trap 'sleep 6; echo warned; seq 100000 && exit' USR1
${until('never')}`,
  );
  await ok('submit', '--wait', '--signal', 'USR1@3599', 'job.sh');
  expect(readFileSync(path('log'), 'utf8')).toMatch(
    /^warned\n[\d\n]{1017}\ngridlark: .* cut at 1K/,
  );
});

test('a script that has to be killed leaves no files, and what it used is shown', async () => {
  const { ok, run, json, write, path, home } = await served();
  write('job.sh', `#!/bin/sh\n#SBATCH -t 60\ntrap '' TERM; echo yes > began; ${until('never')}`);
  await ok('submit', '--grace', '1s', 'job.sh');
  await firstLine(path('began'));
  await ok('cancel', '1');
  await run('wait', '1');
  const { state, usage } = await json('show', '1');
  expect([state, usage.peakMemoryBytes > 0]).toEqual(['cancelled', true]);
  expect(readdirSync(join(home, 'spool')).filter((name) => name.includes('script'))).toEqual([]);
});

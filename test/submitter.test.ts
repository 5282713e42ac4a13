/** What a job takes from the process that submits it. */
import { existsSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';

const LATIN_1 = `"$(printf 'caf\\351')"`;

test(
  'bytes that are not UTF-8 are refused by name, and nothing is queued',
  { tags: 'slow' },
  async () => {
    const { serve, shell, write, json } = user();
    await serve();
    write('jobs.txt', 'true');
    write('latin.sh', Buffer.from('#!/bin/sh\n#SBATCH -n 1\necho caf\xe9\n', 'latin1'));
    const variable = 'the variable WORD is not UTF-8';
    for (const [text, message] of [
      [`gridlark submit echo ${LATIN_1}`, 'the argument "caf\\xe9" is not UTF-8'],
      [`export WORD=${LATIN_1}; gridlark submit true`, variable],
      [`export WORD=${LATIN_1}; gridlark run jobs.txt`, variable],
      [`export WORD=${LATIN_1}; gridlark snakemake submit jobs.txt`, variable],
      [`export WORD=${LATIN_1} GRIDLARK_HOME=other; gridlark serve`, variable],
      [
        `mkdir ${LATIN_1}; cd ${LATIN_1}; gridlark submit true; s=$?; rmdir "$PWD"; exit $s`,
        'the working directory',
      ],
      ['gridlark submit latin.sh', 'latin.sh: line 3: this is not UTF-8'],
      ['gridlark submit --each-line latin.sh echo', 'latin.sh: line 3: this is not UTF-8'],
      ['gridlark run latin.sh', 'latin.sh: line 3: this is not UTF-8'],
    ]) {
      // Only /proc gives the bytes themselves.
      expectRefusal(await shell(text), existsSync('/proc/self') ? message : 'not UTF-8');
    }
    expect(await json('jobs')).toEqual([]);
  },
);

test.runIf(existsSync('/proc/self'))('a real U+FFFD reaches the job', async () => {
  const { serve, shell, write, ok } = user();
  await serve();
  write('job.sh', '#!/bin/sh\n#SBATCH -n 1\necho "\uFFFD $WORD $1 $2 ${PWD##*/}"\n');
  write('lines', 'd\uFFFD');
  const { status, stderr } = await shell(
    'mkdir e\uFFFD; cd e\uFFFD; export WORD=b\uFFFD; gridlark submit --wait --each-line ../lines ../job.sh c\uFFFD',
  );
  expect(status, stderr).toBe(0);
  expect(await ok('logs', '1.1')).toBe('\uFFFD b\uFFFD c\uFFFD d\uFFFD e\uFFFD\n');
});

test("a job has its submitter's umask", { tags: 'slow' }, async () => {
  const { serve, shell, write, path } = user();
  await serve();
  write('jobs.txt', 'touch by-run');
  await shell(
    'umask 002; gridlark submit --wait touch by-submit; umask 027; gridlark run jobs.txt',
  );
  expect(['by-submit', 'by-run'].map((name) => statSync(path(name)).mode & 0o777)).toEqual([
    0o664, 0o640,
  ]);
});

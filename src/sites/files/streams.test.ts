import { mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../../test/support/scratch.ts';
import { saveStreams } from './streams.ts';

test('a try that is blocked part of the way appends nothing twice', async () => {
  const directory = scratch();
  const at = (name) => join(directory, name);
  for (const name of ['out', 'err', 'stdout-7']) writeFileSync(at(name), `${name}\n`);
  mkdirSync(at('stderr-7'));
  const streams = ['stdout', 'stderr'].map((stream) => ({
    stream,
    name: [`${stream}-`, { letter: 'j', width: 0 }],
    known: { j: '1' },
    append: true,
  }));
  const launch = { directory, stdoutPath: at('out'), stderrPath: at('err'), files: { streams } };
  const appended = { stdout: 0, stderr: 0 };
  await expect(saveStreams(launch, { id: '7' }, appended)).rejects.toThrow('stderr-7');
  rmdirSync(at('stderr-7'));
  await saveStreams(launch, { id: '7' }, appended);
  const read = (name) => readFileSync(at(name), 'utf8');
  expect([read('stdout-7'), read('stderr-7')]).toEqual(['stdout-7\nout\n', 'err\n']);
});

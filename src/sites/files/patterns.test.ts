import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { forged } from '../../../test/support/archives.ts';
import { scratch, tree } from '../../../test/support/scratch.ts';
import { listCandidates, matchesAmong } from '../shell/output-search.ts';
import { packInputs } from './pack.ts';
import { escaped, PathPattern } from './patterns.ts';
import { RoundTrips } from './round-trips.ts';
import { pathsFound } from './search.ts';
import { unpackOutputs } from './unpack.ts';

const FILES = 'a.csv b.csv é.csv ab.txt .a.csv a[1] a1 b1 x*y/z d/a.csv d/e/b.csv d/.f/c.csv';

test.for([
  ['*.csv', 'a.csv b.csv é.csv'],
  ['?.csv', 'a.csv b.csv é.csv'],
  ['.*.csv', '.a.csv'],
  ['[!a-b].csv', 'é.csv'],
  ['[ab]1', 'a1 b1'],
  ['a[1]', 'a[1]'],
  ['b[1]', 'b1'],
  ['x[*]y/*', 'x*y/z'],
  ['*/a.csv', 'd/a.csv link/a.csv'],
  ['**/b.csv', 'b.csv d/e/b.csv'],
  ['d/**', 'd/a.csv d/e'],
  ['link/**/*.csv', 'link/a.csv link/e/b.csv'],
  ['{a,b,c}.csv', 'a.csv b.csv'],
  ['{.a,d/{a,e/*}}.csv', '.a.csv d/a.csv d/e/b.csv'],
  ['d/{e,.f}/?.csv', 'd/.f/c.csv d/e/b.csv'],
  ['d/{,e}/*.csv', 'd/a.csv d/e/b.csv'],
  ['{a,b}{0..2}', 'a1 b1'],
  ['a{01..02}', ''],
  ['{a}1', ''],
  ['{a1,b1', ''],
  ['[{]a,b}1', ''],
  ['{..,/etc}/*', ''],
  ['broken*', ''],
  ['none/*', ''],
  ['d/[.][.]/*', ''],
  ['d/../*', ''],
])("%s finds the same here and through a site's shell", async ([pattern, expected]) => {
  const directory = tree(...FILES.split(' '));
  symlinkSync('d', join(directory, 'link'));
  symlinkSync('nowhere', join(directory, 'broken'));
  const declared = { path: pattern, pattern };
  expect((await pathsFound(directory, declared)).sort().join(' ')).toBe(expected);

  const listed = execFileSync('sh', ['-c', listCandidates([declared])], { cwd: directory });
  const there = matchesAmong(listed.toString('latin1').split('\0'), [declared]);
  const names = there.map((name) => Buffer.from(name.slice(2), 'latin1').toString());
  // A file of that very name is packed without a search.
  expect(names.sort().join(' ')).toBe(expected === pattern ? '' : expected);
});

test('escaped text matches only itself, and many stars take no longer than few', () => {
  const text = '[a-z]*?\\[!';
  expect([text, 'bxy\\[!'].map((name) => new PathPattern(escaped(text)).matches(name))).toEqual([
    true,
    false,
  ]);
  expect(new PathPattern(`${'*a'.repeat(100)}b`).matches('a'.repeat(250))).toBe(false);
});

test('a site can deliver only what a pattern matches, and a pattern with no match is missing', async () => {
  const outputs = ['**/*.csv', '*.png'];
  const outputPatterns = outputs.map((path) => ({ path, pattern: path }));
  const directory = scratch();
  const unpack = (...entries) =>
    unpackOutputs([forged(...entries)], directory, outputs, 't', { outputPatterns });
  for (const path of ['a.txt', '../a.csv', '/a.csv', '.ssh/a.csv', `${'d/'.repeat(70)}a.csv`])
    await expect(unpack({ path: 'a.csv' }, { path })).rejects.toThrow('was not declared');
  expect(readdirSync(directory)).toEqual([]);
  expect(await unpack({ path: './d/a.csv' })).toEqual(['*.png']);
  expect(readdirSync(directory, { recursive: true })).toEqual(['d', 'd/a.csv']);
});

test('an optional input may be missing, and a pattern that is not optional must match', async () => {
  const directory = tree('a.csv');
  const input = (path, more) => ({ directory, path, pattern: path, ...more });
  const optional = [
    input('*.png', { isOptional: true }),
    { directory, path: 'x', isOptional: true },
  ];
  expect([...(await packInputs([input('*.csv'), ...optional])).paths]).toEqual(['a.csv']);
  await expect(packInputs([input('*.png')])).rejects.toThrow('nothing matches the input *.png');
  await expect(packInputs([{ directory, path: '../x' }])).rejects.toThrow('is outside');
});

test("a file that comes back unchanged does not replace another task's newer one, after a restart too", async () => {
  const directory = tree('ckpt/mine', 'ckpt/other');
  const launch = { tag: 't', directory, files: { outputs: ['ckpt'] } };
  const state = scratch();
  await buffer(await packInputs([{ directory, path: 'ckpt' }], new RoundTrips(launch, state)));
  for (const name of ['mine', 'other']) {
    writeFileSync(join(directory, 'ckpt', name), 'written meanwhile');
    execFileSync('touch', ['-t', '200101010000', join(directory, 'ckpt', name)]);
  }
  const back = forged(
    { type: 'Directory', path: 'ckpt', mode: 0o755 },
    { path: 'ckpt/mine', text: 'by the job' },
    { path: 'ckpt/other', text: 'ckpt/other' },
  );
  await unpackOutputs([back], directory, ['ckpt'], 't', {
    roundTrips: new RoundTrips(launch, state),
  });
  expect(
    ['mine', 'other'].map((name) => readFileSync(join(directory, 'ckpt', name), 'utf8')),
  ).toEqual(['by the job', 'written meanwhile']);
});

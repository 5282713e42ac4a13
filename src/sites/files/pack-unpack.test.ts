import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { forged, mutatedArchives } from '../../../test/support/archives.ts';
import { forEachMutant } from '../../../test/support/mutants.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { GridlarkError } from '../../model/errors.ts';
import { packInputs } from './pack.ts';
import { unpackOutputs } from './unpack.ts';

const unpack = (bytes, directory, declared) =>
  unpackOutputs(Readable.from([bytes]), directory, declared);

test('files of several directories arrive whole, under their own odd names', async () => {
  const [one, two, target] = [scratch(), scratch(), scratch()];
  const odd = `c:\\it's $(id) %j\n${'é'.repeat(80)}`;
  const big = randomBytes(3_000_000);
  mkdirSync(join(one, 'data/empty'), { recursive: true });
  writeFileSync(join(one, 'data/big'), big);
  writeFileSync(join(one, 'data/none'), '');
  writeFileSync(join(two, odd), 'odd', { mode: 0o755 });
  symlinkSync(join(two, odd), join(one, 'data/link'));
  const archive = await packInputs([
    { directory: one, path: './data/' },
    { directory: two, path: odd },
  ]);
  expect(await unpackOutputs(archive, target, ['data', odd, 'absent'])).toEqual(['absent']);
  expect(readdirSync(target).sort()).toEqual([odd, 'data']);
  expect(readdirSync(join(target, 'data')).sort()).toEqual(['big', 'empty', 'link', 'none']);
  expect(readFileSync(join(target, 'data/big')).equals(big)).toBe(true);
  expect(readFileSync(join(target, 'data/link'), 'utf8')).toBe('odd');
  expect(statSync(join(target, odd)).mode & 0o100).toBe(0o100);
});

test('a missing or endless input is named', async () => {
  const directory = scratch();
  symlinkSync('.', join(directory, 'loop'));
  await expect(packInputs([{ directory, path: 'gone' }])).rejects.toThrow('gone does not exist');
  await expect(packInputs([{ directory, path: '.' }])).rejects.toThrow('loop is a link');
});

test.each([
  ['a parent path', { path: 'out/../../escaped' }],
  ['an undeclared path', { path: 'outer' }],
  ['a symbolic link', { path: 'out/link', type: 'SymbolicLink', linkpath: '../..' }],
  ['a hard link to what was not sent', { path: 'out/link', type: 'Link', linkpath: '../secret' }],
  ['a pipe', { path: 'out/pipe', type: 'FIFO' }],
  ['a path through a link that leaves', { path: 'out/away/escaped' }],
  ['directories that it did not send', { path: 'out/a/b/c' }],
])('an archive with %s delivers nothing', async (_, entry) => {
  const outside = scratch();
  const directory = join(outside, 'job');
  mkdirSync(join(directory, 'out'), { recursive: true });
  writeFileSync(join(directory, 'out/mine'), 'mine');
  symlinkSync(outside, join(directory, 'out/away'));
  const archive = forged(
    { path: 'out', type: 'Directory' },
    { path: 'out/mine', text: 'theirs' },
    entry,
  );
  await expect(unpack(archive, directory, ['out', 'out/away/escaped'])).rejects.toMatchObject({
    code: 'failed',
  });
  expect([readdirSync(outside), readdirSync(directory)]).toEqual([['job'], ['out']]);
  expect(readFileSync(join(directory, 'out/mine'), 'utf8')).toBe('mine');
});

test('an absolute path is refused even where everything is declared', async () => {
  const archive = forged({ path: join(scratch(), 'escaped') });
  await expect(unpack(archive, scratch())).rejects.toThrow('was not declared');
});

test('a link in the way is replaced, a second name takes no room, and setuid is dropped', async () => {
  const [directory, outside] = [scratch(), scratch()];
  symlinkSync(join(outside, 'target'), join(directory, 'a'));
  const archive = forged(
    { path: 'a', text: 'new', mode: 0o6755 },
    { path: 'b', type: 'Link', linkpath: 'a' },
  );
  await unpack(archive, directory, ['a', 'b']);
  expect(readdirSync(outside)).toEqual([]);
  expect(statSync(join(directory, 'a')).mode & 0o7000).toBe(0);
  expect(readFileSync(join(directory, 'b'), 'utf8')).toBe('new');
  expect(statSync(join(directory, 'b')).nlink).toBe(2);
});

test('a transfer cut short anywhere replaces nothing, and may be tried again', async () => {
  const directory = scratch();
  writeFileSync(join(directory, 'a'), 'good');
  const archive = forged({ path: 'a', text: 'x'.repeat(600) }, { path: 'b', text: 'y' });
  for (const length of [0, 100, 512, 1100, 1536, 2048, 2560]) {
    const cut = unpack(archive.subarray(0, length), directory, ['a', 'b']);
    await expect(cut).rejects.toThrow('cut short');
  }
  expect(readdirSync(directory)).toEqual(['a']);
  expect(readFileSync(join(directory, 'a'), 'utf8')).toBe('good');
});

test('what is no archive is refused', async () => {
  for (const bytes of [Buffer.alloc(2048, 'x'), Buffer.from('\x1f\x8b'.padEnd(2048), 'latin1')])
    await expect(unpack(bytes, scratch(), ['a'])).rejects.toMatchObject({ code: 'failed' });
});

test('a compressed archive is refused, however it is split', async () => {
  const directory = scratch();
  const bytes = gzipSync(forged({ path: 'a', text: 'x'.repeat(100_000) }));
  for (const chunks of [[bytes], [bytes.subarray(0, 1), bytes.subarray(1)]])
    await expect(unpackOutputs(Readable.from(chunks), directory, ['a'])).rejects.toThrow(
      'compressed',
    );
  expect(readdirSync(directory)).toEqual([]);
});

test("a directory is sent without its pipes, broken links and another job's arriving outputs", async () => {
  const [directory, target] = [scratch(), scratch()];
  writeFileSync(join(directory, 'plain'), '');
  symlinkSync('nowhere', join(directory, '.#lock'));
  execFileSync('mkfifo', [join(directory, 'pipe')]);
  const slow = new PassThrough();
  const arriving = unpackOutputs(slow, directory, []);
  await expect.poll(() => readdirSync(directory)).toHaveLength(4);
  const archive = await packInputs([{ directory, path: '.' }]);
  slow.end(forged());
  await arriving;
  await unpackOutputs(archive, target, ['.']);
  expect(readdirSync(target)).toEqual(['plain']);
});

test('another try clears away a transfer that never ended', async () => {
  const directory = scratch();
  const archive = forged({ path: 'a', text: 'whole' });
  void unpackOutputs(new PassThrough(), directory, ['a'], 'tag');
  await expect.poll(() => readdirSync(directory)).toHaveLength(1);
  await unpackOutputs(Readable.from([archive]), directory, ['a'], 'tag');
  expect(readdirSync(directory)).toEqual(['a']);
});

test("a broker's records are never sent, and a file that goes meanwhile is not missed", async () => {
  const [directory, target] = [scratch(), scratch()];
  mkdirSync(join(directory, 'home'));
  for (const name of [`home/probe-${'0'.repeat(32)}`, 'home/token', 'brief'])
    writeFileSync(join(directory, name), '');
  const archive = await packInputs([{ directory, path: '.' }]);
  rmSync(join(directory, 'brief'));
  await unpackOutputs(archive, target, ['.']);
  expect(readdirSync(target, { recursive: true })).toEqual(['home']);
  await expect(packInputs([{ directory, path: 'home' }])).rejects.toThrow("a broker's records");
});

test(
  'a garbled archive brings only what was declared, or is refused',
  { tags: 'slow' },
  async () => {
    const parent = scratch();
    const target = join(parent, 'target');
    await forEachMutant(mutatedArchives, 300, async (bytes) => {
      rmSync(target, { recursive: true, force: true });
      mkdirSync(target);
      await unpack(bytes, target, ['data']).catch((error) => {
        if (!(error instanceof GridlarkError)) expect(error.message).toContain('cut short');
      });
      expect(readdirSync(parent)).toEqual(['target']);
      expect(['data']).toEqual(expect.arrayContaining(readdirSync(target)));
    });
  },
);

test('times of modification stay the same over many transfers', async () => {
  let directory = scratch();
  const times = Array.from({ length: 50 }, (_, index) => 1_700_000_000_000 + 37 * index);
  for (const ms of times) {
    writeFileSync(join(directory, String(ms)), '');
    utimesSync(join(directory, String(ms)), new Date(ms), new Date(ms));
  }
  for (let trips = 0; trips < 3; trips++) {
    const archive = await packInputs([{ directory, path: '.' }]);
    directory = scratch();
    await unpackOutputs(archive, directory);
  }
  expect(times.map((ms) => statSync(join(directory, String(ms))).mtime.getTime())).toEqual(times);
});

import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { forged } from '../../../test/support/archives.ts';
import { scratch, tree } from '../../../test/support/scratch.ts';
import { packInputs } from './pack.ts';
import { RoundTrips } from './round-trips.ts';
import { unpackOutputs } from './unpack.ts';

const folder = (path) => ({ type: 'Directory', path, mode: 0o755 });
const listed = (directory) => readdirSync(directory, { recursive: true }).sort().join(' ');

/** Sends the inputs, and resolves with a function that brings entries back after a restart. */
async function sent(directory, paths, { from = directory, files = { outputs: ['out'] } } = {}) {
  const [launch, state] = [{ tag: 't', directory, files }, scratch()];
  const inputs = paths.map((path) => ({ directory: from, path }));
  await buffer(await packInputs(inputs, new RoundTrips(launch, state)));
  const more = { ...files, roundTrips: new RoundTrips(launch, state) };
  return (...entries) => unpackOutputs([forged(...entries)], directory, files.outputs, 't', more);
}

test('only what was sent, is an output and is unchanged here is removed', async () => {
  const directory = tree('input', 'out/a/gone', 'out/b/gone', 'out/edited');
  const bring = await sent(directory, ['input', 'out']);
  for (const name of ['out/b/new', 'out/edited']) writeFileSync(join(directory, name), 'mine');
  await bring(folder('out'));
  expect(listed(directory)).toBe('input out out/b out/b/new out/edited');
});

test("a file is not removed for its like in another job's directory", async () => {
  const [directory, from] = [tree('out/a'), tree('out/a')];
  await (
    await sent(directory, ['out'], { from })
  )(folder('out'));
  expect([directory, from].map(listed)).toEqual(['out out/a', 'out out/a']);
});

test('of a link that the job removed, only the link goes', async () => {
  const [directory, outside] = [tree('raw/a', 'out/kept'), tree('a')];
  symlinkSync('../raw', join(directory, 'out/inner'));
  symlinkSync('../raw/a', join(directory, 'out/file'));
  symlinkSync(outside, join(directory, 'out/outer'));
  await (
    await sent(directory, ['out'])
  )(folder('out'), { path: 'out/kept' });
  expect([directory, outside].map(listed)).toEqual(['out out/kept raw raw/a', 'a']);
});

test('nothing is removed through a link that the job may have replaced', async () => {
  const directory = tree('raw/a');
  symlinkSync('raw', join(directory, 'out'));
  const bring = await sent(directory, ['out']);
  await bring(folder('out'));
  expect(readdirSync(join(directory, 'raw'))).toEqual(['a']);
});

test('a file may become a directory, and a directory a file', async () => {
  const directory = tree('out/a', 'out/b/c');
  const bring = await sent(directory, ['out']);
  await bring(folder('out'), folder('out/a'), { path: 'out/a/c' }, { path: 'out/b' });
  expect(listed(directory)).toBe('out out/a out/a/c out/b');
});

test('nothing is removed if nothing comes back, or while the new files cannot be placed', async () => {
  const directory = tree('out/old');
  const bring = await sent(directory, ['out']);
  await bring();
  mkdirSync(join(directory, 'out/new'));
  await expect(bring(folder('out'), { path: 'out/new' })).rejects.toThrow('cannot be written');
  expect(listed(directory)).toBe('out out/new out/old');
});

test("a pattern's matches stay if a file of its very name came back in their place", async () => {
  const directory = tree('a1');
  const files = { outputs: ['a[1]'], outputPatterns: [{ path: 'a[1]', pattern: 'a[1]' }] };
  await (
    await sent(directory, ['a1'], { files })
  )({ path: 'a[1]' });
  expect(listed(directory)).toBe('a1 a[1]');
});

test('a task does not bring back, unchanged, what another has removed', async () => {
  const directory = tree('out/a');
  const bring = await sent(directory, ['out']);
  rmSync(join(directory, 'out/a'));
  await bring(folder('out'), { path: 'out/a', text: 'out/a' });
  expect(listed(directory)).toBe('out');
});

test('a file that comes back as it was sent is left alone, so a link to it stays', async () => {
  const directory = tree('params', 'out/touched');
  symlinkSync('../params', join(directory, 'out/params'));
  const [mtime, later] = [new Date(1e12), new Date(2e12)];
  for (const path of ['params', 'out/touched']) {
    utimesSync(join(directory, path), mtime, mtime);
    chmodSync(join(directory, path), 0o644);
  }
  const bring = await sent(directory, ['out']);
  const touched = { path: 'out/touched', text: 'out/touched', mtime: later };
  await bring(folder('out'), { path: 'out/params', text: 'params', mtime }, touched);
  expect(readlinkSync(join(directory, 'out/params'))).toBe('../params');
  expect(statSync(join(directory, 'out/touched')).mtime).toEqual(later);
});

test.for(['kept', 'removed'])(
  'a link that the job pointed elsewhere gets the new contents, and its old target is %s',
  async (fate) => {
    const directory = tree('out/1/model', 'out/1/config');
    symlinkSync('1', join(directory, 'out/latest'));
    const bring = await sent(directory, ['out']);
    const step = (name, text) => [
      folder(`out/${name}`),
      { path: `out/${name}/model`, text },
      { path: `out/${name}/config`, text: 'out/1/config' },
    ];
    const old = fate === 'kept' ? step(1, 'out/1/model') : [];
    await bring(folder('out'), ...old, ...step('latest', 'new'));
    const read = (path) => readFileSync(join(directory, 'out', path), 'utf8');
    expect(['latest/model', 'latest/config'].map(read)).toEqual(['new', 'out/1/config']);
    if (fate === 'kept') expect(read('1/model')).toBe('out/1/model');
    else expect(readdirSync(join(directory, 'out'))).toEqual(['latest']);
  },
);

test('a link to itself is left behind, like any broken one', async () => {
  const directory = tree('out/a');
  symlinkSync('loop', join(directory, 'out/loop'));
  const copy = scratch();
  await unpackOutputs(await packInputs([{ directory, path: 'out' }]), copy, ['out']);
  expect(listed(copy)).toBe('out out/a');
});

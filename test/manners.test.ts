import { mkdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';

test('the help of every command and subcommand has an example', { tags: 'slow' }, async () => {
  const { ok } = user();
  const without = [];
  async function visit(words) {
    const help = await ok(...words, '--help');
    if (!help.includes(`Example:\n  gridlark ${words.join(' ')}`)) without.push(words.join(' '));
    const names =
      help
        .split('Commands:\n')[1]
        ?.split('\n\n')[0]
        .match(/(?<=^ {2})[a-z-]+/gm) ?? [];
    for (const name of names) if (name !== 'help') await visit([...words, name]);
    return names;
  }
  expect(await visit([])).toContain('simulate');
  expect(without).toEqual([]);
});

test('piped output has no progress and no escape codes', async () => {
  const { run, write } = user();
  write('jobs.txt', 'sleep 1');
  const { stdout, stderr } = await run('run', 'jobs.txt');
  expect([stdout.includes('\x1b'), stderr]).toEqual([false, '']);
});

test('init writes a grid file that works, examples included, and replaces none unasked', async () => {
  const { start, ok, json, write, path, directory } = user();
  // With this PATH it finds no Slurm to ask, even where one is installed.
  const init = () => start(['init'], { HOME: directory, PATH: directory }).done;
  mkdirSync(path('.ssh'));
  write('.ssh/config', 'Host attic *.internal\n  User me\n');
  await init();
  const text = readFileSync(path('grid.yaml'), 'utf8');
  expect(text).toContain('names: attic.');
  expect(JSON.parse(readFileSync(/\$schema=(.*)/.exec(text)[1], 'utf8')).title).toContain(
    'grid file',
  );
  expect(await json('doctor', 'local', '--grid', 'grid.yaml')).toMatchObject([
    { site: 'local', ok: true },
  ]);
  expectRefusal(await init(), 'exists already', 1);
  write('all.yaml', text.replace(/^ {2}# (?=- | {2})/gm, '  '));
  expect(readFileSync(path('all.yaml'), 'utf8')).toContain('\n  - name: campus');
  await ok('doctor', 'local', '--grid', 'all.yaml');
});

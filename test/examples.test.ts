import { cpSync, mkdirSync, readdirSync, readFileSync, rmdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { user } from './support/cli.ts';

function inCopyOf(example) {
  const me = user();
  cpSync(`examples/${example}`, me.directory, { recursive: true });
  return me;
}

test('the worked sweep gives its table back', async () => {
  const { serve, shell, ok, path } = inCopyOf('sweep');
  await serve();
  const { stdout } = await shell('. ./sweep.sh');
  expect(stdout).toMatch(/1\.2 +medium +0\.1 +200 +completed +\S+ +local\//);
  expect(stdout).toMatch(/1\.4 +too fast +1\.1 +200 +failed/);
  expect(readFileSync(path('fits/fast.txt'), 'utf8')).toBe('3.000\n');
  expect(await ok('results', '1', '--csv')).toMatch(
    /^label,rate,steps,task,state,exit_code,seconds,site,pool,reason\nslow,0.01,200,1,completed,0,/,
  );
});

test('the worked pipeline counts its words, and tidies up', async () => {
  const { ok, path } = inCopyOf('pipeline');
  await ok('run', 'pipeline.yaml', '--no-report');
  expect(readFileSync(path('commonest.txt'), 'utf8')).toBe('4 the\n');
  expect(readdirSync(path()).filter((name) => /^(parts|words|counts|FAILED)/.test(name))).toEqual(
    [],
  );
});

test('the worked pipeline goes on after a failure', async () => {
  const { run, ok, path } = inCopyOf('pipeline');
  mkdirSync(path('words-1.txt'));
  expect(await run('run', 'pipeline.yaml', '--no-report')).toMatchObject({ status: 1 });
  expect(readdirSync(path())).toEqual(expect.arrayContaining(['FAILED', 'ended.txt', 'parts']));
  rmdirSync(path('words-1.txt'));
  await ok('run', 'pipeline.yaml', '--no-report', '--resume');
  expect(readFileSync(path('commonest.txt'), 'utf8')).toBe('4 the\n');
});

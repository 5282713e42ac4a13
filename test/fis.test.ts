import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { dataPath, describeWithData } from './support/reference-data.ts';

const lastColumn = (lines) => lines.map((line) => Number(line.split(' ').at(-1)));
const linesOf = (text) => text.trimEnd().split('\n');

test('an exported model is evaluated on rows from a file or from standard input', async () => {
  const { ok, json, write, path } = user();
  const input = '1 0 0.5\n0 1 0.5\n0.5 0.5 0.5\n';
  write('rules.fis', await ok('fis', '--export', 'monotone'));
  write('rows', input);
  const output = await ok('fis', 'rules.fis', 'rows');
  expect(linesOf(output).map(Number)).toEqual([5 / 6, 1 / 6, 0.5].map((x) => expect.closeTo(x, 4)));
  expect((await json('fis', 'rules.fis', 'rows'))[2]).toEqual({ rating: 0.5 });
  const piped = ['bin/gridlark.cjs', 'fis', path('rules.fis'), '-'];
  expect(execFileSync(process.execPath, piped, { input, encoding: 'utf8' })).toBe(output);
});

test('a row that fires no rule is warned of, and a malformed one is refused', async () => {
  const { ok, run, write } = user();
  write('rules.fis', await ok('fis', '--export', 'printed'));
  write('far', '9 0 0\n');
  write('short', '0 0 0\n1 1\n');
  expect(await run('fis', 'rules.fis', 'far')).toEqual({
    status: 0,
    stdout: '0.5\n',
    stderr: expect.stringMatching(/"speed" is outside its range[^]*no rule sets "rating"/),
  });
  expectRefusal(await run('fis', 'rules.fis', 'short'), 'short: line 2: the row has 2 values');
  expectRefusal(await run('fis', 'rules.fis'), 'give a model and a file of inputs');
});

describeWithData("against fuzzylite's tables", () => {
  test.each(['fpeaks', 'mam21', 'tipper', 'tippersg'])(
    '%s is within 1% of the spread',
    async (name) => {
      const [model, table] = ['fis', 'fld'].map((type) => dataPath('fis', `${name}.${type}`));
      const theirs = lastColumn(linesOf(readFileSync(table, 'utf8')).slice(1));
      const ours = lastColumn(linesOf(await user().ok('fis', model, table)));
      const worst = Math.max(...theirs.map((value, row) => Math.abs(value - ours[row])));
      expect(worst).toBeLessThan(0.01 * (Math.max(...theirs) - Math.min(...theirs)));
    },
  );
});

import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { writeCsv } from './csv-file.ts';

test('cells are written as the library writes them, in a file of many buffers', () => {
  const directory = mkdtempSync(join(tmpdir(), 'gridlark-csv-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const amount = fc.oneof(fc.nat(2000), fc.integer(), fc.maxSafeNat(), fc.double({ noNaN: true }));
  const text = fc.oneof(fc.string(), fc.string({ unit: 'grapheme' }));
  const rows = fc.sample(fc.tuple(text, amount, amount), { seed: 1, numRuns: 20_000 });
  rows.push(['é'.repeat(300_000), 0, 0]);

  const path = join(directory, 'cells.csv');
  writeCsv(path, ['text', 'number', 'seconds'], rows, (row, [words, number, ms]) => {
    row.text(words);
    row.number(number);
    row.seconds(ms);
  });

  // A negative integer is no formula.
  const cell = (words) =>
    /^-\d+$/.test(words) ? words : stringify([[words]], { escape_formulas: true, eof: false });
  const lines = rows.map(([words, number, ms]) => `${cell(words)},${number},${ms / 1000}\n`);
  expect(readFileSync(path, 'utf8')).toBe(`text,number,seconds\n${lines.join('')}`);
});

import { expect, test } from 'vitest';
import { parseSweep } from './sweep-file.ts';

const SWEEP = {
  columns: ['lr', 'Name'],
  rows: [
    ['0.10', 'a, b'],
    ['007', ''],
  ],
};

test.for([
  'lr,Name\n0.10,"a, b"\n007,\n',
  '"lr","Name"\n"0.10","a, b"\n\n"007",""\n,\n',
  'sep=;\nlr;Name\n0.10;a, b\n007;\n',
  'My runs\n\nlr\tName\t\n0.10\ta, b\t\n007\t\t\n',
  ',lr,Name\n0,0.10,"a, b"\n1,007,\n',
  ' lr , Name\n 0.10, "a, b"\n007,',
])('%j is read as text', (text) => {
  expect(parseSweep(text, ['LR'])).toEqual(SWEEP);
});

test('a quoted value keeps its spaces, and a full row is no comment', () => {
  expect(parseSweep('# title,lr\n" a ",1\n# a note\n# Results,2\n', ['lr'])).toEqual({
    columns: ['title', 'lr'],
    rows: [
      [' a ', '1'],
      ['# Results', '2'],
    ],
  });
});

test('a sweep whose columns are not used is read by its first line', () => {
  expect(parseSweep('# runs\nlr;Name\n0.10;a, b\n007;\n', [])).toEqual(SWEEP);
});

test.for([
  ['', 'empty'],
  ['lr\n', 'no rows'],
  ['lr,lr\n1,2', 'two columns are named "lr"'],
  ['lr,b\n1,2\n3\n', 'line 3: the row has 1 cell'],
  ['lr,b\n0,1,2\n', 'line 2: the row has 3 cells'],
  ['lr,b\n1,"2\n', 'never closed'],
])('%j is refused', ([text, message]) => {
  expect(() => parseSweep(text, ['lr'])).toThrow(message);
});

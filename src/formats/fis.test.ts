import { describe, expect, test } from 'vitest';
import { BUILT_IN_MODELS } from '../policies/fuzzy/models.ts';
import { formatFis, parseFis } from './fis.ts';
import { parseInputRows } from './fis/inputs.ts';

const FAN = `[System]
Name='fan'
Type='sugeno'
Version=2.0
NumInputs=2
NumOutputs=1
NumRules=2
AndMethod='prod'
OrMethod='probor'
ImpMethod='prod'
AggMethod='sum'
DefuzzMethod='wtaver'

[Input1]
Name='heat'
Range=[0 40]
NumMFs=2
MF1='cool':'zmf',[10 30]
MF2='hot':'trimf',[20 40 40]

[Input2]
Name='damp'
Range=[0 1]
LockRange=1
NumMFs=1
MF1='wet':'gaussmf',[0.3 1]

[Output1]
Name='spin'
Range=[0 100]
Default=0
NumMFs=2
MF1='idle':'constant',[5]
MF2='fast':'linear',[2 -1.5 0]

[Rules]
1 0, 1 (1) : 1
2.05 -1, 2 (0.5) : 2
`;

describe('a .fis file', () => {
  test('gives weights, connectives, negation, hedges and inputs left out', () => {
    expect(parseFis(FAN).rules).toMatchObject([
      { conditions: [{ variable: 0, term: 0, negated: false }], connective: 'and', weight: 1 },
      {
        conditions: [
          { variable: 0, term: 1, hedge: 'somewhat' },
          { variable: 1, term: 0, negated: true },
        ],
        conclusions: [{ variable: 0, term: 1 }],
        connective: 'or',
        weight: 0.5,
      },
    ]);
  });

  test('is written as it was read', () => {
    expect(formatFis(parseFis(FAN))).toBe(FAN);
    for (const model of BUILT_IN_MODELS.values())
      expect(parseFis(formatFis(model))).toMatchObject(model);
  });

  test.each([
    ['[System]', '% By hand\n# and again\n[System]'],
    ['1 0, 1 (1) : 1', '1.000 0.000 , 1.000 (1.000) : 1'],
    ['Range=[0 40]', '  Range = [0, 4e1]'],
    ['[20 40 40]', '[20 40 40 0]'],
    ["AggMethod='sum'", "AggMethod=''"],
  ])('may write %j as %j', (usual, other) => {
    expect(parseFis(FAN.replace(usual, other))).toEqual(parseFis(FAN));
  });

  test.each([
    ['[System]', 'a,b', 'line 1: this is not a .fis file'],
    ["'sugeno'", "'tsukamoto'", 'line 3: Type: "tsukamoto" is not supported'],
    ['AndMethod', 'AndMetod', 'line 8: AndMetod is not supported; did you mean "AndMethod"?'],
    ["'wtaver'", "'centroid'", 'line 12: DefuzzMethod: "centroid" is not supported here'],
    ['2.05 -1, 2 (0.5) : 2', '', 'line 7: NumRules: it says 2, but the file has 1'],
    ['[Input2]', '[Input3]', 'line 21: expected [Input2], [Output1] or [Rules]'],
    ['Range=[0 40]', '', 'line 14: [Input1] has no Range'],
    ['[0 40]', '[40 0]', 'line 16: Range: write it as two numbers, the lower first'],
    ['[20 40 40]', '[20 40]', 'line 19: MF2: trimf takes [foot peak foot], but this has 2'],
    ['[20 40 40]', '[40 20 40]', 'in ascending order'],
    ['[0.3 1]', '[0,3 1]', 'line 26: MF1: "0,3" is not a number'],
    ['[2 -1.5 0]', '[2 0]', 'linear takes 3 numbers, but this has 2'],
    ['LockRange', 'LockPrevious', 'line 21: LockPrevious=1 and Enabled=0 are not supported'],
    ['1 0, 1', '1, 1', 'line 37: the rule has 1 number for 2 inputs'],
    ['1 0, 1', '3 0, 1', 'line 37: the input "heat" has no term 3; it has 2'],
    ['1 0, 1', '1 0, -1', 'cannot be negated'],
    ['(0.5)', '(5)', 'line 38: the weight must be from 0 to 1'],
    [': 2', ': 3', 'line 38: a rule must end in 1'],
  ])('is refused with %j as %j', (right, wrong, message) => {
    expect(() => parseFis(FAN.replace(right, wrong))).toThrow(message);
  });
});

describe('rows of inputs', () => {
  const parse = (text) => parseInputRows(text, ['heat', 'damp']);

  test.each([
    '21 0.5\n-3\t1\n',
    'heat,damp,\n21,0.5,\n-3,1,',
    '# notes\r\n21, .5\r\n\r\n-3, 1e0',
    'Damp;spin;"heat"\n0.5;nan;21\n;;\n1;7;-3',
  ])('may be written as %j', (text) => {
    expect(parse(text)).toEqual([
      [21, 0.5],
      [-3, 1],
    ]);
  });

  test.each([
    ['1 2\n1 2 3', 'line 2: the row has 3 values; it needs 2: heat, damp'],
    ['21 0,5', 'line 1: "21 0" is not a number'],
    ['1 2\n#N/A 1', 'line 2: "#N/A" is not a number'],
    ['x 1', 'line 1: "x" is not a number'],
    ['heat wind\n1 2', 'line 1: the header has no column "damp"'],
  ])('are refused as %j', (text, message) => {
    expect(() => parse(text)).toThrow(message);
  });
});

import { expect, test } from 'vitest';
import { parseConstraint } from './constraint.ts';
import { parseGpus } from './gpus.ts';

const NODES = ['a', 'b', 'c', 'ab', 'ac', 'bc'];
const passing = (test) => NODES.filter((node) => test([...node])).join(' ');

test.each([
  ['a', ['a ab ac']],
  ['A', ['']],
  ['a&b', ['ab']],
  ['a,b', ['ab']],
  ['a&', ['a ab ac']],
  ['a|b', ['a b ab ac bc']],
  ['a|b&c', ['ac bc']],
  ['a|(b&c)', ['a ab ac bc']],
  ['[a|b]', ['a ab ac', 'b ab bc']],
  ['c&[a|b]', ['ac', 'bc']],
  ['[(a&b)|c]', ['ab', 'c ac bc']],
  ['a*2', ['a b c ab ac bc'], [[2, 'a ab ac']]],
  [
    '[a*1&(b&c)*2]',
    ['a ab ac bc'],
    [
      [1, 'a ab ac'],
      [2, 'bc'],
    ],
  ],
])('the constraint %s', (text, choices, counts = []) => {
  const constraint = parseConstraint(text);
  expect(constraint.choices.map(passing)).toEqual(choices);
  expect(constraint.counts.map(({ nodes, test }) => [nodes, passing(test)])).toEqual(counts);
});

test.each([
  ['', 'lacks a feature at its end'],
  ['a&&b', 'lacks a feature before "&"'],
  ['(a|b', 'lacks a ")"'],
  ['(a)b', 'unexpected "b"'],
  ['a]', 'unexpected "]"'],
  ['((a))', 'parentheses inside'],
  ['[a|b]&[c|d]', 'one pair of brackets'],
  ['a*0', 'from 1 up'],
  ['(a*2)', 'count inside parentheses'],
  ['a*1&b*2', 'needs brackets'],
  ['[a&b]', 'either choices'],
  ['[a*1|b*2]', 'either choices'],
])('the constraint "%s" is refused', (text, why) => {
  expect(() => parseConstraint(text)).toThrow(why);
});

test('GPUs are a count, a type, or both', () => {
  expect(
    ['2', 'a100', 'a100: 2', '1g.5gb', '3090:2', 'gpu:2', 'gpu:a100:2'].map(parseGpus),
  ).toEqual([
    { gpus: 2 },
    { gpus: 1, gpuType: 'a100' },
    { gpus: 2, gpuType: 'a100' },
    { gpus: 1, gpuType: '1g.5gb' },
    { gpus: 2, gpuType: '3090' },
    { gpus: 2 },
    { gpus: 2, gpuType: 'a100' },
  ]);
  for (const bad of ['', '-1', '1.5', 'a100:', ':2', 'a100:-1', 'a:b:2', 'a b', '$(x):1'])
    expect(() => parseGpus(bad), bad).toThrow();
});

test('a constraint that would take seconds to lay out is refused', () => {
  expect(() => parseConstraint(`[${Array(101).fill('a').join('|')}]`)).toThrow('at most 100');
});

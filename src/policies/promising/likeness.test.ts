import { describe, expect, test } from 'vitest';
import { HOUR, machine, MINUTE, SECOND, world } from '../../../test/support/engine-world.ts';

const FIT = { program: 'fit', label: 'fit.sh', variant: 'same', shape: '' };

/**
 * Runs thirty jobs, and gives a function that quotes another.
 * @param workOf and `msOf` take a run's number, from 1.
 */
function after30(workOf, msOf = () => MINUTE) {
  const lab = world('auto', machine('lab', 2));
  const specOf = (work, array) => ({ limitMs: 4 * HOUR, work: { ...FIT, ...work }, array });
  for (let task = 1; task <= 30; task++) {
    const [id, work] = [`1.${task}`, workOf(task)];
    lab.submit(id, specOf(work, work.lastTask && { id: '1', task }));
    lab.nowMs += msOf(task);
    lab.end(id, 'completed');
  }
  return (work) => {
    lab.pass(SECOND);
    const spec = specOf(work, work.lastTask && { id: 'new' });
    const { promise, basis } = lab.quote({ ...spec, deadlineMs: lab.nowMs + HOUR });
    return promise?.kind ?? basis.replace(/^\d+ runs of fit.sh |, .*/g, '');
  };
}

test('a configuration file counts when it is edited, and not when it is new', () => {
  const quote = after30((run) => ({ variant: `${run}`, edition: `code base:old cfg${run}:text` }));
  expect(quote({ edition: 'code base:old fresh:other' })).toBe('likely');
  expect(quote({ edition: 'code base:new fresh:other' })).toBe(
    'before its configuration file was edited',
  );
  expect(quote({ edition: 'edited base:old fresh:other' })).toBe('before it was edited');
});

test.for([
  ['of a like size', [0, 1500], 'likely'],
  ['that is far smaller', [0, 3], 'likely'],
  ['that is missing', undefined, 'likely'],
  ['beside an output that exists already', [0, 1000, 9e9], 'likely'],
  ['that is far larger', [0, 20_000], 'with much smaller inputs'],
])('an input %s', ([, sizes, answer]) => {
  const quote = after30((run) => ({ variant: `${run}`, sizes: [0, 1000 + run] }));
  expect(quote({ sizes })).toBe(answer);
});

describe('after tasks 1 to 30', () => {
  test('far larger numbers are other work if the run time rose with the number', () => {
    const quote = after30(
      () => ({ lastTask: 30 }),
      (task) => task * SECOND,
    );
    expect([30, 303, 45].map((lastTask) => quote({ lastTask }))).toEqual([
      'likely',
      'with much smaller task numbers',
      'likely',
    ]);
  });

  test.for([
    ['equal', () => MINUTE],
    ['scattered', (task) => MINUTE + ((task * 7) % 11) * 5 * SECOND],
  ])('any number is promised if the run times were %s', ([, msOf]) => {
    const quote = after30(() => ({ lastTask: 30 }), msOf);
    for (const lastTask of [60, 200, 1_000_000]) expect(quote({ lastTask })).toBe('likely');
  });

  test('tasks that were given their number as an argument count as thirty commands', () => {
    const other = { variant: 'other' };
    expect(after30(() => ({ lastTask: 30, namesTask: true }))(other)).toBe('likely');
    expect(after30(() => ({ lastTask: 30 }))(other)).toBe('with other arguments');
  });
});

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { awaitingOf } from '../../model/dependencies.ts';
import { saveOutputList } from '../../sites/files/output-list.ts';
import { declaredFiles, requireRowsInside } from './files.ts';
import { InputSizes } from './input-sizes.ts';
import { inputsOf } from './inputs.ts';
import { LeftFiles, outputListPath } from './left-files.ts';
import { taskPaths } from './task-paths.ts';

const command = ['true'];

function booted() {
  const world = fakeWorld();
  const far = { name: 'far', kind: 'ssh', pools: [{ name: 'all', cpus: 4 }] };
  const service = world.boot({ grid: { sites: [far] } });
  world.listener.onReport('far', { load: 0, seesProbe: false });
  world.advance(0);
  return { world, service };
}

describe("a job's part of its parent's outputs", () => {
  /** What a job is sent, with `?` after what may be missing. Job 1 and the array 2 are its parents. */
  async function sent({ inputs = [], task = null, directory, ...lists }) {
    const { world, service } = booted();
    await service.submit({ command, directory: '/w', outputs: ['parts', 'model', 'fig/*.png'] });
    await service.submit({
      command,
      directory: '/w',
      array: '1-2',
      outputs: ['r{task}', 'l{task}'],
    });
    const job = { directory: directory ?? '/w', files: { inputs, outputs: [] }, task };
    return inputsOf({ ...job, ...awaitingOf(lists) }, world.store)
      .map(
        (input) =>
          `${directory ? join(input.directory, input.path) : input.path}${input.isOptional ? '?' : ''}`,
      )
      .join(' ');
  }

  test.for([
    [{ after: ['1'], inputs: ['fit.py'] }, 'fit.py parts model fig/*.png'],
    [{ after: ['1'], inputs: ['.', 'parts2'] }, '. parts2 parts model fig/*.png'],
    [{ after: ['1'], inputs: ['fit.py', 'parts/{task}.csv'], task: 7 }, 'fit.py parts/7.csv'],
    [{ after: ['1'], inputs: ['fig/a.png', 'parts/a*'] }, 'fig/a.png parts/a*'],
    [{ after: ['1', '2'], inputs: ['model'] }, 'model r1 l1 r2 l2'],
    [{ after: ['2'], inputs: ['r*'] }, 'r*? r1 r2'],
    [{ afterEach: ['2'], task: 2 }, 'r2 l2'],
    [{ afterEach: ['2'], task: 2, inputs: ['r{task}'] }, 'r2'],
    [{ afterEach: ['2'], task: 3 }, 'r1 l1 r2 l2'],
    [{ afterAny: ['2.1'], inputs: ['own'] }, 'own r1? l1?'],
    [{ afterFailure: ['1'], inputs: ['parts/log'] }, 'parts/log?'],
    [{ after: ['2.1'], afterAny: ['2'] }, 'r1 l1 r2? l2?'],
    [{ after: ['1'], inputs: ['parts/a'], directory: '/other' }, '/w/parts/a'],
    [{ after: ['1'], inputs: ['w/model'], directory: '/' }, '/w/model'],
  ])('%j', async ([job, expected]) => expect(await sent(job)).toBe(expected));
});

describe('a sweep', () => {
  test.for([
    ['{x}.csv', '*', { path: '*.csv' }],
    ['a[{x}]', 'a-z', { path: 'a[a-z]' }],
    ['{x}/*', 'a[1]?', { path: 'a[1]?/*', pattern: 'a[[]1][?]/*' }],
    ['[{x}]*', 'a', { path: '[a]*', pattern: '[[]a]*' }],
    ['*{x}*/a', '', { path: '**/a', pattern: '*/a' }],
    ['{x}.{png,pdf}', 'a', { path: 'a.{png,pdf}', pattern: 'a.{png,pdf}' }],
    ['{b,{x}}', 'c,d', { path: '{b,c,d}', pattern: '{b,c[,]d}' }],
    ['{x}', '{a,b}', { path: '{a,b}' }],
    ['{1..{x}}', '3', { path: '{1..3}', pattern: '{1..3}' }],
    ['{y}', 'a', { path: '{y}' }],
    ['{x}/*', '/w[1]/./d', { path: 'd/*', pattern: 'd/*' }],
  ])('fills %s with "%s" as plain text', ([template, x, expected]) => {
    const job = { directory: '/w[1]', files: { outputs: [template] }, task: 1, row: { x } };
    expect(taskPaths(job, 'outputs')).toEqual([expected]);
  });

  const sweep = (directory, files, ...values) => ({
    directory,
    files: declaredFiles(files, directory),
    tasks: values.map((_, index) => index + 1),
    rows: values.map((x) => ({ x })),
    after: [],
  });

  test.for([
    ['out/{x}', '../../a', 'row 2: "out/../../a" is outside'],
    ['{x}', '/etc/passwd', 'row 2: "/etc/passwd" is outside'],
    ['{x}', '', 'row 2: the path "{x}" is empty'],
  ])('is refused if a row makes %s of "%s"', ([template, value, words]) => {
    for (const which of ['inputs', 'outputs'])
      expect(() => requireRowsInside(sweep('/w', { [which]: [template] }, 'a', value))).toThrow(
        words,
      );
  });

  test('is measured by its largest row, and refused for a missing input unless it waits', async () => {
    const directory = scratch();
    for (const name of ['a', 'bbb']) writeFileSync(join(directory, name), name);
    const measure = (waits, ...values) =>
      new InputSizes().of(sweep(directory, { inputs: ['{x}'] }, ...values), waits);
    expect(await measure(false, 'a', 'bbb', 'a')).toBe(3);
    await expect(measure(false, 'a', 'b*')).rejects.toThrow('row 2: cannot read the input "b*"');
    expect(await measure(true, 'a', 'b*')).toBe(1);
  });
});

test('an input pattern that matches nothing is refused', async () => {
  await expect(booted().service.submit({ command, inputs: ['*.none'] })).rejects.toThrow(
    'cannot read the input "*.none": nothing matches it',
  );
});

test.for([
  ['{1..300}.png', 'more than 256 choices'],
  ['{a,b}'.repeat(40), 'more than 256 choices'],
  ['{..,a}/b', '"../b", which is not a path within'],
  ['{/tmp,a}/b', '"/tmp/b", which is not a path within'],
])('the output %s is refused at submission', async ([output, words]) => {
  await expect(booted().service.submit({ command, outputs: [output] })).rejects.toThrow(words);
});

test('outputs go to a later attempt only once an earlier one has run', async () => {
  const { world, service } = booted();
  const { directory } = await service.submit({ command, outputs: ['ckpt'], retries: 2 });
  world.advance(1000);
  world.end(0, { how: 'unstarted' });
  const changedSinceMs = world.nowMs;
  for (const index of [1, 2]) {
    world.advance(1000);
    world.end(index, { how: 'exited', exitCode: 1 });
  }
  const earlier = [
    { directory, path: 'ckpt', isOptional: true, left: expect.any(Function), changedSinceMs },
  ];
  expect(world.launches.map(({ files }) => files.inputs)).toEqual([[], [], earlier, earlier]);
});

test("a job's files are those of its last attempt to bring any back, unless one has run in place since", async () => {
  const logs = scratch();
  const ran = (tag, more) => ({ tag, directory: null, exitCode: 1, outcome: 'failed', ...more });
  for (const tag of ['first', 'second']) await saveOutputList(outputListPath(logs, { tag }), [tag]);
  const left = (...attempts) =>
    new LeftFiles({ attempts: { of: () => attempts } }, logs).byJobs(['1']);
  expect(await left()).toEqual(new Set());
  expect(await left(ran('first'), ran('second'), ran('lost'))).toEqual(new Set(['second']));
  expect(await left(ran('first'), ran('here', { directory: '/w' }), ran('lost'))).toBeUndefined();
  expect(await left(ran('of an earlier release', { outcome: 'completed' }))).toBeUndefined();
});

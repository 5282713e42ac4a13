// @module-tag slow
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { scratch } from '../../test/support/scratch.ts';
import { readExperience } from './experience-file.ts';
import { readFis } from './fis.ts';
import { parseGrid, readGrid } from './grid-file.ts';
import { parseJobFile, readJobFile } from './job-file.ts';
import { readMatrix } from './matrix.ts';
import { readWorkload } from './workload.ts';

function saved(content) {
  const path = join(scratch(), 'log');
  writeFileSync(path, content);
  return path;
}

describe('a log', () => {
  test('may not be too large', () => {
    const path = saved('');
    truncateSync(path, 2 ** 33);
    expect(() => readWorkload(path)).toThrow('log: a file of this kind may be at most 500M');
  });

  test('may not be too large when it is unzipped', () => {
    const tenGigabytes = Buffer.concat(Array(10_000).fill(gzipSync(Buffer.alloc(2 ** 20))));
    expect(() => readWorkload(saved(tenGigabytes))).toThrow(
      'unzipped, a file of this kind may be at most 500M',
    );
  });

  test.each(['\n', '\r'])('may not have too many lines that end in %j', (end) => {
    const withRows = (count) => saved(`runtime${end}${`1${end}`.repeat(count)}`);
    expect(() => readWorkload(withRows(5_000_001))).toThrow('at most 5,000,000 rows');
  });

  test('may have a line up to the limit', () => {
    const withLine = (length) => saved(`runtime,name\n1,a\n1,${'x'.repeat(length - 2)}\n1,b`);
    expect(readWorkload(withLine(1_000_000)).jobs).toHaveLength(3);
    expect(() => readWorkload(withLine(1_000_001))).toThrow('line 3: a line of a log may have');
  });
});

test.each([readGrid, readJobFile, readMatrix, readFis, readExperience])(
  '%o refuses a large file, zipped or not',
  (read) => {
    const path = saved('');
    truncateSync(path, 64 * 2 ** 20 + 1);
    expect(() => read(path)).toThrow('may be at most 64M');
    const zipped = Buffer.concat(Array(65).fill(gzipSync(Buffer.alloc(2 ** 20))));
    expect(() => read(saved(zipped))).toThrow('unzipped, a file of this kind may be at most 64M');
  },
);

test('a grid may not have too many pools', () => {
  const site = (_, index) => `  - { name: s${index}, pools: [{ name: p, cpus: 1, count: 10000 }] }`;
  const withSites = (length) => parseGrid(`sites:\n${Array.from({ length }, site).join('\n')}`);
  expect(withSites(10).sites[9].pools.at(-1).name).toBe('p-10000');
  expect(() => withSites(1000)).toThrow('a grid may have at most 100,000 pools');
});

test('a job file may not have too many tasks', () => {
  const withArrays = (count, array) =>
    parseJobFile(`jobs:\n${`  - { run: ls, array: ${array} }\n`.repeat(count)}`, 0);
  expect(withArrays(10, '1-100000')).toHaveLength(10);
  expect(() => withArrays(1, '0-100000')).toThrow('an array may have at most 100,000 tasks');
  expect(() => withArrays(1000, '1-100000')).toThrow(
    'line 12: jobs[10].array: one batch may have at most 1,000,000 tasks',
  );
});

test.for([
  ['a list of commands', '', 'ls\n# and\n'],
  ['YAML', 'jobs:\n', '- run: ls\n'],
  ['JSON', '{"jobs":[', '{"run":"ls"},'],
])('%s may not have too many jobs', ([, opening, entry]) => {
  expect(() => parseJobFile(opening + entry.repeat(1_000_001), 0)).toThrow(
    'one batch may have at most 1,000,000 tasks',
  );
});

test('a plain job counts as a task, and a comment does not', () => {
  const full = `jobs:\n${'- { run: ls, array: 1-100000 }\n'.repeat(10)}`;
  expect(() => parseJobFile(`${full}- run: ls`, 0)).toThrow('at most 1,000,000 tasks');
  expect(parseJobFile(`jobs: [run: ls]\n#${'{run:'.repeat(1_000_001)}`, 0)).toHaveLength(1);
});

describe('YAML', () => {
  const sharing = (count) =>
    `jobs:\n  - &usual { run: ls, cpus: 2 }\n${'  - { <<: *usual, time: 1m }\n'.repeat(count)}`;

  test('may share settings among many jobs', () => {
    const jobs = parseJobFile(sharing(2000), 0);
    expect([jobs.length, jobs.at(-1).cpus]).toEqual([2001, 2]);
  });

  const multiplying = Array.from(
    { length: 12 },
    (_, level) => `a${level}: &a${level} [${Array(9).fill(level ? `*a${level - 1}` : 'x')}]`,
  );
  test.each([
    ['too many aliases', sharing(10_001), 'line 10003: YAML may have at most 10,000 aliases'],
    ['aliases that multiply', multiplying.join('\n'), 'line 7: YAML may have at most'],
    ['an alias inside its anchor', 'sites: &loop [*loop]', 'line 1: YAML may have at most'],
    ['deep brackets', `sites: ${'['.repeat(1e6)}`, 'line 1: YAML may be nested at most 50 deep'],
    ['deep lists', `sites:\n${'- '.repeat(1e5)}x`, 'line 2: YAML may be nested at most 50 deep'],
    ['too much text', `# ${'x'.repeat(2 ** 24)}`, 'may be at most 16M'],
    ['a no-break space', 'sites:\n- name:\u00a0a\n  pools: []', 'no-break space in line 2'],
    ['two documents', 'sites: []\n---\nsites: []', 'line 2: a second YAML document'],
  ])('with %s is refused', (_, text, message) => {
    expect(() => parseGrid(text)).toThrow(message);
  });
});

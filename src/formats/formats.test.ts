import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { parse } from 'csv-parse/sync';
import { describe, expect, test } from 'vitest';
import { gridOf, job } from '../../test/support/builders.ts';
import { scratch } from '../../test/support/scratch.ts';
import { simulate } from '../simulate.ts';
import { parseGrid } from './grid-file.ts';
import { parseJobFile } from './job-file.ts';
import { writeResults } from './results.ts';
import { parseWorkload, readWorkload } from './workload.ts';

describe('SWF', () => {
  test('a queue is told by its number or name and its partition, and the header dates the log', () => {
    const ends = ['1 2', '2 1', '1 2', 'debug -1', '3', '-1 -1', ''];
    const rows = ends.map((end) => `1 0 0 10 1 -1 -1 1 20 -1 1 5 -1 -1 ${end}`);
    const { jobs, originMs } = parseWorkload(['; UnixStartTime: 843480031', ...rows].join('\n'));
    expect(jobs.map((row) => row.recordedQueue)).toEqual([
      ...['1/2', '2/1', '1/2', 'debug/-1', '3/-1'],
      ...[undefined, undefined],
    ]);
    expect(originMs).toBe(843_480_031_000);
  });

  const row = (id, submit, run, allocated, requested, limit) =>
    `${id} ${submit} -1 ${run} ${allocated} -1 -1 ${requested} ${limit} -1 1 7 -1 -1 -1 -1 -1 -1`;

  test('prefers what was requested, and counts what it skips', () => {
    const rows = [
      row(1, 5, 30, 4, 2, 60),
      row(2, 6, 30, 4, -1, -1),
      row(3, -1, 30, 1, 1, 60),
      row(4, 7, 0, 1, 1, 60),
      row(5, 7, 30, -1, -1, 60),
    ];
    expect(parseWorkload(['; MaxNodes: 8', '; MaxProcs: 64 (8, 56)', ...rows].join('\n'))).toEqual({
      cpus: 64,
      jobs: [
        { id: '1', submitMs: 5000, runtimeMs: 30_000, cpus: 2, limitMs: 60_000, user: '7' },
        { id: '2', submitMs: 6000, runtimeMs: 30_000, cpus: 4, user: '7' },
      ],
      skipped: { 'negative submit time': 1, 'no positive run time': 1, 'no CPUs': 1 },
    });
  });

  test('names a damaged line', () => {
    expect(() => parseWorkload(`${row(1, 5, 30, 4, 2, 60)}\n2 6 -1`)).toThrow(
      'line 2: an SWF row has 18 fields',
    );
    expect(() => parseWorkload(`${row(1, 5, 30, 4, 2, 60)}\n${row(2, 5, 'x', 4, 2, 60)}`)).toThrow(
      'line 2: field 4 is "x"',
    );
  });
});

describe('CSV', () => {
  test('reads every column', () => {
    const text =
      'id,submit,runtime,limit,cpus,memory,gpus,user,priority,deadline,budget,site,input,name,after,features,restartable\n' +
      'b,10.5,90m,2:00:00,4,2G,1,u1,80,3h,1.5,lab,1K,"a, b",x;y,avx ib,yes';
    expect(parseWorkload(text).jobs).toEqual([
      {
        id: 'b',
        submitMs: 10_500,
        runtimeMs: 5_400_000,
        limitMs: 7_200_000,
        cpus: 4,
        memoryBytes: 2 ** 31,
        gpus: 1,
        user: 'u1',
        priority: 80,
        deadlineMs: 10_810_500,
        budget: 1.5,
        origin: 'lab',
        inputBytes: 1024,
        name: 'a, b',
        after: ['x', 'y'],
        features: ['avx', 'ib'],
        restartable: true,
      },
    ]);
  });

  const clean = 'id,runtime,name\n1,2.5,café\n2,60,b\n';
  test.each([
    ['gzipped under any name', gzipSync(clean)],
    ['with a BOM and CRLF', `\uFEFF${clean.replaceAll('\n', '\r\n')}`],
    ['in UTF-16', Buffer.from(`\uFEFF${clean}`, 'utf16le')],
    ['with semicolons and decimal commas', 'ID;Runtime;Name\n1;2,5;café\n;;\n2;60;b'],
    ['with tabs under a title', 'Runtime of our jobs\n\nid\truntime\tname\n1\t2.5\tcafé\n2\t60\tb'],
    ['with quotes and spaces', '"id", "runtime", "name"\n"1", "2.5", "café"\n2, 60, b'],
  ])('reads a file saved %s', (_, bytes) => {
    const path = join(scratch(), 'log.txt');
    writeFileSync(path, bytes);
    expect(readWorkload(path)).toEqual(parseWorkload(clean));
  });

  test.each([
    ['runtime,cpus\n5,1\n\n5,two', 'line 4: cpus: "two" is not a number'],
    ['runtime,name\n5,"a\nb"\nx,c', 'line 4: runtime: "x" is not a duration'],
    ['runtime;cpus\n1,500;1', 'could be 1500 or a fraction'],
    ['runtime;cpus\n1.500;1', 'could be 1500 or a fraction'],
    ['runtime,cpus\n5,1,9', 'line 2: the row has 3 cells'],
    ['runtime,name\n5,"a', 'line 2: a quotation mark is opened'],
    ['id,duration\n1,5', 'neither SWF nor CSV with a "runtime" column'],
  ])('refuses %j', (text, message) => {
    expect(() => parseWorkload(text)).toThrow(message);
  });

  test("reads an ambiguous number as the file's other numbers are written", () => {
    const runtimes = (text) => parseWorkload(text).jobs.map(({ runtimeMs }) => runtimeMs / 1000);
    expect(runtimes('id;runtime\n1;1,500\n2;1.500\n3;0,25')).toEqual([1.5, 1500, 0.25]);
    expect(runtimes('id;runtime\n1;1,500\n2;1.500\n3;0.25')).toEqual([1500, 1.5, 0.25]);
  });

  test('warns of a misspelt column, and skips the dependants of a skipped row', () => {
    expect(parseWorkload('id,runtime,after,dedline\nc,5,b,\nb,5,a,\na,0,,\nd,5,,')).toMatchObject({
      jobs: [{ id: 'd' }],
      skipped: { 'no positive run time': 1, 'depends on a skipped job': 2 },
      warnings: ['the column "dedline" is ignored; did you mean "deadline"?'],
    });
  });
});

describe('a grid file', () => {
  test('expands counts and reads units, in YAML or JSON', () => {
    const yaml =
      'sites:\n  - { name: lab, price: 0.02, bandwidth: 1M, pools: [{ name: ws, count: 2, cpus: 4, memory: 1G, maxTime: 1h }] }';
    const pool = { cpus: 4, memoryBytes: 2 ** 30, maxTimeMs: 3_600_000 };
    const expected = {
      sites: [
        {
          name: 'lab',
          price: 0.02,
          bytesPerSecond: 2 ** 20,
          pools: [
            { name: 'ws-1', ...pool },
            { name: 'ws-2', ...pool },
          ],
        },
      ],
    };
    expect(parseGrid(yaml)).toEqual(expected);
    const pools = [{ name: 'ws', count: 2, cpus: 4, memory: 2 ** 30, maxTime: 3600, speed: null }];
    expect(
      parseGrid(JSON.stringify({ sites: [{ name: 'lab', price: 0.02, bandwidth: '1M', pools }] })),
    ).toEqual(expected);
  });

  test('parts names at commas, but not flags', () => {
    const [site] = parseGrid(`sites:
      - name: lab
        kind: slurm
        allow: ada, @physics
        flags: --exclude=n1,n2
        pools: [{ name: a, cpus: 1, features: "avx,big disk" }]`).sites;
    expect([site.allow, site.pools[0].features, site.reach.flags]).toEqual([
      ['ada', '@physics'],
      ['avx', 'big disk'],
      ['--exclude=n1,n2'],
    ]);
  });

  test.each([
    ['{ name: a, cpus: 1, features: avx, ssd }', 'line 4: "ssd" has no value'],
    ['{ name: a, cpu: 4 }', 'line 4: sites[0].pools[0]: unknown key "cpu"; did you mean "cpus"?'],
    ['{ name: a }', 'line 4: sites[0].pools[0].cpus: this is required'],
    ['{ name: a, cpus: 0 }', 'cpus: must be more than 0'],
    ['{ name: a, cpus: 1, memory: lots }', 'memory: "lots" is not a size'],
    ['{ name: a, cpus: 1 }\n      - { name: a, cpus: 2 }', 'two pools are named "a"'],
    ['{ name: a, cpus: 1', 'not valid YAML'],
  ])('refuses the pool %s', (pool, message) => {
    expect(() => parseGrid(`sites:\n  - name: lab\n    pools:\n      - ${pool}`)).toThrow(message);
  });
});

describe('a job file', () => {
  test('may be one command a line', () => {
    expect(parseJobFile('# note\necho a: b\n\n  true', 0)).toEqual([
      { name: 'line 2', run: 'echo a: b', after: [] },
      { name: 'line 4', run: 'true', after: [] },
    ]);
  });

  test('may be YAML, whose values stay as they were written', () => {
    const text =
      'jobs:\n  - { name: b, run: true, after: 1.10, time: 10m, deadline: 1h, array: 1-3 }\n  - { name: 1.10, run: ls }';
    expect(parseJobFile(text, 5)).toEqual([
      { name: '1.10', run: 'ls', after: [] },
      {
        name: 'b',
        run: 'true',
        after: ['1.10'],
        limitSeconds: 600,
        deadline: '1970-01-01T01:00:00.005Z',
        array: '1-3',
      },
    ]);
  });

  test('parts features at commas, but not paths, and lets a key be left empty', () => {
    const text = 'jobs:\n  - { run: ls, features: "a, b", input: "x,y.csv", site: , time: }';
    expect(parseJobFile(text, 0)).toMatchObject([{ features: ['a', 'b'], input: ['x,y.csv'] }]);
  });

  test.each([
    ['jobs:\n  - { run: cut -d, -f1 data }', 'line 2: "-f1 data" has no value'],
    ['job:\n  - { run: ls }', 'line 1: unknown key "job"; did you mean "jobs"?'],
    [
      'jobs:\n  - { name: index, run: ls }\n  - { run: ls, after: [indx] }',
      'line 3: jobs[1].after: no job is named "indx"; did you mean "index"?',
    ],
    [
      'jobs:\n  - { name: a, run: ls, after: [b] }\n  - { name: b, run: ls, after: [a] }',
      'cycle: a -> b -> a',
    ],
    ['jobs:\n  - { run: ls, time: soon }', 'jobs[0].time: "soon" is not a duration'],
    ['ls \\\n  -l', 'line 1: each line is a job of its own'],
    ['ls\ncat caf\0', 'line 2: this is not UTF-8'],
    ['# nothing', 'has no jobs'],
  ])('refuses %j', (text, message) => {
    expect(() => parseJobFile(text, 0)).toThrow(message);
  });
});

test('jobs.csv keeps names as text, and times to the millisecond', () => {
  const directory = scratch();
  const { jobs, summary } = simulate(
    { jobs: [job('a,"b"', { submit: 0.125, name: '=SUM(A1)' })] },
    { grid: gridOf(1) },
  );
  writeResults(directory, jobs, summary);
  expect(parse(readFileSync(join(directory, 'jobs.csv')), { columns: true })).toMatchObject([
    {
      job_id: 'a,"b"',
      name: "'=SUM(A1)",
      starting_time: '0.125',
      finish_time: '10.125',
      deadline: '',
      promise: '',
    },
  ]);
});

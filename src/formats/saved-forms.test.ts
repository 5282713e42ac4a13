/** Logs as people and their tools save them. */
import { describe, expect, test } from 'vitest';
import { simulate } from '../simulate.ts';
import { parseWorkload } from './workload.ts';

const seconds = (text, field) => parseWorkload(text).jobs.map((job) => job[field] / 1000);

describe('CSV', () => {
  test.each([
    ['2024-01-31T23:30:00', '2024-02-01T13:00:30'],
    ['2024-01-31 23:30', '2024-02-01 13:00:30.000'],
    ['2024-01-31T23:30:00Z', '2024-02-01T15:00:30+02:00'],
    ['2024-01-31 23:30:00 UTC', '2024-02-01 08:00:30-05'],
    ['2024/01/31 23:30', '2024/2/1 13:00:30'],
    ['31.01.2024 23:30', '01.02.2024 13:00:30'],
    ['31/01/2024 23:30', '01/02/2024 13:00:30'],
    ['1/31/2024 11:30 PM', '2/1/2024 1:00:30 pm'],
    ['31-Jan-2024 23:30', '"February 1, 2024 13:00:30"'],
    ['2024-01-31', '2024-01-31 13:30:30'],
  ])('counts from the earlier of %s and %s', (earlier, later) => {
    expect(seconds(`submit,runtime\n${later},1\n${earlier},1`, 'submitMs')).toEqual([48_630, 0]);
  });

  test("warns of submit times that may be a spreadsheet's dates", () => {
    const warningsOf = (first) => parseWorkload(`submit,runtime\n${first},1\n45366.5,1`).warnings;
    expect(warningsOf('45365.375')).toEqual([expect.stringContaining('read as seconds')]);
    expect(warningsOf('0')).toEqual([]);
  });

  test.each(['1 days 02:03:04', '"1 day, 2:03:04"', '1 day 02:03:04.000'])(
    'reads %s, as pandas, Python and PostgreSQL write it',
    (duration) => {
      expect(seconds(`submit,runtime\n0,${duration}`, 'runtimeMs')).toEqual([93_784]);
    },
  );

  test.each(['NA', '#N/A', 'NaN', 'NULL', 'None'])(
    'takes %s for an empty cell, unless it is text',
    (mark) => {
      const rows = (cell) => `name,runtime,gpus,deadline\n${mark},1,${cell},${cell}\nb,${cell},1,1`;
      expect(parseWorkload(rows(mark))).toEqual(parseWorkload(rows('')));
      expect(parseWorkload(rows(mark)).jobs).toMatchObject([{ name: mark }]);
    },
  );

  test('takes a date or a duration for a deadline', () => {
    const text = 'submit,runtime,deadline\n2024-05-01 8:00,1,2h\n2024-05-01 9:00,1,2024-05-01 9:30';
    expect(seconds(text, 'deadlineMs')).toEqual([7200, 5400]);
  });

  test.each([
    ['01/02/2024', '03/02/2024', 'line 2: submit: "01/02/2024" could have its day or its month'],
    ['1/31/24', '', 'line 2: submit: "1/31/24" does not show which part is the year'],
    ['2024-02-30', '', 'line 2: submit: "2024-02-30" is not a real date'],
    ['3 Foo 2024', '', 'is not a real date'],
    ['2024-02-01', '60', 'line 3: submit: "60" is a duration, but the first submit time is a date'],
    ['2024-02-01', '', 'line 3: submit: an empty cell'],
    [
      '2024-02-01 10:00Z',
      '2024-02-01 10:00',
      'line 3: submit: "2024-02-01 10:00" is a date with no',
    ],
  ])('refuses the submit times %j and %j', (first, second, message) => {
    expect(() => parseWorkload(`submit,runtime\n${first},1\n${second},1`)).toThrow(message);
  });

  test.each(['1:30:00', '90m', '1h 30min', '1,5h', '0-01:30:00', '5.400,0', '5,400.0', '5 400'])(
    'reads the run time %s',
    (runtime) => {
      expect(seconds(`id;runtime\n1;${runtime}`, 'runtimeMs')).toEqual([5400]);
    },
  );

  test('learns the decimal mark from a number with thousands', () => {
    expect(seconds('id;runtime\n1;1.500\n2;1.234,5\n3;1.000.000', 'runtimeMs')).toEqual([
      1500, 1234.5, 1e6,
    ]);
  });

  test('tells a row of totals from a job named total', () => {
    const rows = 'id,runtime\na,10\nb,20\n';
    expect(parseWorkload(`${rows}Total,30`)).toMatchObject({
      jobs: [{ id: 'a' }, { id: 'b' }],
      skipped: { 'a row of totals': 1 },
    });
    expect(parseWorkload(`${rows}total,5`).jobs).toHaveLength(3);
  });

  test('with no header takes named columns', () => {
    expect(parseWorkload('2,5;4\n60;1', { columns: ['Runtime', 'cpus'] })).toEqual(
      parseWorkload('runtime,cpus\n2.5,4\n60,1'),
    );
  });
});

describe('SWF', () => {
  const rows = [
    '1 0 5 30 4 -1 -1 4 60 -1 1 7 -1 -1 -1 1 -1 -1',
    '2 9 -1 20 2 -1 -1 -1 -1 -1 1 8 -1 -1 -1 2 -1 -1',
  ];
  const clean = rows.join('\n');

  test('records waits', () => {
    expect(parseWorkload(clean).jobs.map((job) => job.recordedWaitMs)).toEqual([5000, undefined]);
  });

  test.each([
    ['tabs', clean.replaceAll(' ', '\t')],
    ['runs of tabs', clean.replaceAll(' ', '\t\t')],
    ['empty fields between tabs', clean.replaceAll(' ', '\t').replaceAll(/-1(?=\t.*\t2\t)/g, '')],
    ['extra fields', rows.map((row) => `${row} 3.5 note`).join('\n')],
    ['blank lines and comments', `; a log\n\n  ${rows[0]}\n; more\n\n${rows[1]}\n`],
  ])('may have %s', (_, text) => {
    expect(parseWorkload(text)).toEqual(parseWorkload(clean));
  });

  const waits = (text) =>
    simulate(parseWorkload(text), { policy: 'fcfs' }).jobs.map(({ id, startMs, submitMs }) => [
      id,
      (startMs - submitMs) / 1000,
    ]);
  test.each([
    ['Unix times', clean.replace('1 0 5', '1 1700000000 5').replace('2 9', '2 1700000009')],
    ['rows out of order', rows.toReversed().join('\n')],
  ])('with %s gives the same waits', (_, text) => {
    expect(Object.fromEntries(waits(text))).toEqual({ 1: 0, 2: 21 });
  });

  test('may have text for users', () => {
    const [spaced, tabbed] = [rows[0], rows[0].replaceAll(' ', '\t')];
    const text = `${spaced.replace('7', 'ada')}\n${tabbed.replace('7', 'Ada King')}`;
    expect(parseWorkload(text).jobs.map((job) => job.user)).toEqual(['ada', 'Ada King']);
  });

  test.each([
    ['; MaxProcs: 1664 (72, 1368, 224)\n', 1664],
    ['; MaxNodes: 8\n', 8],
    ['', undefined],
  ])('has the size that the header %j gives', (header, cpus) => {
    expect(parseWorkload(header + clean).cpus).toBe(cpus);
  });

  test('may have its partitions stand as sites', () => {
    const { jobs } = parseWorkload(`; Partition:  1 lab.example  \n${clean}`, {
      partitionsAsSites: true,
    });
    expect(jobs.map((job) => job.origin)).toEqual(['lab.example', 'partition-2']);
  });
});

import { describe, expect, test } from 'vitest';
import { SACCT_COMMAND } from './sacct.ts';
import { parseWorkload } from './workload.ts';

const [M, G, HOUR] = [2 ** 20, 2 ** 30, 3_600_000];

const USUAL = {
  JobID: '7',
  JobName: 'align',
  User: 'ada',
  Cluster: 'north',
  Partition: 'batch',
  Submit: '2024-03-01T10:00:00',
  Start: '2024-03-01T10:05:00',
  End: '2024-03-01T11:05:00',
  Elapsed: '01:00:00',
  Timelimit: '02:00:00',
  NCPUS: '8',
  NNodes: '2',
  State: 'COMPLETED',
};

/** Each row states how it differs from the usual one. An undefined value takes the column away. */
function lines(...changes) {
  const rows = changes.map((change) => ({ ...USUAL, ...change }));
  const header = Object.keys(rows[0]).filter((name) => rows[0][name] !== undefined);
  return [header, ...rows.map((row) => header.map((name) => row[name]))];
}
const dump = (rows, mark = '|', end = '') =>
  rows.map((row) => `${row.join(mark)}${end}\n`).join('');
const read = (...changes) => parseWorkload(dump(lines(...changes)));

describe('a dump', () => {
  const rows = lines({}, { JobID: '8', Submit: '2024-03-01T10:01:00', Partition: 'gpu' });
  const clean = parseWorkload(dump(rows));

  test('gives jobs that count from the first submission', () => {
    expect(clean.originMs).toBe(Date.parse('2024-03-01T10:00:00Z'));
    expect(clean.jobs).toEqual([
      {
        id: '7',
        name: 'align',
        user: 'ada',
        submitMs: 0,
        runtimeMs: HOUR,
        limitMs: 2 * HOUR,
        cpus: 8,
        recordedWaitMs: 300_000,
        partition: { cluster: 'north', name: 'batch', feature: 'north/batch' },
      },
      expect.objectContaining({ id: '8', submitMs: 60_000, recordedWaitMs: 240_000 }),
    ]);
  });

  const inUnixTime = (cell) => (/^2024/.test(cell) ? Date.parse(`${cell}Z`) / 1000 : cell);
  test.each([
    ['from -p', dump(rows, '|', '|')],
    ['with its columns in another order', dump(rows.map((row) => row.toReversed()))],
    ['with Unix times', dump(rows.map((row) => row.map(inUnixTime)))],
    ['under its command', `$ sacct -P\n\n${dump(rows)}`],
    ['from --delimiter', dump(rows, ';')],
    ['with every cell quoted', dump(rows.map((row) => row.map((cell) => `"${cell}"`)))],
    ['joined to another', dump([rows[0], rows[1], rows[0], rows[2]])],
  ])('is the same %s', (_, text) => {
    expect(parseWorkload(text)).toEqual(clean);
  });

  test.each(['', '|'])('with no header, and lines that end in %j, takes named columns', (end) => {
    const text = dump(rows.slice(1), '|', end);
    const columns = rows[0].with(1, 'JOBNAME%30');
    expect(parseWorkload(text, { columns })).toEqual(clean);
    expect(() => parseWorkload(text)).toThrow('name them with --columns');
    expect(() => parseWorkload(text, { columns: [...columns, 'QOS', 'Account'] })).toThrow(
      /line 1: the row has 1[34] cells, for 15 columns/,
    );
  });

  test('from the command that we advise is read', () => {
    const header = /--format=(\S+)/.exec(SACCT_COMMAND)[1].replaceAll(',', '|');
    const row =
      '1|c|p|q|u|1700000000|1700000000|1700000005|1700000065|60|10:00|2|1|4G|cpu=2,mem=4G|FAILED';
    expect(parseWorkload(`${header}\n${row}`).jobs).toMatchObject([
      { runtimeMs: 60_000, limitMs: 600_000, recordedWaitMs: 5000, cpus: 2, memoryBytes: 4 * G },
    ]);
  });

  test.each([
    ['JobID|JobName|AllocCPUS|State|\n1|a|1|COMPLETED|', 'lacks Submit and Elapsed;'],
    ['Submit|Elapsed\n1700000000|00:01:00', 'lacks JobID and NCPUS;'],
    ['JobID      State\n------ ---------\n1      COMPLETED', 'table for the screen'],
    [dump(lines({ Submit: 'Ystday 10:00' })), 'line 2: submit: "Ystday 10:00" is not a time'],
  ])('that lacks what we need, as %j, is answered with the command', (text, message) => {
    expect(() => parseWorkload(text)).toThrow(message);
    expect(() => parseWorkload(text)).toThrow(SACCT_COMMAND);
  });
});

test.each([
  [{ State: 'CANCELLED by 1042' }, { runtimeMs: HOUR }],
  [{ JobID: '12_3' }, { id: '12_3' }],
  [{ JobID: '12+1' }, { id: '12+1' }],
  [{ Elapsed: '2-03:00:00' }, { runtimeMs: 51 * HOUR }],
  [{ Elapsed: '12:30' }, { runtimeMs: 750_000 }],
  [{ Elapsed: undefined, ElapsedRaw: '90' }, { runtimeMs: 90_000 }],
  [{ Elapsed: undefined, End: '2024-03-01T10:06:00' }, { runtimeMs: 60_000 }],
  [{ Start: undefined }, { runtimeMs: HOUR, recordedWaitMs: undefined }],
  [{ Submit: undefined, Eligible: '2024-03-01T10:04:00' }, { recordedWaitMs: 60_000 }],
  [{ Eligible: '2024-03-01T10:04:00' }, { recordedWaitMs: 300_000, recordedHoldMs: 240_000 }],
  [{ Eligible: '2024-03-01T10:00:00' }, { recordedHoldMs: undefined }],
  [{ Eligible: '2024-03-01T10:06:00' }, { recordedHoldMs: undefined }],
  [{ Eligible: 'Unknown' }, { recordedHoldMs: undefined }],
  [{ QOS: 'debug' }, { recordedQueue: 'debug' }],
  [{ Timelimit: '1-12:00:00' }, { limitMs: 36 * HOUR }],
  [{ Timelimit: 'UNLIMITED' }, { limitMs: undefined }],
  [{ Timelimit: 'Partition_Limit' }, { limitMs: undefined }],
  [{ Timelimit: undefined, TimelimitRaw: '90' }, { limitMs: 1.5 * HOUR }],
  [{ NCPUS: '1.50K' }, { cpus: 1536 }],
  [{ ReqCPUS: '1' }, { cpus: 8 }],
  [{ NCPUS: undefined, AllocTRES: 'billing=9,cpu=6,node=1' }, { cpus: 6 }],
  [{ ReqMem: '500Mc' }, { memoryBytes: 4000 * M }],
  [{ ReqMem: '3Gn' }, { memoryBytes: 6 * G }],
  [{ ReqMem: '62.50G' }, { memoryBytes: 62.5 * G }],
  [{ ReqMem: `${2 ** 31 + 100}Mn` }, { memoryBytes: 800 * M }],
  [{ ReqMem: '0n' }, { memoryBytes: undefined }],
  [{ ReqMem: '0?' }, { memoryBytes: undefined }],
  [{ ReqMem: '1G', AllocTRES: 'cpu=8,mem=5G' }, { memoryBytes: 5 * G }],
  [{ AllocTRES: 'cpu=8,gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G' }, { gpus: 2 }],
  [{ AllocTRES: 'gres/gpu:a100=2,gres/gpu:t4=1' }, { gpus: 3 }],
  [
    { AllocTRES: '', ReqTRES: 'gres/gpu=4,mem=1T' },
    { gpus: 4, memoryBytes: 1024 * G },
  ],
])('%j is read as %j', (change, expected) => {
  expect(read(change).jobs).toMatchObject([expected]);
});

describe("a user's text", () => {
  test.each(['a|b', '|a||b|', 'say "hi', 'two\nlines', 'a|b\n\nc|d'])('may be %j', (name) => {
    for (const Comment of [undefined, 'x|y']) {
      expect(read({ JobName: name, Comment }, { JobID: '8', Comment }).jobs).toMatchObject([
        { id: '7', name, user: 'ada', cpus: 8 },
        { id: '8', name: 'align' },
      ]);
    }
  });

  test('is refused where it hides a column', () => {
    const text = 'JobID|JobName|User|Comment|Submit|Elapsed|NCPUS\n1|a|b|c|d|1700000000|01:00|1';
    expect(() => parseWorkload(text)).toThrow('line 2: a name or comment has a bar in it');
  });

  test('that runs on from the last column is counted', () => {
    expect(read({ Comment: 'one\ntwo' }, { JobID: '8', Comment: '' })).toMatchObject({
      jobs: [{ id: '7' }, { id: '8' }],
      skipped: { 'a line with no columns': 1 },
    });
  });

  test('does not swallow the row after one that was cut short', () => {
    const [header, row] = lines({});
    expect(() => parseWorkload(dump([header, ['6', 'ali'], row]))).toThrow(
      'line 2: the row has 2 cells',
    );
  });
});

test('every row that is not replayed is accounted for', () => {
  expect(
    read(
      {},
      { JobID: '7.batch' },
      { JobID: '7.0' },
      {},
      { Submit: '2024-03-01T09:00:00', State: 'REQUEUED' },
      { JobID: '9_[3-20%4]', Start: 'Unknown', End: 'Unknown', State: 'PENDING' },
      { JobID: '10', Start: 'None', State: 'CANCELLED by 0' },
      { JobID: '11', End: 'Unknown', State: 'RUNNING' },
      { JobID: '12', Elapsed: '00:00:00' },
    ),
  ).toMatchObject({
    jobs: [
      { id: '7', submitMs: HOUR },
      { id: '7', submitMs: 0 },
    ],
    skipped: {
      'listed twice': 1,
      'never started': 2,
      'still running': 1,
      'no positive run time': 1,
    },
    warnings: [expect.stringContaining('2 job steps')],
  });
});

test('a job that starts as the clocks go back keeps its run time, and has no known wait', () => {
  expect(read({ Submit: '2024-10-27T02:50:00', Start: '2024-10-27T02:10:00' })).toMatchObject({
    jobs: [{ runtimeMs: HOUR, recordedWaitMs: undefined }],
    warnings: [expect.stringContaining('SLURM_TIME_FORMAT')],
  });
});

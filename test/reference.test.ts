import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { user } from './support/cli.ts';
import { dataPath, describeWithData, readCsv } from './support/reference-data.ts';

describeWithData("against pyss's schedule of the KTH log", () => {
  test.each(['fcfs', 'easy', 'conservative'])(
    '%s starts every job at the same time',
    async (policy) => {
      const { ok, path } = user();
      await ok(
        'simulate',
        dataPath('oracle/kth-untied.csv.gz'),
        '--grid',
        dataPath('oracle/kth.yaml'),
        '--policy',
        policy,
        '--out',
        '.',
      );
      const theirs = new Map(
        readCsv(dataPath('oracle/kth-untied-starts.csv.gz')).map((row) => [
          row.id,
          Number(row[policy]),
        ]),
      );
      const ours = readCsv(path('jobs.csv'));
      expect(ours).toHaveLength(28_467);
      expect(ours.filter((row) => Number(row.starting_time) !== theirs.get(row.job_id))).toEqual(
        [],
      );
    },
  );
});

describeWithData('logs of the Parallel Workloads Archive', () => {
  // The figures are those of a separate, minimal implementation of EASY.
  test.each([
    ['CEA-Curie-2011-2.1-cln', 295_540, 1283.76],
    ['CTC-SP2-1996-3.1-cln', 77_205, 13_941.97],
    ['HPC2N-2002-2.2-cln', 202_871, 10_800.79],
    ['KTH-SP2-1996-2.1-cln', 28_467, 6837.49],
    ['LCG-2005-1', 187_520, 0],
    ['LLNL-Thunder-2007-1.1-cln', 113_613, 317.44],
    ['NASA-iPSC-1993-3.1-cln', 18_066, 4.07],
    ['RICC-2010-2', 447_784, 22_182.85],
  ])('%s replays under easy, in a bounded heap', async (log, completed, meanWait) => {
    const { start, path } = user();
    const args = ['simulate', dataPath('logs', `${log}.swf.gz`), '--policy', 'easy', '--out', '.'];
    expect((await start(args, { NODE_OPTIONS: '--max-old-space-size=700' }).done).status).toBe(0);
    expect(JSON.parse(readFileSync(path('summary.json'), 'utf8'))).toMatchObject({
      completed,
      meanWait: expect.closeTo(meanWait, 1),
    });
  });

  test("the NASA log's first 1,000 jobs fall into the published classes", async () => {
    const { classes } = await user().json(
      'inspect',
      dataPath('logs/NASA-iPSC-1993-3.1-cln.swf.gz'),
      '--first',
      '1000',
    );
    expect(classes).toEqual([
      { name: 'light', jobs: 909, minRuntime: 1, maxRuntime: 1759 },
      { name: 'medium', jobs: 69, minRuntime: 1790, maxRuntime: 6540 },
      { name: 'heavy', jobs: 22, minRuntime: 6959, maxRuntime: 19_761 },
    ]);
  });
});

describeWithData('auto, on the KTH log with deadlines', () => {
  test('promises most jobs, keeps its word, and misses far fewer deadlines than easy', async () => {
    const { json } = user();
    const replay = (policy) =>
      json(
        'simulate',
        dataPath('deadlines/kth.csv.gz'),
        '--grid',
        dataPath('deadlines/kth.yaml'),
        '--policy',
        policy,
      );
    const [easy, { promises, deadlines, maxWait }] = [await replay('easy'), await replay('auto')];
    expect(promises.share).toBeGreaterThan(0.9);
    expect(promises.firm.kept).toBe(promises.firm.made);
    expect(promises.kept / promises.made).toBeGreaterThan(0.99);
    expect(deadlines.missed / easy.deadlines.missed).toBeLessThan(0.45);
    expect(maxWait / easy.maxWait).toBeLessThan(2.5);
  });
});

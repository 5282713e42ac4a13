import { expect, test } from 'vitest';
import { simulate } from '../simulate.ts';
import { partitionGrid } from './partitions.ts';
import { againstRecord } from './recorded.ts';

const [BATCH, GPU, OTHER] = ['north/batch', 'north/gpu', 'south/batch'].map((feature) => {
  const [cluster, name] = feature.split('/');
  return { cluster, name, feature };
});

const logged = (id, partition, cpus, submit, wait, runtime, gpus) => ({
  id,
  partition,
  cpus,
  gpus,
  submitMs: 1000 * submit,
  recordedWaitMs: wait === undefined ? undefined : 1000 * wait,
  runtimeMs: 1000 * runtime,
});

const JOBS = [
  logged('a', BATCH, 4, 0, 0, 100),
  logged('b', BATCH, 2, 0, 50, 50),
  logged('c', BATCH, 4, 0, 100, 10),
  logged('d', GPU, 8, 0, 0, 5, 2),
  logged('e', OTHER, 16, 0, undefined, 1),
];

const placed = (grid) =>
  simulate({ jobs: JOBS }, { grid, policy: 'easy' }).jobs.map(
    ({ site, pool, startMs }) => `${site}/${pool} at ${startMs / 1000}`,
  );

test('a pool is as large as its peak use, and a job that starts as another ends adds nothing', () => {
  expect(partitionGrid(JOBS)).toEqual({
    sites: [
      {
        name: 'north',
        pools: [
          { name: 'batch', cpus: 6, features: ['north/batch'] },
          { name: 'gpu', cpus: 8, gpus: 2, features: ['north/gpu'] },
        ],
      },
      { name: 'south', pools: [{ name: 'batch', cpus: 16, features: ['south/batch'] }] },
    ],
  });
});

test('a job waits in its own partition while others are idle', () => {
  expect(placed()).toEqual([
    'north/batch at 0',
    'north/batch at 0',
    'north/batch at 100',
    'north/gpu at 0',
    'south/batch at 0',
  ]);
});

test('partitions may share a pool, and one that no pool lists may go anywhere', () => {
  const pools = [
    { name: 'shared', cpus: 18, gpus: 2, features: ['north/batch', 'north/gpu'] },
    { name: 'spare', cpus: 64 },
  ];
  expect(placed({ sites: [{ name: 'new', pools }] })).toEqual([
    ...Array(4).fill('new/shared at 0'),
    'new/spare at 0',
  ]);
});

test('the record is set beside a replay for the jobs that both have', () => {
  const grid = partitionGrid(JOBS);
  const jobs = [logged('a', BATCH, 99, 0, 7000, 1), ...JOBS];
  const results = simulate({ jobs }, { grid, policy: 'easy' }).jobs;
  expect(againstRecord(jobs, results, grid)).toMatchObject({
    jobs: 4,
    meanWait: 37.5,
    maxWait: 100,
    meanBoundedSlowdown: (1 + 2 + 11 + 1) / 4,
    makespan: 110,
    easy: { meanWait: 25, maxWait: 100, error: { mean: 12.5, median: 0 } },
  });
  expect(againstRecord(JOBS.slice(-1), results.slice(-1), grid)).toBeUndefined();
});

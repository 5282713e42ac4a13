import { expect, test } from 'vitest';
import { JOB_OPTIONS } from '../src/job-options/schemas.ts';
import { OPTION_ROWS } from '../src/job-options/syntax.ts';
import { user } from './support/cli.ts';

const GRID = `sites:
  - name: lab
    pools: [{ name: all, cpus: 4, memory: 8G, gpus: "a100:2", features: [avx, ssd] }]`;

/** What a user writes for each option, and what is then shown. None is the default, but for two that rule out a promise. */
const SAMPLES = {
  cpus: ['2', 2],
  nodes: ['2', 2],
  memoryBytes: ['1G', 2 ** 30],
  gpus: ['a100:1', 1],
  gpuType: [undefined, 'a100'],
  features: ['avx,ssd', ['avx', 'ssd']],
  limitSeconds: ['20m', 1200],
  priority: ['70', 70],
  deadline: ['2099-01-01T00:00:00Z', '2099-01-01T00:00:00.000Z'],
  firm: ['true', true],
  budget: ['2.5', 2.5],
  site: ['lab', 'lab'],
  restartable: ['true', true],
  retries: ['1', 1],
  requeue: ['false', false],
  continues: ['0', 0],
  signal: ['usr2@1m', { name: 'USR2', secondsBefore: 60 }],
  graceSeconds: ['30s', 30],
  hold: ['true', false],
  env: ['A=1', ['A']],
  setup: ['true', 'true'],
};

test('every option reaches the job from a flag of submit, a flag of retry, and a job file', async () => {
  expect(Object.keys(SAMPLES)).toEqual(Object.keys(JOB_OPTIONS));
  const shown = Object.fromEntries(
    Object.entries(SAMPLES).map(([field, [, value]]) => [field, value]),
  );
  const rows = OPTION_ROWS.filter(({ field }) => field !== 'hold');
  const flags = rows.flatMap(({ field, name, value }) => {
    const [text] = SAMPLES[field];
    return value ? [`--${name}`, text] : `--${text === 'true' ? '' : 'no-'}${name}`;
  });
  const keys = rows.map(({ field, name }) =>
    field === 'env' ? 'env: { A: 1 }' : `${name}: "${SAMPLES[field][0]}"`,
  );
  const { serve, write, submit, ok, run, json } = user();
  write('grid.yaml', GRID);
  write('jobs.yaml', `jobs: [{ run: "true", ${keys.join(', ')} }]`);
  await serve('--grid', 'grid.yaml');

  await submit('true', ...flags);
  await run('wait', await submit('test -e again'));
  write('again');
  await ok('retry', '2', ...flags);
  await ok('run', 'jobs.yaml', '--no-report');
  await ok('wait', '--all');
  expect(await json('jobs')).toMatchObject([shown, shown, shown]);
});

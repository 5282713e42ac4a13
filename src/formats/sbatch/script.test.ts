import { expect, test } from 'vitest';
import { parseBatchScript } from './script.ts';

const [MINUTE, HOUR, MB, GB] = [60_000, 3_600_000, 2 ** 20, 2 ** 30];
const read = (...lines) =>
  parseBatchScript(['#!/bin/bash', ...lines.map((line) => `#SBATCH ${line}`)].join('\n'));

test.for([
  ['-J "two words" # a comment', { name: 'two words' }],
  ['--job-name=$(id)\\#1', { name: '$(id)#1' }],
  ['-c4 -n 2', { cpus: 8, tasks: 2 }],
  ['--nodes=2-4 --ntasks-per-node=3 --mem 1G', { cpus: 6, nodes: 2, memoryBytes: 2 * GB }],
  ['--mem=500', { memoryBytes: 500 * MB }],
  ['--mem-per-cpu=2gb --cpus-per-task=3', { memoryBytes: 6 * GB }],
  ['-t 90', { limitMs: 90 * MINUTE }],
  ['--time=1:30', { limitMs: 1.5 * MINUTE }],
  ['--time=01:30:00', { limitMs: 1.5 * HOUR }],
  ['--time=2-12', { limitMs: 60 * HOUR }],
  ['--time=0-00:10', { limitMs: 10 * MINUTE }],
  ['--time=5 --time=UNLIMITED', { limitMs: undefined }],
  ['--gres=gpu', { gpus: 1 }],
  ['--gres=gpu:2 -N 2', { gpus: 4 }],
  ['-G 3 --mem-per-gpu=1G', { gpus: 3, memoryBytes: 3 * GB }],
  ['-a 0-15:4%2', { array: '0-15:4%2' }],
  ['-d afterok:1:2_3,afterok:4', { after: ['1', '2.3', '4'] }],
  [
    '--no-requeue -o logs/%x-%j.out -e err -D work',
    { requeue: false, stdout: 'logs/%x-%j.out', stderr: 'err', directory: 'work' },
  ],
])('%s', ([line, expected]) => {
  expect(read(line)).toMatchObject({ ...expected, warnings: [] });
});

test.for([
  ['-p long', '-p long is ignored; Gridlark chooses'],
  ['--mail-type END', '--mail-type END is ignored'],
  ['--exclusive', '--exclusive is ignored'],
  ['--gres=gpu:a100:2', 'the type of GPU is ignored'],
  ['--gres=tmp:10G', 'tmp:10G is ignored'],
  ['--mem=0', 'whole memory'],
  ['-d afterany:7', 'read as afterok'],
  ['-d singleton', 'singleton is ignored'],
])('%s is warned of', ([line, warning]) => {
  expect(read(line).warnings).toEqual([expect.stringMatching(new RegExp(`^line 2: .*${warning}`))]);
});

test('lines that are commented out or come after a command have no effect', () => {
  expect(parseBatchScript('##SBATCH -c 2\n# SBATCH -c 3\necho\n#SBATCH -c 4')).toMatchObject({
    cpus: undefined,
    warnings: [expect.stringContaining('line 4: -c 4 is ignored')],
  });
});

test.for(['-c many', '--time=soon', '--mem', '-J "open', '-d afterok:$FIRST', '-a 5-1'])(
  '%s is refused with its line',
  (line) => {
    expect(() => read('-n 1', line)).toThrow(/^line 3: /);
  },
);

test("each of Slurm's variables that would be empty is warned of once", () => {
  const script = [
    '# $SLURM_NODELIST',
    'SLURM_MINE=1',
    'cd $SLURM_TMPDIR; rm -r ${SLURM_TMPDIR}/*',
    'echo $SLURM_JOB_ID $SLURM_MINE ${SLURM_CPUS_ON_NODE:-1} $SLURM_JOBID-x',
  ];
  expect(parseBatchScript(script.join('\n')).warnings).toEqual([
    expect.stringContaining('$SLURM_TMPDIR is not set'),
    expect.stringContaining('$SLURM_JOBID is not set'),
  ]);
});

test('an empty script is refused', () => {
  expect(() => parseBatchScript('\n')).toThrow('empty');
});

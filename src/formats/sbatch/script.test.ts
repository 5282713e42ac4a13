import { expect, test } from 'vitest';
import { scriptNeeds } from '../../sbatch/needs.ts';
import { parseBatchScript } from './script.ts';

const [MINUTE, HOUR, MB, GB] = [60_000, 3_600_000, 2 ** 20, 2 ** 30];
const NOW = new Date(2030, 0, 31, 12).getTime();
const textOf = (...lines) => ['#!/bin/bash', ...lines.map((line) => `#SBATCH ${line}`)].join('\n');
const read = (...lines) => parseBatchScript(textOf(...lines), {}, NOW);

test.for([
  ['-J "two words" # a comment', { name: 'two words' }],
  ['--job=$(id)\\#1', { name: '$(id)#1' }],
  ['-t 90', { limitMs: 90 * MINUTE }],
  ['--time=1:30', { limitMs: 2 * MINUTE }],
  ['--time=00:90:00', { limitMs: 1.5 * HOUR }],
  ['--time=2-12', { limitMs: 60 * HOUR }],
  ['--time=0-00:10', { limitMs: 10 * MINUTE }],
  ['--time=5 --time=UNLIMITED', { limitMs: undefined }],
  ['--time=0-00:00:00', { limitMs: undefined }],
  ['-a [0-15:4]%2', { array: '0-15:4%2' }],
  ['-a 1-3%0', { array: '1-3' }],
  ['-d afterok:1:2_3,afterok:4', { after: ['1', '2.3', '4'] }],
  [
    '-d afterany:7,afternotok:8,aftercorr:9,singleton',
    { afterAny: ['7'], afterFailure: ['8'], afterEach: ['9'], singleton: true },
  ],
  ['--hold', { hold: true }],
  ['--requeue --no-requeue -QD work', { requeue: false, directory: 'work' }],
  ['--deadline=now+90min', { deadlineMs: NOW + 1.5 * HOUR }],
  ['--deadline=11:00', { deadlineMs: NOW + 23 * HOUR }],
  ['--deadline="4:00 PM"', { deadlineMs: NOW + 4 * HOUR }],
  ['--deadline=tomorrow', { deadlineMs: NOW + 12 * HOUR }],
  ['--deadline=02/01-06:00', { deadlineMs: NOW + 18 * HOUR }],
  ['--deadline=2030-02-01T06:00:00', { deadlineMs: NOW + 18 * HOUR }],
])('%s', ([line, expected]) => {
  expect(read(line)).toMatchObject({ ...expected, warnings: [] });
});

test.for([
  ['-c4 -n 2', { cpus: 8, nodes: 1, layout: { tasks: 2, mostNodes: 2 } }],
  ['--nodes=2-4 --ntasks-per-node=3 --mem 1G', { cpus: 6, nodes: 2, memoryBytes: 2 * GB }],
  [
    '-n 8 --ntasks-per-node=4 --gpus-per-node=4 --mem=10G',
    { nodes: 2, gpus: 8, memoryBytes: 20 * GB },
  ],
  ['-G 8 --gpus-per-node=4', { nodes: 2, gpus: 8 }],
  ['-N 2,4', { nodes: 2, cpus: 2 }],
  ['-w n[01-03,7],big', { nodes: 5, place: { slurmOnly: ['--nodelist'] } }],
  ['--mem=500', { memoryBytes: 500 * MB }],
  ['--mem-per-cpu=2gb --cpus-per-task=3', { memoryBytes: 6 * GB }],
  ['--mem=0', { memoryBytes: 0, layout: { exclusive: true } }],
  ['--gres=gpu', { gpus: 1, gpuType: undefined }],
  ['--gres=gpu:a100:2 -N 2', { gpus: 4, gpuType: 'a100' }],
  ['--gres=gpu:1g.5gb', { gpus: 1, gpuType: '1g.5gb' }],
  ['--gres=gpu:1,tmp:10G', { gpus: 1, place: { slurmOnly: ['--gres=tmp:10G'] } }],
  ['-G 3 --mem-per-gpu=1G', { gpus: 3, memoryBytes: 3 * GB }],
  [
    '-p a,b -A x --qos y -M z',
    { place: { partitions: ['a', 'b'], account: 'x', qos: 'y', clusters: ['z'] } },
  ],
])('%s needs', ([line, expected]) => {
  expect(scriptNeeds(read(line).options, {})).toMatchObject(expected);
});

test.for([
  ['--ntasks-per-node=4 --mem=1G', { nodes: 2 }, { cpus: 8, memoryBytes: 2 * GB }],
  ['--gres=gpu:a100:1 --cpus-per-gpu=4', { gpus: 2 }, { gpus: 2, gpuType: 'a100', cpus: 8 }],
  ['--gres=gpu:a100:1', { gpus: 1, gpuType: 'h100' }, { gpus: 1, gpuType: 'h100' }],
  [
    '--gres=gpu:a100:1 --mem-per-gpu=1G',
    { gpus: 0 },
    { gpus: 0, gpuType: undefined, memoryBytes: 0 },
  ],
  ['-n 16', { cpus: 4 }, { cpus: 4, layout: { tasks: 4 } }],
])('flags override %s', ([line, flags, expected]) => {
  expect(scriptNeeds(read(line).options, flags)).toMatchObject(expected);
});

test.for([
  ['--mail-type END', '--mail-type END applies only at a Slurm site'],
  ['--container-image=x', 'can go only to a Slurm site'],
  ['-W', 'pass --wait'],
])('%s is warned of', ([line, warning]) => {
  expect(read(line).warnings).toEqual([expect.stringMatching(new RegExp(`^line 2: .*${warning}`))]);
});

test('a range of nodes that Slurm may fill is warned of', () => {
  expect(read('-N 1-4 --ntasks-per-node=8').warnings).toEqual([
    expect.stringContaining('least number'),
  ]);
  expect(read('-N 1-4 -n 8').warnings).toEqual([]);
});

test('lines that are commented out or come after a command have no effect', () => {
  expect(parseBatchScript('##SBATCH -c 2\n# SBATCH -c 3\necho\n#SBATCH -c 4')).toEqual({
    options: {},
    warnings: [expect.stringContaining('line 4: -c 4 is ignored')],
  });
});

test.for([
  '-c many',
  '--time=soon',
  '--mem',
  '-J "open',
  '-d afterok:$FIRST',
  '-a 5-1',
  '--ntask=2',
  'hetjob',
  '--test-only',
])('%s is refused with its line', (line) => {
  expect(() => read('-n 1', line)).toThrow(/^line 3: /);
});

test.for(['-N 2 --gpus=1', '-N 1 -n 4 --ntasks-per-node=2', '--mem=1G --mem-per-cpu=1G'])(
  '%s contradicts itself',
  (line) => expect(() => read(line)).toThrow(/node|together/),
);

test('a variable that is refused is named', () => {
  const environment = { SBATCH_TIMELIMIT: 'soon' };
  expect(() => parseBatchScript(textOf('-t 1'), environment)).toThrow(/^SBATCH_TIMELIMIT=soon: /);
});

test("each of Slurm's variables that would be empty is warned of once", () => {
  const script = [
    '# $SLURM_HET_SIZE',
    'SLURM_MINE=1',
    'cd $SLURM_TMPDIR; rm -r ${SLURM_TMPDIR}/*',
    'echo $SLURM_JOB_ID $SLURM_MINE ${SLURM_CONTAINER:-1} $SLURM_JOBID-x $SLURM_NODELIST',
  ];
  expect(parseBatchScript(script.join('\n')).warnings).toEqual([
    expect.stringContaining('$SLURM_TMPDIR is not set'),
  ]);
});

test('an empty script is refused', () => {
  expect(() => parseBatchScript('\n')).toThrow('empty');
});

/** Scripts that must see and do the same under `sbatch` and through Gridlark. Each is `[name, text, settings]`. */

/**
 * Prints Slurm's variables, less those that name the moment, the place or which GPUs the job was given. Gridlark
 * keeps a job from GPUs with an empty CUDA_VISIBLE_DEVICES, where Slurm would use a control group.
 */
const VARIABLES = String.raw`env | grep -E '^(SLURM|ENVIRONMENT|CUDA_VISIBLE)' |
  grep -vE '^SLURM_(CONF|TASK_PID|JOB_(START|END)_TIME|CLUSTER_NAME|JOB_PARTITION)=|^CUDA_VISIBLE_DEVICES=$' |
  sed -E '/^(CUDA_VISIBLE_DEVICES|SLURM_JOB_GPUS)=/s/[0-9]/n/g' | sort`;

const bash = (lines, body) =>
  ['#!/bin/bash', ...[lines].flat().map((line) => `#SBATCH ${line}`), body, ''].join('\n');

const ALLOCATIONS = [
  '-J plain',
  '-n4',
  '-c 2',
  '-N1-2',
  '--ntasks-per-node=3 --cpus-per-t 2',
  '--nodes=1 --tasks-per-node 2',
  '-n2 --ntasks-per-node=4',
  '-N2 -n1',
  '--mem=1gb',
  '--mem=0',
  '--mem-per-cpu=1500K -c2',
  '--gres=gpu:2',
  '--gres=gpu:1 --gres=gpu:a100',
  '--gres=none',
  '-G a100:2 --cpus-per-gpu=3',
  '--gpus-per-node=2 --mem-per-gpu=1G',
  '--gpus-per-task=1 -n2',
  '--gpus-per-task=2 -G4',
  '--ntasks-per-gpu=2 -G2',
  '--ntasks-per-gpu=2 -n4',
  '--tres-per-task=cpu=2,gres/gpu=1 -n2',
  '--exclusive',
  '--exclusive -c2',
  '--exclusive -n2',
  '--mincpus=4',
  '-O -n3',
  '-m cyclic --hint=nomultithread',
  '--ntasks-per-core=1',
  '--open-mode=append --wckey=x --comment="a b" --nice=3 -C fast',
  '--export=NONE',
  '--export=ALL,A=1',
  '--array=[2-9:3]%2',
  '-a 5,1,3-4',
];

export const SCRIPTS = [
  ...ALLOCATIONS.map((line) => [`the variables of ${line}`, bash(line, VARIABLES)]),
  [
    'the id is an integer, and is the one in the name of the file',
    bash(
      ['-a 1-2', '-o run-%j.out'],
      '[ -e run-$SLURM_JOB_ID.out ] && echo $((SLURM_JOB_ID > 0 && SLURM_JOB_ID < 2 ** 31)) >found.$SLURM_ARRAY_TASK_ID; rm run-$SLURM_JOB_ID.out',
    ),
  ],
  [
    'every letter of a pattern',
    bash(
      ['-J fit', '-a 13', '-o logs/%x-%A_%3a-%b-%n%t%s-%u-%N-%%j-%q.out', '-e %x.err'],
      'echo out; echo err >&2',
    ),
  ],
  ['a pattern outside an array', bash('-o %A-%J-%a.out', 'echo out')],
  ['a backslash in a pattern', bash(String.raw`-o a\\\\%j.out`, 'echo out')],
  ['errors alone have a file', bash('-e err', 'echo out; echo err >&2')],
  [
    'append',
    bash(['-o keep.log', '--open-mode=append'], 'echo second'),
    { files: { 'keep.log': 'first\n' } },
  ],
  ['truncate', bash('-o keep.log', 'echo second'), { files: { 'keep.log': 'the first\n' } }],
  ['input', bash('-i in-%x -J x', 'tr a-z A-Z'), { files: { 'in-x': 'text\n' } }],
  [
    "the submitter's variables that Slurm replaces, and those that it keeps",
    bash('-t 1', 'echo $HOSTNAME $ENVIRONMENT $SLURM_MINE $SBATCH_MINE; printenv HOSTNAME'),
    { env: { HOSTNAME: 'login', ENVIRONMENT: 'mine', SLURM_MINE: 'a', SBATCH_MINE: 'b' } },
  ],
  ['a PATH with no commands on it', bash('--export=ALL,PATH=/nowhere', 'echo ${PATH##*:}')],
  ['env with a split string', '#!/usr/bin/env -S /bin/bash -e\n#SBATCH -t 1\necho $-\n'],
  ['a login shell', '#!/bin/bash -l\n#SBATCH -n 2\nsrun echo hi\n'],
  [
    'a PATH that is reset',
    bash('-n 2', 'export PATH=/usr/bin:/bin; srun echo hi; scontrol show hostnames'),
  ],
  [
    "the submitter's BASH_ENV",
    bash('-t 1', 'greet'),
    { files: { rc: 'greet() { echo hello; }' }, env: { BASH_ENV: './rc' } },
  ],
  [
    'srun takes the input of a loop',
    bash('-n 2', 'seq 3 | { sleep 0.2; while read x; do srun -n 1 echo $x; done; }'),
  ],
  [
    'what Slurm says of the job',
    bash(
      ['-t 7 -J fit -n 2 -a 3', '-o out-%a -e logs/err'],
      `scontrol show job $SLURM_JOB_ID | grep -oE '\\b(JobName|ArrayTaskId|JobState|TimeLimit|NumTasks|Command|WorkDir|Std...?)=\\S+'
squeue -h -j \${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID -o '%l %.9T|%3D|'; squeue -h -j $SLURM_JOB_ID -o %L | grep -cE '^(7:00|6:..)$'`,
    ),
  ],
  ['no input', bash('-t 1', 'wc -c')],
  ['chdir', bash('-D sub -o here', 'pwd; echo $SLURM_SUBMIT_DIR'), { files: { 'sub/file': '' } }],
  [
    'seconds are rounded up',
    bash('-t 00:00:01', 'sleep 2; echo $(((SLURM_JOB_END_TIME - SLURM_JOB_START_TIME + 5) / 10))'),
  ],
  [
    'minutes past 59',
    bash('--time=00:90:00', 'echo $(((SLURM_JOB_END_TIME - SLURM_JOB_START_TIME + 30) / 60))'),
  ],
  [
    'arguments stay text',
    bash('-t 1', 'printf "[%s]" "$@"'),
    { args: ['a b', '$(id)', '', '-n', "it's"] },
  ],
  ['the exit code', bash('-t 1', 'echo before; exit 7')],
  [
    'a value on the next line, and quotes',
    bash(['-J', '"two words"\\#1 # a comment'], 'echo "$SLURM_JOB_NAME"'),
  ],
  ['lines after a command', bash('-n 1', 'true\n#SBATCH -n 2\necho $SLURM_NTASKS')],
  [
    'SBATCH_ variables override the lines',
    bash('-J line --mem-per-cpu=5', 'echo $SLURM_JOB_NAME $SLURM_MEM_PER_NODE $SLURM_MEM_PER_CPU'),
    { env: { SBATCH_JOB_NAME: 'variable', SBATCH_MEM_PER_NODE: '7' } },
  ],
  [
    'the script is a file until it ends',
    bash(
      '-n 2',
      '[ "$1" = worker ] && { echo worker ran; exit; }\nsleep 1.5; "$0" worker; basename "$0"; grep -c SBATCH "$0"; srun "$0" worker',
    ),
  ],
  [
    "Python's multiprocessing",
    `#!/usr/bin/env python3
#SBATCH -c 2
import multiprocessing, subprocess
def square(x): return x * x
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(2) as pool: print(pool.map(square, [1, 2, 3]), flush=True)
    subprocess.run(["bash", "-c", "module list"])
`,
    { env: { 'BASH_FUNC_module%%': '() { echo "module $*"\n}' } },
  ],
  [
    'an exported function',
    bash('-n 2', `module load x; srun bash -c 'module list'`),
    {
      env: { 'BASH_FUNC_module%%': '() { echo "module $*"\n}', 'BASH_FUNC_printf%%': '() { :\n}' },
    },
  ],
  ...['NONE', 'NIL', 'KEPT,NEW=1', 'ALL,KEPT=changed', 'all'].map((value) => [
    `--export=${value}`,
    bash(
      `--export=${value}`,
      `echo "$KEPT $OTHER $NEW \${HOME:+home}"; /usr/bin/env | /bin/grep -c ^LOGNAME=`,
    ),
    { env: { KEPT: 'kept', OTHER: 'other', LOGNAME: 'someone' } },
  ]),
  [
    '--export=NONE reaches the steps',
    bash(
      '--export=NONE',
      'export A=1; srun /usr/bin/printenv A 2>/dev/null; srun --export=ALL printenv A 2>/dev/null',
    ),
  ],
  [
    '--export-file',
    bash('--export-file=variables', 'echo "$A $OTHER"'),
    { files: { variables: 'A=one\ntwo\0' }, env: { OTHER: 'other' } },
  ],
  // Slurm warns up to 30 seconds early, and a warning that comes as the job begins is lost.
  [
    '--signal to the script',
    bash(
      ['-t 3', '--signal=B:INT@140'],
      `trap 'echo warned; kill $!; exit 0' INT; sleep 150 & wait; exit 1`,
    ),
  ],
  [
    '--signal to the steps',
    bash(
      ['-t 3', '-n 2', '--signal=10@140'],
      `trap 'echo not for the script' USR1; srun bash -c "trap 'echo warned; exit 0' USR1; for i in {1..150}; do sleep 1 & wait; done 2>/dev/null; exit 1"`,
    ),
  ],
  [
    'the tasks of a step',
    bash(
      '-n 3 -c 2',
      `show='echo $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $SLURM_NTASKS $SLURM_STEP_ID $SLURM_STEP_NUM_TASKS $SLURM_GTIDS $SLURM_CPUS_ON_NODE $SLURM_CPUS_PER_TASK'
srun bash -c "$show" | sort; srun -ln2 bash -c "$show" | sort; srun --ntasks=6 --cpus-per-task 1 -u bash -c "$show" | sort`,
    ),
  ],
  [
    'one task unless the script says',
    bash(
      '-c 4',
      'srun echo one; srun -n 2 true 2>/dev/null || echo refused; srun -c 2 -n 2 echo two',
    ),
  ],
  ['a whole node', bash('--exclusive', 'srun echo one; srun -c 4 echo two')],
  [
    "a step's exit code",
    bash(
      '-n 2',
      `exec 2>/dev/null; srun bash -c 'exit $((SLURM_PROCID + 2))'; echo $?; srun -n 1 bash -c 'kill -9 $$'; echo $?; srun -n 1 nothing-such; echo $?
srun -n 3 true; echo $?; srun -N 2 true; echo $?; srun -O -n 3 true; echo $?; srun --gres=gpu:1 true; echo $?
SECONDS=0; srun -K bash -c '[ $SLURM_PROCID = 0 ] && exit 3; sleep 40'; echo $((SECONDS < 30))`,
    ),
  ],
  [
    "a step's input and files",
    bash(
      '-n 2',
      `echo hi | srun cat; echo once | srun -i 0 cat; seq 100000 | srun wc -l; srun -o step-%s-%2t.txt printenv SLURM_PROCID
printf '0 echo first %%t\\n* echo \\047the  rest\\047 %%t %%o\\n' >tasks; srun --multi-prog tasks more | sort; srun -n 1 -D / pwd`,
    ),
  ],
  ['whole lines', bash('-n 4', `srun sh -c 'printf a; sleep 0.2; echo b'`)],
  [
    'steps wait for CPUs',
    bash(
      '-n 2',
      `for i in 1 2 3 4 5; do srun -Q -n 1 --exact bash -c 'touch busy.$0; ls busy.* | wc -l >>seen; sleep 0.5; rm busy.$0' $i & done 2>/dev/null; wait
sort -n seen | tail -n 1; wc -l <seen; rm seen`,
    ),
  ],
  [
    "a step's GPUs",
    bash(
      '-n 2 --gpus-per-task=1',
      `srun -Q printenv CUDA_VISIBLE_DEVICES | sort | paste -sd, | grep -cx "$CUDA_VISIBLE_DEVICES"`,
    ),
  ],
  [
    'the names of its nodes',
    bash('-N 1', 'scontrol show hostnames "$SLURM_JOB_NODELIST"; scontrol show hostnames'),
  ],
  [
    'a script signals its own steps',
    bash(
      '-n 1',
      `srun bash -c "trap 'echo told; exit 0' USR2; touch ready; for i in {1..50}; do sleep 1 & wait; done 2>/dev/null" &\nuntil [ -e ready ]; do sleep 0.1; done; scancel -s USR2 $SLURM_JOB_ID; wait`,
    ),
  ],
];

/** Lines that `sbatch` refuses. */
export const REFUSED = [
  '--time=1h',
  '--time=1:2:3:4',
  '--mem=1.5G',
  '--mem=1G --mem-per-cpu=1G',
  '-n 0',
  '-n 2k',
  '-N 3-2',
  '-N 2',
  '--cpus=2',
  '--exclusive user',
  '--exclusive --oversubscribe',
  '--requeue=yes',
  '--gpus-per-task=1',
  '--cpus-per-gpu=2',
  '-c 2 --cpus-per-gpu=2 -G 1',
  '--tres-per-task=cpu=2 -c 3',
  '-N 1 -n 4 --ntasks-per-node=2',
  '--gres=gpu:v100:1',
  '-C nothing-such',
  '-p nothing-such',
  '--signal=NOSUCH@5',
  '--open-mode=x',
  '--array=5-1',
  '--deadline=soon',
  '-J "open',
  '-Y',
];

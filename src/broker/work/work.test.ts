import { describe, expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { createPolicy } from '../../create-policy.ts';
import { workOf } from './work.ts';

/** Text is split at spaces, and a list is a command as it is. */
const work = (command, directory = '/lab') =>
  workOf({
    command: typeof command === 'string' ? command.split(' ') : command,
    directory,
    script: null,
  });
const line = (text) => ['/bin/sh', '-c', text];

test.for(
  [
    './train.py',
    'python3.11 -u -W ignore ../lab/train.py --epochs 10 --model resnet',
    '/opt/venv/bin/python /lab/train.py data/7.csv',
    '.venv/bin/python train.py',
    'env -i A=1 B=2 time -p nice -n 10 python train.py',
    'timeout -s KILL 10m python train.py',
    'srun -p gpu --cpus-per-task=4 python train.py',
    'mpirun --oversubscribe -n 4 python train.py',
    'uv run --with numpy train.py',
    'conda run --no-capture-output -n torch python train.py',
    'poetry run python train.py',
    'apptainer exec --nv -B /data torch.sif python train.py',
    line('SEED=3 python "train.py" --seed $GRIDLARK_TASK > out/3.log 2>&1 # again'),
    ['bash', '-lc', 'exec python train.py'],
  ].map((command) => [command]),
)('%j runs train.py', ([command]) => {
  expect(work(command)).toMatchObject({
    program: work('python train.py').program,
    label: 'train.py',
  });
});

test.for([
  ['samtools sort -o a.bam a.sam', 'samtools sort b.sam', 'samtools sort'],
  ['Rscript --vanilla fit.R 1', 'Rscript fit.R 2', 'fit.R'],
  ['bash -euo pipefail go.sh', 'sh go.sh', 'go.sh'],
  ['node -r ./hook.js main.js', 'node main.js', 'main.js'],
  ['java -Xmx4g -jar tool.jar a.txt', 'java -jar tool.jar b.txt', 'tool.jar'],
  ['python -m lab.fit 1', 'python3 -um lab.fit 2', 'lab.fit'],
  ['make -j 4 all', 'make -j8 all', 'make all'],
  ['sleep 1', line('sleep 20'), 'sleep'],
  [line('zcat a.gz | head -n 5'), line('zcat in/b.gz | head -n 70'), 'zcat a.gz | head -n 5'],
  [['python', '-c', 'fit(0.1)'], ['python', '-c', 'fit(20)'], 'fit(0.1)'],
])('%j and %j are one program in two variants', ([first, second, label]) => {
  expect(work(first)).toMatchObject({ program: work(second).program, label });
  expect(work(first).variant).not.toBe(work(second).variant);
});

test.for([
  ['python train.py', 'python plot.py'],
  ['python -m train', 'python -m plot'],
  ['julia -t 4 a.jl', 'julia -t 4 b.jl'],
  ['perl -w a', 'perl -w b'],
  ['samtools sort x.bam', 'samtools index x.bam'],
  ['npm run build', 'npm run test'],
  ['python manage.py migrate', 'python manage.py test'],
  ['./sim1', './sim2'],
  ['srun --unheard-of value ./a', 'srun --unheard-of value ./b'],
  ['time -v ./a input', 'time -v ./b input'],
  ['torchrun --standalone a.py', 'torchrun --standalone b.py'],
  ['taskset -c 0 ./a', 'taskset -c 0 ./b'],
  ['docker run --rm one', 'docker run --rm two'],
  ['apptainer run a.sif', 'apptainer run b.sif'],
  ['python -c fit()', 'python -c plot()'],
  [line('python step1.py && true'), line('python step2.py && true')],
  [line('ls'), line('ls; ./train')],
  [line('ls'), line('ls\n./train')],
  [line('echo 1'), line('echo "$(./train)"')],
  [line('python < a.py'), line('python < b.py')],
  [line('$PYTHON one'), line('$PYTHON -u two')],
  [
    ['sh', '-c', 'exec "$@"', 'sh', './a'],
    ['sh', '-c', 'exec "$@"', 'sh', './b'],
  ],
])('%j and %j are different programs', ([first, second]) => {
  expect(work(first).program).not.toBe(work(second).program);
});

test('the directory matters for what is found there, and not for a tool', () => {
  const isSame = (command) => work(command, '/a').program === work(command, '/b').program;
  expect(['python x.py', './x', 'make', line('./x; ./y')].filter(isSame)).toEqual([]);
  expect(['gzip x.txt', 'python /lab/x.py'].map(isSame)).toEqual([true, true]);
});

test('what is saved stays short, however long or odd the command', () => {
  for (const piece of ['a', '"', "'x' ", '1.', '😀', '-a ', 'env '])
    expect(JSON.stringify(work(line(piece.repeat(3000)))).length).toBeLessThan(160);
});

describe('in the engine', () => {
  function booted() {
    const world = fakeWorld();
    const quoted = [];
    const create = () => ({
      ...createPolicy('easy'),
      decide: () => undefined,
      quote: (jobs) => (quoted.push(...jobs.map((job) => job.work)), {}),
    });
    const workIn = (id) => world.broker.parts.scheduler.engine.job(id).work;
    return { quoted, workIn, boot: () => world.boot({ create }), broker: world.boot({ create }) };
  }

  test('a job has the same work as a draft, as a job, and after a restart', async () => {
    const { broker, boot, quoted, workIn } = booted();
    const request = { command: ['/bin/sh', '-c'], array: '1-2', arguments: ['./a 1', './b 2'] };
    await broker.quote(request);
    await broker.submit({ ...request, name: 'irrelevant' });
    expect(quoted.map(({ label }) => label)).toEqual(['a', 'b']);
    expect(['1.1', '1.2'].map(workIn)).toEqual(quoted);
    boot();
    expect(['1.1', '1.2'].map(workIn)).toEqual(quoted);
  });

  test("a task's argument and a script's text change the variant, and not the program", async () => {
    const { broker, workIn } = booted();
    await broker.submit({ command: ['./align'], array: '1-2', arguments: ['liver', 'heart'] });
    for (const text of ['sleep 1', 'sleep 2'])
      await broker.submit({ command: ['job'], script: { text } });
    for (const [first, second] of [['1.1', '1.2'].map(workIn), ['2', '3'].map(workIn)]) {
      expect(first.program).toBe(second.program);
      expect(first.variant).not.toBe(second.variant);
    }
  });

  test('a quote with no command has a work that no job has', async () => {
    const { broker, quoted } = booted();
    await broker.quote({ name: 'train.py' });
    expect(quoted).toMatchObject([{ program: '' }]);
  });
});

import { execFileSync } from 'node:child_process';
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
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
const jobscript = (run, rule, job) => `/lab/.snakemake/tmp.${run}/snakejob.${rule}.${job}.sh`;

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
  [line('zcat a.gz | head -n 5'), line('zcat in/b.gz | head -n 70'), '"zcat … | head -n …"'],
  [['python', '-c', 'fit(0.1)'], ['python', '-c', 'fit(20)'], '"fit(…)"'],
  [`sh ${jobscript('x1', 'align', 3)}`, `sh ${jobscript('y2', 'align', 14)}`, 'rule align'],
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
  [`sh ${jobscript('x', 'align', 1)}`, `sh ${jobscript('x', 'sort', 1)}`],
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
    expect(JSON.stringify(work(line(piece.repeat(3000)))).length).toBeLessThan(400);
});

test('a simple command is the same with or without a shell, unless it redirects its input', () => {
  expect(work(line('bash "prep.sh" 3 > log'))).toEqual(work('bash prep.sh 3'));
  expect(work(line('./a < small')).variant).not.toBe(work(line('./a < large')).variant);
});

test.for([
  ['./a --epochs 10 --tol=1e-3 -j8 in/7.csv', [10, 0.001, 8]],
  ['./a --lr 3e-3 --weight-decay=0.1 beta2=0.9 --learning_rate 1', undefined],
  ['./a --generate 1 --num-seeds 2 --sample-rate 3 --warmup-decay-steps 4', [1, 2, 3, 4]],
  ['./a .5 -3 1:500 10m 12345', [0.5, 3, 500, 10, 12_000]],
  ['env SEED=7 N=2 ./a --seed 99 --random-state=4 seeds.txt 5', [5, 2]],
  [['python', '-c', 'time.sleep(500)'], [500]],
  ['./a liver', undefined],
])('the numbers of %j are %j', ([command, numbers]) => {
  expect(work(command).numbers).toEqual(numbers);
});

test('flags and the number of arguments change the shape, and values do not', () => {
  const hasShape = (command) => work(command).shape === work('./a -n 5s x.csv').shape;
  expect(hasShape('./a -n 70s data/heart.csv')).toBe(true);
  const others = ['./a -m 5s x.csv', './a -n 5h x.csv', './a -n all x.csv', './a -n 5s x.csv y'];
  expect(others.filter(hasShape)).toEqual([]);
});

test('the order and spelling of options, and the interpreter, make no difference', () => {
  const usual = work('./t.sh in.csv --seed 1 --epochs 5 a=1 b=2');
  expect(work('sh t.sh in.csv b=2 a=1 --epochs=5 --seed=1')).toEqual(usual);
  expect(work('/bin/bash /lab/t.sh --epochs 5 in.csv --seed 1 a=1 b=2')).toEqual(usual);
  const ofTask = work(line('./t.sh in.csv --seed $GRIDLARK_TASK --epochs 5 a=1 b=2'));
  expect([ofTask.shape, ofTask.numbers]).toEqual([usual.shape, usual.numbers]);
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
    const broker = world.boot({ create });
    return {
      ...{ world, quoted, workIn, broker },
      boot: () => world.boot({ create }),
      write: (name, text) => writeFileSync(join(world.directory, name), text),
      submitted: async (command, rest) => workIn((await broker.submit({ command, ...rest })).id),
    };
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

  test.for([
    [['python', 'a.py'], 'a.py'],
    [['python', '-m', 'a'], 'a.py'],
    [['./a'], 'a'],
    [line('date; bash a.sh | tee log'), 'a.sh'],
  ])('%j has another edition once the text of %s changes', async ([command, name]) => {
    const { write, submitted } = booted();
    const works = [];
    for (const text of ['short', 'short', 'longs']) {
      write(name, text);
      works.push(await submitted(command));
    }
    const [first, again, edited] = works;
    expect(again).toEqual(first);
    expect(edited.program).toBe(first.program);
    expect(edited.edition).not.toBe(first.edition);
    expect(edited.variant).not.toBe(first.variant);
  });

  test('a job, a task and a line of a job file that run one command have the same work', async () => {
    const { broker, write, submitted, workIn } = booted();
    write('a.sh', 'sleep $1');
    const work = await submitted(['bash', 'a.sh', '3']);
    await broker.submit({ command: ['bash', 'a.sh'], array: '1-1', arguments: ['3'] });
    await broker.submit({ command: ['/bin/sh', '-c'], array: '1-1', arguments: ['bash a.sh 3'] });
    await broker.putBatch('file', { jobs: [{ key: 'a', command: line('bash a.sh 3') }] });
    expect(work.edition).toBeDefined();
    expect(['2.1', '3.1', '4'].map(workIn)).toEqual([work, work, work]);
  });

  test.for([
    [['./a', '--config', 'x.yaml']],
    [['./a', '--config=x.yaml']],
    [['./a', 'CONFIG=x.yaml']],
    [line('./a < x.yaml | tee y.json')],
    [['job', 'x.yaml'], { script: { text: 'fit $1' } }],
    [['job'], { script: { text: 'fit $1' }, array: '1-1', arguments: ['x.yaml'] }],
  ])('%j has another edition once its configuration changes', async ([command, rest]) => {
    const { broker, write, workIn } = booted();
    const editions = [];
    for (const text of ['secs: 1', 'secs: 1', 'secs: 4']) {
      write('x.yaml', text);
      const { id } = await broker.submit({ command, ...rest });
      editions.push(workIn(rest?.array ? `${id}.1` : id).edition);
    }
    expect(editions.map((edition) => edition === editions[0])).toEqual([true, true, false]);
  });

  test.for([
    [['./a', '--out', 'y.json'], 'y.json'],
    [['./a', '--log-file=y.json'], 'y.json'],
    [['./a', '-o', 'y.txt'], 'y.txt'],
    [['./a', 'results.json'], 'results.json'],
    [['./a', 'run.log'], 'run.log'],
    [line('./a | sort >> y.json'), 'y.json'],
    [['./a', 'y.json'], 'y.json', { outputs: ['y.json'] }],
  ])('%j is the same once it has written %s', async ([command, name, rest]) => {
    const { write, submitted } = booted();
    const first = await submitted(command, rest);
    write(name, 'written');
    expect(await submitted(command, rest)).toEqual(first);
  });

  test('inputs are known by their sizes, whether named or declared', async () => {
    const { write, submitted } = booted();
    const works = [];
    write('reference', 'x'.repeat(50));
    for (const bytes of [600, 700, 20_000]) {
      write('my reads.fq', 'x'.repeat(bytes));
      works.push(await submitted(['./a', 'absent.fq', 'my reads.fq'], { inputs: ['reference'] }));
    }
    expect(works[2].sizes).toEqual([50, 0, 20_000]);
    expect(works.map(({ variant }) => variant === works[0].variant)).toEqual([true, true, false]);
  });

  test("an array's tasks share a work, which has the largest of their numbers", async () => {
    const { world, broker, workIn } = booted();
    await broker.submit({ command: line('./a --seed $GRIDLARK_TASK'), array: '300,4-5' });
    expect(workIn('1.4')).toMatchObject({ lastTask: 300, namesTask: true });
    expect(world.broker.parts.scheduler.engine.job('1.4').array.task).toBe(4);
  });

  test('a pipe is not opened, and a huge file is known by its size', async () => {
    const { world, write, submitted } = booted();
    execFileSync('mkfifo', [join(world.directory, 'pipe.sh')]);
    expect((await submitted(['bash', 'pipe.sh'])).edition).toBeUndefined();
    write('huge', '');
    const editions = new Set();
    for (const bytes of [2 ** 33, 2 ** 33 + 1]) {
      truncateSync(join(world.directory, 'huge'), bytes);
      editions.add((await submitted(['./huge'])).edition);
    }
    expect(editions.size).toBe(2);
  });

  test('only the variables that a command or its script names make a difference', async () => {
    const { write, submitted } = booted();
    write('a.py', 'run(os.environ["EPOCHS"], os.environ["PWD"])');
    const usual = { EPOCHS: '2', STEPS: '3', PWD: '/a', WINDOWID: '1' };
    const workWith = (changes) =>
      submitted(line('python a.py $STEPS'), { environment: { ...usual, ...changes } });
    const first = await workWith({});
    expect(await workWith({ PWD: '/b', WINDOWID: '2' })).toEqual(first);
    for (const changes of [{ EPOCHS: '15' }, { STEPS: '15' }]) {
      const { variant, shape, numbers } = await workWith(changes);
      expect(variant).not.toBe(first.variant);
      expect([shape, numbers]).toEqual([first.shape, expect.arrayContaining([15])]);
    }
  });

  test('a quote with no command has a work that no job has', async () => {
    const { broker, quoted } = booted();
    await broker.quote({ name: 'train.py' });
    expect(quoted).toMatchObject([{ program: '' }]);
  });
});

/** Declared files, from the command line to each kind of remote site and back. */
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';
import { partner } from './support/partner.ts';
import { slurmLab } from './support/slurm.ts';
import { sshd } from './support/sshd.ts';

const eventually = (read) => expect.poll(read, { timeout: 90_000, interval: 500 });
const each = (flag, ...paths) => paths.flatMap((path) => [flag, path]);
const LIST = 'echo $(find . -type f | LC_ALL=C sort)';
const ONCE_WATCHED = `until grep -q '[0-9]' ../began; do sleep 0.1; done`;

/** @param open gives the site, and shell text with which a job has itself ended from outside. */
function carriesFiles(open) {
  async function served() {
    const { site, interrupt } = await open();
    const me = user();
    me.write(
      'grid.json',
      JSON.stringify({ sites: [{ name: 'far', reportEvery: '1s', shares: [], ...site }] }),
    );
    await me.serve('--grid', 'grid.json');
    const read = (name) => readFileSync(me.path(name), 'utf8').trim();
    async function finalStates() {
      await me.run('wait', '--all');
      return (await me.json('jobs')).map(({ state }) => state).join(' ');
    }
    return { ...me, read, finalStates, interrupt };
  }

  test('patterns come back, and each task gets only its part', async () => {
    const { submit, write, path, read, finalStates, json } = await served();
    for (const name of ['a.in', 'b.in', 'old.png']) write(name);
    await submit(
      `mkdir -p deep/er; touch parts/1.csv parts/2.csv parts/litter deep/er/"it's é.log" 'a[1]' a1; ls *.in > seen`,
      ...['--input', '*.in', ...each('--output', 'parts/*.csv', '**/*.log', 'a[1]', 'seen')],
    );
    const part = ['--after', '1', '--array', '1-2', '--input', 'parts/{task}.csv'];
    await submit(
      `list=$(${LIST}); echo $list > fit-$GRIDLARK_TASK-a`,
      ...part,
      '--output',
      'fit-{task}-?',
    );
    await submit(`list=$(${LIST}); echo $list > all`, '--after', '2', '--output', 'all');
    await submit('true', '--output', '*.png', '--retries', '1');
    expect(await finalStates()).toBe('completed completed completed completed failed');
    expect(['seen', 'fit-2-a', 'all'].map(read)).toEqual([
      'a.in\nb.in',
      './parts/2.csv',
      './fit-1-a ./fit-2-a',
    ]);
    const names = ["deep/er/it's é.log", 'a[1]', 'a1', 'parts/litter'];
    expect(names.map((name) => existsSync(path(name)))).toEqual([true, true, false, false]);
    expect((await json('show', '4')).reason).toBe('it did not write its output *.png');
  });

  test('an attempt goes on from a failure, a loss, a cancel and a timeout, and not from an old file', async () => {
    const { submit, write, path, read, finalStates, ok, json, interrupt } = await served();
    mkdirSync(path('ckpt'));
    for (const name of ['ckpt/old', 'result']) write(name, 'stale');
    await eventually(() => Date.now() - statSync(path('result')).ctimeMs).toBeGreaterThan(500);
    const script = `mkdir -p ckpt; n=$(ls ckpt | wc -l); touch ckpt/$((n + 1)); echo at $((n + 1))
      case $((n + 1)) in 1) exit 1 ;; 2) ${interrupt}; exec sleep 500 ;; 3) exec sleep 500 ;; esac
      list=$(${LIST}); echo $list > result`;
    await submit(script, '--retries', '1', ...each('--output', 'ckpt', 'result'));
    await eventually(() => ok('logs', '1')).toContain('at 3');
    await submit('echo saved > at-limit.ckpt; sleep 500', '--time', '5s', '--output', '*.ckpt');
    await ok('cancel', '1');
    await eventually(() => json('show', '1')).toMatchObject({ state: 'cancelled' });
    expect(readdirSync(path('ckpt'))).toEqual(['1', '2', '3', 'old']);
    await ok('retry', '1');
    expect(await finalStates()).toBe('completed timeout');
    expect(['result', 'at-limit.ckpt'].map(read)).toEqual([
      './ckpt/1 ./ckpt/2 ./ckpt/3 ./ckpt/4',
      'saved',
    ]);
  });

  test('a job is sent what its parent left, and not what an earlier run did', async () => {
    const { submit, write, path, read, finalStates } = await served();
    const split = ['mkdir -p parts; touch parts/$GRIDLARK_TASK', '--output', 'parts'];
    const list = (name, ...flags) =>
      submit(`list=$(${LIST}); echo $list > ${name}`, '--output', name, ...flags);
    await submit(...split, '--array', '1-4');
    await finalStates();
    write('result', 'stale');
    await submit(...split, '--array', '1-2');
    await submit('false', '--output', 'result');
    await list('inherited', '--after', '2', '--after-any', '3');
    await list('asked', '--after', '2', '--input', 'parts');
    await finalStates();
    expect(['inherited', 'asked', 'result'].map(read)).toEqual([
      './parts/1 ./parts/2',
      './parts/1 ./parts/2 ./parts/3 ./parts/4',
      'stale',
    ]);
    expect(readdirSync(path('parts'))).toEqual(['1', '2', '3', '4']);
  });

  test('what an attempt removes stays removed', async () => {
    const { submit, write, path, finalStates } = await served();
    mkdirSync(path('out/todo'), { recursive: true });
    for (const name of ['out/todo/a', 'out/todo/b', 'out/unsent']) write(name);
    const script = `[ -d out/todo ] || exit 0
      mkdir -p out/done; mv out/todo/$(ls out/todo | head -1) out/done; rmdir out/todo; exit 1`;
    await submit(script, '--retries', '2', '--input', 'out/todo', '--output', 'out');
    expect(await finalStates()).toBe('completed');
    const left = readdirSync(path('out'), { recursive: true }).sort();
    expect(left).toEqual(['done', 'done/a', 'done/b', 'unsent']);
  });

  test('files and directories keep their times, to a fraction of a second', async () => {
    const { submit, write, path, read, finalStates } = await served();
    const long = 'é'.repeat(80);
    write(long);
    utimesSync(path(long), 1e9 + 0.25, 1e9 + 0.25);
    const script = `[ -d ckpt ] && { echo $(ls -t ckpt) $(date -r ${long} +%s.%N) > seen; exit; }
      mkdir -p ckpt/b ckpt/d; touch ckpt/b/state ckpt/d/state m.pt
      i=1; for name in ckpt/b ckpt/a ckpt/d ckpt/c m.pt; do touch -d @1500000000.$i $name; i=$((i + 1)); done
      exit 1`;
    const outputs = each('--output', 'ckpt', 'seen', '*.pt');
    await submit(script, '--retries', '1', '--input', long, ...outputs);
    expect(await finalStates()).toBe('completed');
    expect(read('seen')).toBe('c d a b 1000000000.250000000');
    const times = ['ckpt/b', 'ckpt/a', 'm.pt'].map((name) => statSync(path(name)).mtime.getTime());
    expect(times).toEqual([1500000000100, 1500000000200, 1500000000500]);
  });

  test('braces give a choice, unless a file has that very name', async () => {
    const { submit, write, path, finalStates } = await served();
    for (const name of ['1.in', '2.in']) write(name);
    await submit(
      `cat 1.in 2.in && touch b.png b.pdf b.svg 'c{1,2}' c1 x/7 y/z/7`,
      ...['--array', '7-7', '--input', '{1..2}.in'],
      ...each('--output', 'b.{png,pdf}', 'c{1,2}', '{x,y/z}/{task}'),
    );
    expect(await finalStates()).toBe('completed');
    const names = ['b.png', 'b.pdf', 'b.svg', 'c{1,2}', 'c1', 'x/7', 'y/z/7'];
    expect(names.filter((name) => !existsSync(path(name)))).toEqual(['b.svg', 'c1']);
  });
}

describe('at a partner', { tags: 'slow' }, () =>
  carriesFiles(async () => {
    const { reach, owner } = await partner();
    const cancel = `GRIDLARK_HOME='${owner.home}' '${process.execPath}' '${process.cwd()}/bin/gridlark.cjs' cancel 2`;
    return { site: { kind: 'peer', ...reach }, interrupt: cancel };
  }),
);

describeWith(['sshd'], 'over SSH', () => {
  let server;
  beforeAll(async () => void (server = await sshd()));
  afterAll(() => server?.close());
  // The job's parent is its wrapper, which a shutdown would signal.
  const interrupt = `${ONCE_WATCHED}; kill $PPID`;
  carriesFiles(() => ({ site: { kind: 'ssh', ...server.reach }, interrupt }));
});

describeWith(['slurm'], 'at Slurm', () => {
  let lab;
  beforeAll(async () => void (lab = await slurmLab(1, { cpus: 4 })), 120_000);
  afterAll(() => lab?.close(), 60_000);
  carriesFiles(() => ({
    site: { kind: 'slurm', env: lab.clusters[0].env, workdir: 'work' },
    interrupt: `${ONCE_WATCHED}; scancel $SLURM_JOB_ID`,
  }));
});

import { execFile } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { expectRefusal, user } from './support/cli.ts';

const SCRIPT = `#!/bin/bash -e
#SBATCH --job-name=fit --time=10
#SBATCH -c 2 --array=7-8
#SBATCH -o logs/%x-%A_%2a.out
#SBATCH --mail-type=END
cd "$SLURM_SUBMIT_DIR"
words=(task $SLURM_ARRAY_TASK_ID cpus $SLURM_CPUS_PER_TASK "$1")
echo "\${words[@]}"
echo warned >&2
`;

test('a Slurm script runs as it was at submission, even saved from Windows and not executable', async () => {
  const { serve, ok, run, json, write, path } = user();
  await serve('--cpus', '2');
  await ok('drain', 'local');
  write('job.sh', `\uFEFF${SCRIPT.replaceAll('\n', '\r\n')}`);
  const { stderr } = await run('submit', '--time', '5m', 'job.sh', '$(id)');
  expect(stderr).toBe('gridlark: job.sh: line 5: --mail-type=END applies only at a Slurm site\n');
  write('job.sh', 'exit 1');
  await ok('resume', 'local');
  await ok('wait', '1');
  expect(await json('show', '1.8')).toMatchObject({
    name: 'fit',
    cpus: 2,
    limitSeconds: 300,
    command: ['job.sh', '$(id)'],
  });
  expect(readFileSync(path('logs/fit-1_08.out'), 'utf8')).toBe('task 8 cpus 2 $(id)\nwarned\n');
  expect(await ok('logs', '1.7')).toBe('task 7 cpus 2 $(id)\nwarned\n');
});

test('a long script for another interpreter keeps its exit code', { tags: 'slow' }, async () => {
  const { serve, run, json, write } = user();
  await serve();
  write(
    'job',
    `#!${process.execPath}\n/*\n#SBATCH -c 1\n${'é'.repeat(200_000)}*/ process.exit(255)`,
  );
  await run('submit', '--wait', 'job');
  expect((await json('show', '1')).exitCode).toBe(255);
});

test(
  'each line is a task: a shell command, or one argument that stays text',
  { tags: 'slow' },
  async () => {
    const { serve, ok, run, write } = user();
    await serve();
    write('commands', '# a comment\necho one\n\necho two | tr o O\n');
    write('names', `it's $(id) \r\n#2 {}\r\n`);
    await ok('submit', '--wait', '--each-line', 'commands');
    await ok('submit', '--wait', '--each-line', 'names', '--', 'printf', '%s|%s\n', '{}', 'end');
    expect([await ok('logs', '1'), await ok('logs', '2')]).toEqual([
      'one\ntwO\n',
      "it's $(id)|end\n#2 {}|end\n",
    ]);
    const { stderr } = await run('submit', '--each-line', 'names', '--', 'echo', '{}', '{}.png');
    expect(stderr).toContain('"{}.png" is passed as it is');
    write('empty', '\n');
    expectRefusal(await run('submit', '--each-line', 'empty'), 'no lines');
    expectRefusal(await run('submit'), 'name a command');
  },
);

test(
  "Snakemake's side of the contract, played with the shipped profile",
  { tags: 'slow' },
  async () => {
    const { serve, ok, json, write, path, directory, home } = user();
    mkdirSync(path('bin'));
    for (const [name, file] of Object.entries(
      JSON.parse(readFileSync('package.json', 'utf8')).bin,
    )) {
      chmodSync(file, 0o755);
      symlinkSync(resolve(file), path('bin', name));
    }
    const options = {
      cwd: directory,
      env: { PATH: `${path('bin')}:${process.env.PATH}`, GRIDLARK_HOME: home },
    };
    const execute = async (...args) => (await promisify(execFile)(...args, options)).stdout;
    const profile = parse(
      readFileSync(join((await ok('snakemake', 'profile')).trim(), 'config.yaml'), 'utf8'),
    );
    const call = (action, argument) =>
      execute('sh', ['-c', `${profile[`cluster-generic-${action}-cmd`]} '${argument}'`]);
    const properties =
      '{"rule": "align", "threads": 2, "params": {"x": NaN}, "resources": {"mem_mb": 100, "runtime": 5, "disk_mb": "<TBD>"}}';
    const submit = async (body) => {
      const name = `job ${body.length}.sh`;
      write(name, `#!/bin/sh\n# properties = ${properties}\n${body}`);
      return (await call('submit', name)).trim();
    };

    const broker = await serve('--cpus', '4');
    const [good, bad] = [
      await submit('until [ -e go ]; do sleep 0.1; done; touch made'),
      await submit('exit 1'),
    ];
    expect(await json('show', good)).toMatchObject({
      name: 'align',
      cpus: 2,
      memoryBytes: 100 * 2 ** 20,
      limitSeconds: 300,
    });
    await broker.kill();
    expect(await call('status', good)).toBe('running\n');
    write('go');
    await serve('--cpus', '4');
    await expect.poll(() => call('status', good)).toBe('success\n');
    expect([
      existsSync(path('made')),
      await call('status', bad),
      await call('status', '99'),
    ]).toEqual([true, 'failed\n', 'failed\n']);

    const long = await submit('sleep 600');
    await execute(profile['cluster-generic-cancel-cmd'], [long, good]);
    await expect.poll(() => call('status', long)).toBe('failed\n');
  },
);

/** Batch scripts on this machine, in what has no counterpart under `sbatch`. */
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { expectRefusal, user } from '../support/cli.ts';
import { describeWith } from '../support/needs.ts';

const script = (line, body) => `#!/bin/bash\n#SBATCH ${line}\n${body}\n`;

async function workstation(pool = {}) {
  const owner = user();
  const sites = [{ name: 'here', pools: [{ name: 'ws', cpus: 8, ...pool }] }];
  owner.write('grid.json', JSON.stringify({ sites }));
  await owner.serve('--grid', 'grid.json');
  return { ...owner, read: (name) => readFileSync(owner.path(name), 'utf8') };
}

test('srun starts the tasks, and the script is gone once the job is', async () => {
  const { ok, json, write, read, path } = await workstation();
  write(
    'job.sh',
    script('-n 2 -a 3,5', 'srun -l printenv SLURM_PROCID | sort; echo $SLURM_JOB_ID $0 >>seen'),
  );
  await ok('submit', '--wait', 'job.sh');
  expect([read('slurm-1_3.out'), await ok('logs', '1.5')]).toEqual(Array(2).fill('0: 0\n1: 1\n'));
  expect((await json('show', '1.3')).attempts[0].stdoutPath).toBe(path('slurm-1_3.out'));
  const seen = read('seen')
    .trim()
    .split('\n')
    .map((line) => line.split(' '));
  expect(new Set(seen.map(([id]) => Number(id))).size).toBe(2);
  await expect.poll(() => seen.filter(([, file]) => existsSync(file))).toEqual([]);
});

test('flags and retries change the layout that the script sees', { tags: 'slow' }, async () => {
  const { ok, run, json, write, read } = await workstation();
  write(
    'job.sh',
    script(
      '-n 2 --mem-per-cpu=100',
      'echo $SLURM_NTASKS $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_CPU $SLURM_MEM_PER_NODE; exit 1',
    ),
  );
  await run('submit', '--wait', '--cpus', '4', 'job.sh');
  expect(await json('show', '1')).toMatchObject({ cpus: 4, memoryBytes: 400 * 2 ** 20 });
  for (const flags of [
    ['--cpus', '6'],
    ['--cpus', '1', '--memory', '1G'],
  ]) {
    await ok('retry', '1', ...flags);
    await run('wait', '1');
  }
  expect(read('slurm-1.out')).toBe('2 2 100\n2 3 100\n1 1 1024\n');
});

test(
  'a job that needs several nodes goes only where there are several',
  { tags: 'slow' },
  async () => {
    const two = script(
      '--ntasks=8 --ntasks-per-node=4 --gpus-per-node=4 --mem=10G',
      `srun bash -c 'echo $SLURM_PROCID $SLURM_NODEID $SLURM_LOCALID $CUDA_VISIBLE_DEVICES' | sort | sed -n '4,5p'`,
    );
    const machine = await workstation({ gpus: 8 });
    machine.write('two.sh', two);
    expectRefusal(await machine.run('submit', 'two.sh'), '2 nodes');

    const { ok, json, write } = await workstation({
      cpus: 32,
      gpus: 16,
      node: { cpus: 8, gpus: 4 },
    });
    write('two.sh', two);
    await ok('submit', '--wait', 'two.sh');
    expect(await json('show', '1')).toMatchObject({ nodes: 2, gpus: 8, memoryBytes: 20 * 2 ** 30 });
    expect(await ok('logs', '1')).toBe('3 0 3 0,1,2,3\n4 1 0 4,5,6,7\n');
    write('many.sh', script('--ntasks=16', 'srun echo | wc -l'));
    await ok('submit', '--wait', 'many.sh');
    expect(await ok('logs', '2')).toBe('16\n');
  },
);

test(
  'a job that a script submits is not told that it is that script',
  { tags: 'slow' },
  async () => {
    const { ok, write } = await workstation();
    const gridlark = `"${process.execPath}" "${resolve('bin/gridlark.cjs')}"`;
    write(
      'job.sh',
      script(
        '-n 2 -a 1',
        `${gridlark} submit --wait -- sh -c 'env | grep -e ^SLURM -e /script\\\\. ; echo done'`,
      ),
    );
    await ok('submit', '--wait', 'job.sh');
    expect(await ok('logs', '2')).toBe('done\n');
  },
);

test(
  'a cancel gives the tasks of a step their grace, and leaves nothing',
  { tags: 'slow' },
  async () => {
    const { ok, run, write, path, home } = await workstation();
    const task = `trap 'sleep 0.5; touch saved.$SLURM_PROCID; exit' TERM; touch ready.$SLURM_PROCID; sleep 600 & wait`;
    write('task.sh', task);
    write('job.sh', script('-n 2', 'srun bash task.sh'));
    const has = (start) => [0, 1].every((rank) => existsSync(path(`${start}.${rank}`)));
    await ok('submit', 'job.sh');
    await expect.poll(() => has('ready')).toBe(true);
    await ok('cancel', '1');
    await run('wait', '1');
    expect(has('saved')).toBe(true);
    await expect.poll(() => readdirSync(resolve(home, 'spool')).join()).not.toContain('script');
  },
);

test(
  'a login gives its variables, and one that never comes back is no success',
  { tags: 'slow' },
  async () => {
    const { start, json, write, read, directory } = await workstation();
    const submit = () => start(['submit', 'job.sh'], { HOME: directory }).done;
    write('job.sh', script('--export=WORD=named', 'echo $WORD $LOGIN $PWD'));
    write('.bash_profile', 'export WORD=login LOGIN=yes; cd /');
    await submit();
    await expect.poll(async () => (await json('show', '1')).state).toBe('completed');
    expect(read('slurm-1.out')).toBe(`named yes ${directory}\n`);
    write('.bash_profile', 'exec true');
    await submit();
    await expect.poll(async () => (await json('show', '2')).reason).toContain('could not start');
  },
);

describeWith(['mpi'], 'MPI', () => {
  test('srun and mpiexec both give a program its ranks', async () => {
    const { ok, write, directory } = await workstation();
    write(
      'ranks.c',
      `#include <mpi.h>
#include <stdio.h>
int main(int count, char **words) {
  int rank, size;
  MPI_Init(&count, &words); MPI_Comm_rank(MPI_COMM_WORLD, &rank); MPI_Comm_size(MPI_COMM_WORLD, &size);
  printf("%d of %d\\n", rank, size);
  return MPI_Finalize();
}`,
    );
    execFileSync('mpicc.mpich', ['-o', 'ranks', 'ranks.c'], { cwd: directory });
    write(
      'job.sh',
      script('-n 2', 'export UCX_TLS=self,sm; srun ./ranks | sort; mpiexec.mpich ./ranks | sort'),
    );
    await ok('submit', '--wait', 'job.sh');
    expect(await ok('logs', '1')).toBe('0 of 2\n1 of 2\n'.repeat(2));
  });
});

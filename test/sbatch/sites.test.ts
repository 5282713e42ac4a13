/** Batch scripts and plain commands at clusters and over SSH. */
import { existsSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { user } from '../support/cli.ts';
import { describeWith, findProgram } from '../support/needs.ts';
import { slurmLab } from '../support/slurm.ts';
import { sshd } from '../support/sshd.ts';

const script = (line, body) => `#!/bin/bash\n#SBATCH ${line}\n${body}\n`;

async function grid(sitesOf, settings) {
  const [lab, server] = await Promise.all([slurmLab(1, settings), sshd()]);
  onTestFinished(() => Promise.all([lab.close(), server.close()]));
  const [cluster] = lab.clusters;
  const owner = user();
  const slurm = { name: 'cluster', kind: 'slurm', env: cluster.env, reportEvery: '2s' };
  owner.write('grid.json', JSON.stringify({ sites: sitesOf(slurm, server.reach) }));
  await owner.serve('--grid', 'grid.json');
  return { ...owner, cluster, read: (name) => readFileSync(owner.path(name), 'utf8') };
}

describeWith(['slurm', 'sshd'], 'batch scripts at remote sites', () => {
  test('where nothing is shared, output can be followed, and comes back to the files that the script names', async () => {
    const { ok, json, write, read } = await grid((slurm, reach) => [
      { ...slurm, ...reach, shares: [] },
      { name: 'attic', kind: 'ssh', ...reach, shares: [], pools: [{ name: 'p', cpus: 4 }] },
    ]);
    write('data');
    write('keep.err', 'first\n');
    const body = `cd "$SLURM_SUBMIT_DIR"; ls logs/$SLURM_JOB_ID.out data | wc -l; srun printenv WORD; echo $SLURM_ARRAY_TASK_COUNT; echo $SLURM_CLUSTER_NAME >&2`;
    write(
      'job.sh',
      script('-n 2 -a 7 -o logs/%j.out -e keep.err --open-mode=append --export=ALL,WORD=x', body),
    );
    for (const site of ['cluster', 'attic'])
      await ok(
        'submit',
        '--wait',
        '--site',
        site,
        '--input',
        'data',
        '--output',
        'keep.err',
        'job.sh',
      );
    const { batchJobId } = await json('show', '1.7');
    expect([read(`logs/${batchJobId}.out`), await ok('logs', '2.7')]).toEqual(
      Array(2).fill('2\nx\nx\n1\n'),
    );
    expect(read('keep.err')).toBe('first\nc1\nattic\n');
  });

  test('ranks go to several nodes, and the options reach Slurm as written', async () => {
    const nodes = [
      { cpus: 4, gpus: { v100: 1 } },
      { cpus: 4, gpus: { a100: 1 }, features: ['ib'] },
    ];
    const { ok, json, write, cluster } = await grid(
      (slurm) => [{ name: 'here', pools: [{ name: 'ws', cpus: 8, gpus: 1 }] }, slurm],
      { nodes, conf: 'Licenses=solver:1' },
    );
    const where = `srun bash -c 'echo $SLURM_PROCID $SLURMD_NODENAME' | sort`;
    const lines = [
      '-n 3 --ntasks-per-node=2',
      '--gres=gpu:a100:1',
      '-C ib',
      '-p short -L solver --comment=why -w c1-n1',
    ];
    for (const line of lines) {
      write('job.sh', script(`${line} -t 1`, where));
      await ok('submit', '--wait', 'job.sh');
    }
    expect(await Promise.all(lines.map((_, index) => ok('logs', String(index + 1))))).toEqual([
      '0 c1-n1\n1 c1-n1\n2 c1-n2\n',
      '0 c1-n2\n',
      '0 c1-n2\n',
      '0 c1-n1\n',
    ]);
    const { batchJobId } = await json('show', '4');
    expect(
      await cluster.run('squeue', '-h', '-t', 'all', '-j', batchJobId, '-o', '%P %W %k'),
    ).toMatch(/^short solver(:1)? why$/);
  });

  test("a script with no limit has its partition's default", async () => {
    const partitions = 'PartitionName=main Nodes=ALL Default=YES DefaultTime=7 MaxTime=60 State=UP';
    const { ok, write } = await grid((slurm) => [slurm], { partitions });
    write('job.sh', script('-n 1', 'squeue -h -j $SLURM_JOB_ID -o %l'));
    await ok('submit', '--wait', 'job.sh');
    expect(await ok('logs', '1')).toBe('7:00\n');
  });

  test("a script that cancels itself runs once, and its array's id never reaches Slurm", async () => {
    const { run, json, write, read, cluster } = await grid((slurm) => [slurm]);
    expect(await cluster.run('sbatch', '--parsable', '--hold', '--wrap', 'true')).toBe('1');
    const tries = [
      'scancel $SLURM_ARRAY_JOB_ID',
      'sbatch -d afterok:$SLURM_ARRAY_JOB_ID --wrap true',
    ];
    const body = [
      ...tries.map((line) => `${line}; echo $? >>said`),
      'scancel $SLURM_JOB_ID; sleep 600',
    ];
    write('job.sh', script('-a 1', body.join('\n')));
    await run('submit', '--wait', 'job.sh');
    expect(await json('show', '1.1')).toMatchObject({ state: 'failed', attempt: 1 });
    expect(read('said')).toBe('1\n1\n');
    expect(await cluster.run('squeue', '-h', '-t', 'pending', '-o', '%i')).toBe('1');
  });

  test('the next task starts while the end of one that ran steps waits for a listing', async () => {
    const { ok, json, write, path } = await grid((slurm) => [{ ...slurm, reportEvery: '1h' }]);
    write('job.sh', script('-n 8 -a 1-3', 'srun true; touch ran.$SLURM_ARRAY_TASK_ID'));
    await ok('submit', 'job.sh');
    await expect.poll(() => existsSync(path('ran.3'))).toBe(true);
    expect(await json('show', '1.1')).toMatchObject({ state: 'running', reason: null });
  });

  test("a plain command sees nothing of the driver's array", async () => {
    const { ok, directory } = await grid((slurm) => [slurm]);
    const show = 'env | grep ^SLURM_ARRAY; echo $SLURM_JOB_NAME $SLURM_SUBMIT_DIR';
    await ok('submit', '--wait', '--name', 'fit', '--array', '1-2', '--', 'sh', '-c', show);
    expect(await ok('logs', '1')).toBe(`fit ${directory}\n`.repeat(2));
  });

  test('a script on this machine cannot reach a Slurm job that has its number, but can submit one', async () => {
    const { start, ok, write, cluster } = await grid(() => [
      { name: 'here', pools: [{ name: 'ws', cpus: 2 }] },
    ]);
    expect(
      await cluster.run('sbatch', '--parsable', '-o', '/dev/null', '--wrap', 'sleep 600'),
    ).toBe('1');
    const tries = [
      `${findProgram('srun')} true`,
      `${findProgram('scancel')} 1`,
      'scontrol requeue $SLURM_JOB_ID',
      'sbatch -d afterok:$SLURM_JOB_ID --wrap true',
      'sbatch -Q -o /dev/null -J next --wrap "sleep 600"',
    ];
    write('job.sh', script('-t 1', tries.map((line) => `${line} 2>/dev/null; echo $?`).join('\n')));
    await start(['submit', '--wait', 'job.sh'], cluster.env).done;
    expect(await ok('logs', '1')).toBe('1\n1\n1\n1\n0\n');
    expect(await cluster.run('squeue', '-h', '-S', 'i', '-o', '%j')).toBe('wrap\nnext');
  });
});

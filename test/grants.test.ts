/** Slurm gives a job more than it asks for. What the built broker quotes and charges is what Slurm then gives. */
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';
import { until } from './support/processes.ts';
import { slurmLab } from './support/slurm.ts';

const eventually = (read) => expect.poll(read, { timeout: 60_000 });
const CPUS_GIVEN = 'squeue -h -j $SLURM_JOB_ID -o %C';

describeWith(['slurm'], 'a cluster that rounds jobs up', () => {
  let labs;
  beforeAll(async () => {
    const threads = { cpus: 8, threads: 2 };
    labs = [
      await slurmLab(1, {
        nodes: [
          threads,
          { cpus: 8, memoryMb: 4000 },
          { cpus: 2, memoryMb: 32000 },
          { cpus: 8, gpus: { a100: 2 } },
          { cpus: 4 },
        ],
        partitions: `PartitionName=threads Nodes=c1-n1 DefMemPerCPU=500
PartitionName=mixed Nodes=c1-n[2-3] DefMemPerCPU=1000
PartitionName=capped Nodes=c1-n4 DefMemPerCPU=1000 MaxMemPerCPU=2000 DefCpuPerGPU=3
PartitionName=bare Nodes=c1-n5 MaxCPUsPerNode=3
PartitionName=wide Nodes=c1-n[2-3] Hidden=YES MinNodes=2`,
        conf: 'SelectTypeParameters=CR_Core_Memory',
      }),
      await slurmLab(1, { nodes: [threads] }),
      await slurmLab(1, {
        nodes: [{ ...threads, sockets: 2 }],
        conf: 'SelectTypeParameters=CR_Socket',
      }),
    ];
  }, 120_000);
  afterAll(() => Promise.all(labs.map((lab) => lab.close())), 60_000);

  /** A CPU-second costs 1. */
  async function at({ clusters: [cluster] }, keys = {}) {
    const me = user();
    const site = { name: 'lab', kind: 'slurm', env: cluster.env, workdir: 'work', price: 3600 };
    me.write('grid.json', JSON.stringify({ sites: [{ ...site, reportEvery: 0.3, ...keys }] }));
    await me.serve('--grid', 'grid.json');
    await eventually(() => me.json('sites')).toMatchObject([{ state: 'up' }]);
    let scripts = 0;
    const script = (options, body) => {
      me.write(`${++scripts}.sh`, `#!/bin/sh\n#SBATCH -t 1 -o /dev/null ${options}\n${body}\n`);
      return `${scripts}.sh`;
    };
    const submit = async (...words) => (await me.ok('submit', '--parsable', ...words)).trim();

    /** Each case is a script's options or a command's flags, the CPUs that it is given, and those quoted if they are more. */
    async function expectCpus(cases) {
      const started = [];
      for (const [options] of cases) {
        const body = `${CPUS_GIVEN} >given${started.length}; sleep 0.2`;
        const words = Array.isArray(options)
          ? ['--time', '1m', ...options, '--', 'sh', '-c', body]
          : [script(options, body)];
        const { cost } = JSON.parse(await me.ok('quote', '--json', ...words));
        started.push({ quoted: cost / 60, words });
      }
      // A quote learns from the jobs that have run, so none is submitted before the last.
      for (const each of started) each.id = await submit(...each.words);
      for (const [index, { quoted, id }] of started.entries()) {
        const [options, given, dearest = given] = cases[index];
        await me.ok('wait', id);
        const { cost, startedAt, finishedAt } = await me.json('show', id);
        const seconds = (Date.parse(finishedAt) - Date.parse(startedAt)) / 1e3;
        expect(
          {
            quoted,
            given: Number(readFileSync(me.path(`given${index}`), 'utf8')),
            charged: Math.round(cost / seconds),
          },
          String(options),
        ).toEqual({ quoted: dearest, given, charged: given });
      }
    }

    /** So many run at once, and the broker promises no more by a deadline that leaves time for one round. */
    async function expectAtOnce(options, atOnce) {
      const array = (tasks) => script(`${options} -a 1-${tasks}`, until('go'));
      const chanceOf = async (tasks) => {
        const { stdout } = await me.run('quote', '--json', '--deadline', '100s', array(tasks));
        return JSON.parse(stdout).chance ?? 0;
      };
      expect(await chanceOf(atOnce)).toBeGreaterThan(0.9);
      expect(await chanceOf(atOnce + 1)).toBeLessThan(0.5);

      await cluster.run('sbatch', '-D', me.directory, me.path(array(atOnce + 1)));
      const listed = () => cluster.run('squeue', '-hr', '-S', 't', '-o', '%t %r');
      await eventually(async () => (await listed()).split('\n').sort()).toEqual([
        'PD Resources',
        ...Array(atOnce).fill('R None'),
      ]);
      await cluster.run('scancel', '--me');
      await eventually(listed).toBe('');
    }
    return { ...me, script, expectCpus, expectAtOnce };
  }

  test('whole cores are planned and charged', async () => {
    const me = await at(labs[0], { pools: [{ name: 'threads', cpus: 8 }] });
    await me.expectAtOnce('-p threads', 4);
    await me.expectCpus([
      [['--cpus', '3'], 4],
      ['', 2],
      ['-c 4 --hint=nomultithread', 8],
      ['-c 3 --ntasks-per-core=1', 4],
      ['-n 3 --ntasks-per-core=1', 6],
    ]);
  });

  test('under CR_CPU a job holds whole cores, and pays for its CPUs', async () => {
    const me = await at(labs[1]);
    await me.expectAtOnce('', 4);
    await me.expectCpus([['-c 3 --threads-per-core=1', 3]]);
  });

  test('under CR_Socket it holds and pays for sockets', async () => {
    const me = await at(labs[2]);
    await me.expectCpus([
      ['-c 3', 4],
      ['-n 3', 8],
    ]);
  });

  test('the default memory, or else all, is planned', async () => {
    const me = await at(labs[0]);
    await me.expectAtOnce('-p mixed', 6);
    await me.expectAtOnce('-p bare', 1);
    const tooLarge = me.script('-p mixed -c 8', 'true');
    expectRefusal(await me.run('submit', tooLarge), 'Slurm would give the job 8 CPUs and 7.8');
    await expect(labs[0].clusters[0].run('sbatch', me.path(tooLarge))).rejects.toThrow(
      /not available/,
    );
  });

  test('CPUs that come with memory, GPUs or nodes are charged', async () => {
    const me = await at(labs[0]);
    await me.expectCpus([
      ['-p capped --mem=8000', 4],
      ['-p capped --mem-per-cpu=5000', 3],
      ['-p capped --gres=gpu:1', 3],
      ['-p mixed --exclusive --mem=100 -w c1-n3', 2, 8],
      ['-p mixed --exclusive --mem=100 -c 3', 8],
      ['-p threads --exclusive --hint=nomultithread', 8],
    ]);
  });

  test('doctor says how jobs are rounded up', async () => {
    const pools = ['threads', 'bare', 'wide'].map((name) => ({ name, cpus: 2 }));
    const me = await at(labs[0], { pools });
    const said = await me.ok('doctor', '--grid', 'grid.json');
    for (const note of [
      'threads: each job is given whole cores of 2 threads',
      'threads: a job that names no memory is given 500M for each CPU',
      "bare, wide: a script that names no memory is given all of a node's",
      'bare: all jobs together may use 3 CPUs of a node',
      'wide: a job must have at least 2 nodes',
      'it has no default partition',
    ])
      expect(said).toContain(note);
  });
});

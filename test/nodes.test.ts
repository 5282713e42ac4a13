/** What the built broker says of nodes and GPUs is what then happens. */
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';
import { slurmLab } from './support/slurm.ts';
import { sshd } from './support/sshd.ts';

const eventually = (read) => expect.poll(read, { timeout: 60_000 });

async function serving(site) {
  const me = user();
  me.write('grid.json', JSON.stringify({ sites: [{ name: 'lab', ...site }] }));
  await me.serve('--grid', 'grid.json');
  await eventually(() => me.json('sites')).toMatchObject([{ state: 'up' }]);
  return me;
}

async function expectTypedDevices(site) {
  const pools = [
    { name: 'old', cpus: 1, gpus: 1, gpuType: 'v100' },
    { name: 'new', cpus: 1, gpus: 'a100:2' },
  ];
  const { submit, ok, run } = await serving({ ...site, pools });
  for (const [gpus, devices] of [
    ['A100:2', '1,2'],
    ['v100', '0'],
  ]) {
    const id = await submit('echo $CUDA_VISIBLE_DEVICES', '--gpus', gpus);
    await ok('wait', id);
    expect(await ok('logs', id)).toBe(`${devices}\n`);
  }
  expect(await ok('show', '1')).toMatch(/GPUs +A100:2/);
  expect(await ok('sites')).toContain('0/2 a100');
  expectRefusal(
    await run('submit', '--gpus', 'h100', 'true'),
    "h100 GPUs, and the pool's are v100",
  );
}

test('a job on this machine gets the GPUs of its type', () => expectTypedDevices({}));

describeWith(['sshd'], 'a job over SSH', () => {
  test('gets the GPUs of its type', async () => {
    const server = await sshd();
    onTestFinished(() => server.close());
    await expectTypedDevices({ kind: 'ssh', ...server.reach });
  });
});

describeWith(['slurm'], 'a cluster of two 4-CPU nodes', () => {
  let labs;
  beforeAll(async () => {
    const nodes = [
      { cpus: 4, gpus: { a100: 2 } },
      { cpus: 4, gpus: { v100: 2 } },
    ];
    const partition = 'PartitionName=main Nodes=ALL Default=YES MaxTime=60 State=UP';
    const conf = 'SchedulerParameters=batch_sched_delay=0,sched_min_interval=0';
    labs = [];
    for (const sharing of ['NO', 'EXCLUSIVE'])
      labs.push(
        await slurmLab(1, { nodes, conf, partitions: `${partition} OverSubscribe=${sharing}` }),
      );
  }, 120_000);
  afterAll(() => Promise.all(labs.map((lab) => lab.close())), 60_000);

  /** A CPU-second costs 1. */
  async function at({ clusters: [cluster] }) {
    const me = await serving({ kind: 'slurm', env: cluster.env, workdir: 'work', price: 3600 });
    const hold = (...flags) =>
      me.submit('until [ -e go ]; do sleep 0.2; done', '--time', '10m', ...flags);
    const states = async () => (await cluster.run('squeue', '-ho', '%T')).split('\n');
    const startsInS = async (...flags) => {
      const { expectedStartAt } = await me.json('quote', '--time', '1m', ...flags);
      return (Date.parse(expectedStartAt) - Date.now()) / 1000;
    };
    const finish = async () => {
      me.write('go');
      await me.ok('wait', '--all');
      await eventually(states).toEqual(['']);
    };
    return { ...me, cluster, hold, states, startsInS, finish };
  }

  test('runs jobs of 3, 3, 1 and 1 CPUs together, and not of 3, 3 and 2', async () => {
    const { hold, states, startsInS, run, cluster, finish } = await at(labs[0]);
    for (const cpus of ['3', '3']) await hold('--cpus', cpus);
    await eventually(states).toEqual(['RUNNING', 'RUNNING']);
    expect(await startsInS('--cpus', '2')).toBeGreaterThan(8 * 60);
    expect((await run('quote', '--cpus', '2', '--time', '1m', '--deadline', '5m')).status).toBe(3);
    await expect(cluster.run('srun', '--immediate=2', '-n1', '-c2', '-t1', 'true')).rejects.toThrow(
      /busy/,
    );

    expect(await startsInS('--cpus', '1')).toBeLessThan(30);
    for (const cpus of ['1', '1']) await hold('--cpus', cpus);
    await eventually(states).toEqual(Array(4).fill('RUNNING'));
    await finish();
  }, 120_000);

  test('runs two a100 jobs at once, on the node that has them', async () => {
    const { hold, states, startsInS, cluster, finish } = await at(labs[0]);
    for (const gpus of ['a100', 'A100']) await hold('--gpus', gpus);
    await eventually(() => cluster.run('squeue', '-ho', '%N')).toBe('c1-n1\nc1-n1');
    expect(await startsInS('--gpus', 'a100')).toBeGreaterThan(8 * 60);
    expect(await startsInS('--gpus', 'v100')).toBeLessThan(30);
    await hold('--gpus', 'v100');
    await eventually(states).toEqual(Array(3).fill('RUNNING'));
    await finish();
  }, 120_000);

  test('that gives whole nodes keeps its promise for eight small tasks, at the price quoted', async () => {
    const { json, run, ok, submit } = await at(labs[1]);
    const array = ['--array', '1-8', '--time', '10s'];
    // Were they to share a node, they would all be done in 10 seconds.
    expect((await run('quote', ...array, '--deadline', '35s')).status).toBe(3);
    const quote = await json('quote', ...array, '--deadline', '4m');
    expect(quote).toMatchObject({ promise: 'likely', cost: 8 * 4 * 10 });

    const id = await submit('sleep 9', ...array, '--deadline', '4m');
    await eventually(() => json('sites')).toMatchObject([
      { pools: [{ wholeNodes: true, runningJobs: 2, usedCpus: 8 }] },
    ]);
    await ok('wait', id);
    const { cost, finishedAt, deadline } = await json('show', id);
    expect(Date.parse(finishedAt)).toBeLessThan(Date.parse(deadline));
    expect(cost / quote.cost).toBeGreaterThan(0.8);
    expect(cost / quote.cost).toBeLessThan(1.2);
  }, 300_000);
});

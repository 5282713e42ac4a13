/** What the built broker quotes under a real Slurm's quotas and reservations, beside what then happens. */
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { user } from './support/cli.ts';
import { describeWith } from './support/needs.ts';
import { slurmLab } from './support/slurm.ts';

const [SECOND, MINUTE] = [1000, 60_000];
const REFUSED = 3;
const minutesTo = (time) => Math.round((Date.parse(time) - Date.now()) / MINUTE);

describeWith(['slurm', 'accounting'], 'a cluster of two pools', () => {
  let lab, cluster, login;
  const manage = (line) => cluster.run('sacctmgr', '-i', ...line.split(' '));
  async function limit(what, setting) {
    await manage(`modify ${what} set ${setting}`);
    onTestFinished(() => manage(`modify ${what} set ${setting.replace(/\d+$/, '-1')}`));
  }
  function atCluster() {
    const me = user();
    const site = { name: 'c', kind: 'slurm', reportEvery: 0.5, env: cluster.env, account: 'ours' };
    me.write('grid.json', JSON.stringify({ sites: [site] }));
    return {
      ...me,
      serve: () => me.serve('--grid', 'grid.json'),
      doctor: () => me.ok('doctor', '--grid', 'grid.json'),
      quote: async (...flags) => JSON.parse((await me.run('quote', '--json', ...flags)).stdout),
    };
  }

  beforeAll(async () => {
    lab = await slurmLab(1, {
      accounting: true,
      nodes: [{ cpus: 8 }, { cpus: 8 }],
      partitions: `PartitionName=one Nodes=c1-n1 Default=YES\nPartitionName=two Nodes=c1-n2`,
      conf: 'AccountingStorageEnforce=associations,limits,qos',
    });
    [cluster] = lab.clusters;
    login = (await cluster.run('id', '-un')).trim();
    await manage('add account ours');
    await manage(`add user ${login} account=ours`);
  }, 120_000);
  afterEach(() => cluster.run('scancel', `--user=${login}`));
  afterAll(() => lab?.close());

  test.for([
    ['account ours', 'GrpTRES=cpu=2'],
    ['account ours', 'GrpSubmitJobs=2'],
  ])('with %s at %s, an array ends when it was quoted to', async ([what, setting]) => {
    await limit(what, setting);
    const me = atCluster();
    await me.serve();
    const array = ['--array', '1-6', '--time', '5s'];
    const tight = await me.run(
      'submit',
      '--array',
      '1-6',
      '--time',
      '1m',
      '--deadline',
      '150s',
      '--',
      'true',
    );
    expect(tight.status, tight.stdout).toBe(REFUSED);
    expect(tight.stderr).toContain(`at a time (${setting.split('=')[0]})`);

    const quoted = await me.quote(...array, '--deadline', '3m');
    expect(quoted.promise).toBe('likely');
    const id = await me.submit('sleep 4', ...array, '--deadline', '3m');
    await me.ok('wait', id);
    const { finishedAt } = await me.json('show', id);
    // With no quota, it would be ten seconds sooner.
    expect(Math.abs(Date.parse(finishedAt) - Date.parse(quoted.expectedFinishAt))).toBeLessThan(
      8 * SECOND,
    );
  });

  test.for([
    ['qos normal', 'MaxTRESPU=cpu=4'],
    ['qos normal', 'MaxJobsPU=4'],
  ])('with %s at %s, sixteen tasks are quoted four turns', async ([what, setting]) => {
    await limit(what, setting);
    const me = atCluster();
    await me.serve();
    const quoted = await me.quote('--array', '1-16', '--time', '1h', '--deadline', '3h');
    expect([quoted.promise, minutesTo(quoted.expectedFinishAt)]).toEqual([null, 240]);
  });

  test('a job that would reach into maintenance is expected after it, and a shorter one runs', async () => {
    const me = atCluster();
    await me.serve();
    const fields =
      'ReservationName=works Users=root StartTime=now+30minutes Duration=120 Nodes=ALL Flags=MAINT';
    await cluster.run('scontrol', 'create', 'reservation', ...fields.split(' '));
    onTestFinished(() => cluster.run('scontrol', 'delete', 'ReservationName=works'));
    await expect
      .poll(async () => (await me.quote('--time', '45m', '--deadline', '1h')).refusal)
      .toContain('the reservation works');
    // Only the minutes that are added for Slurm reach into it.
    const padded = await me.quote('--time', '29m', '--deadline', '1h');
    expect([padded.promise, minutesTo(padded.expectedStartAt)]).toEqual([null, 150]);
    const held = await me.submit('true', '--time', '29m');
    await expect.poll(() => me.ok('show', held)).toMatch(/ReqNodeNotAvail|maintenance/);
    expect(minutesTo((await me.json('show', held)).expectedStartAt)).toBe(150);

    const short = await me.submit('true', '--time', '27m', '--deadline', '1h');
    await me.ok('wait', short);
    expect(await me.doctor()).toMatch(/the reservation works takes all the nodes in \d+m/);
  });

  test('doctor says that a full quota is only for now', async () => {
    await limit('account ours', 'GrpSubmitJobs=1');
    await limit('qos normal', 'MaxTRESPU=cpu=2');
    await cluster.run('sbatch', '--hold', '--account=ours', '--wrap=true');
    const said = await atCluster().doctor();
    expect(said).toContain('no job was tried: the cluster takes no more jobs');
    expect(said).toContain('all your jobs together may have at most 2 CPUs (MaxTRESPU)');
  });
});

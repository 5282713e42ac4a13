/** The built broker, under an ordinary account, at real Slurm clusters that are configured as centres do it. */
import { chownSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test } from 'vitest';
import { expectRefusal, user } from './support/cli.ts';
import { describeWith, findProgram } from './support/needs.ts';
import { until } from './support/processes.ts';
import { slurmLab } from './support/slurm.ts';

/** Only root can act as another user, and root itself is exempt from many rules. */
const asRoot = test.runIf(process.getuid() === 0);
const NOBODY = 65534;
const WHERE = 'echo $SLURM_JOB_PARTITION $SLURM_JOB_ACCOUNT $SLURM_JOB_QOS';

/** `scripts` stand in for commands, and have the real one in `$real`. */
function ordinaryUser(cluster, keys = {}, { scripts = {}, others = [] } = {}) {
  const ids = [`--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups'];
  const me = user({ through: ['setpriv', ...ids] });
  chownSync(me.directory, NOBODY, NOBODY);
  mkdirSync(me.path('bin'));
  for (const [name, script] of Object.entries(scripts))
    writeFileSync(me.path('bin', name), `#!/bin/sh\nreal=${findProgram(name)}\n${script}`, {
      mode: 0o755,
    });
  const env = { ...cluster.env, PATH: `${me.path('bin')}:${process.env.PATH}` };
  const site = { name: 'campus', kind: 'slurm', reportEvery: 0.3, workdir: 'work', env, ...keys };
  me.write('grid.json', JSON.stringify({ sites: [site, ...others] }));
  const ended = async (id) => {
    await me.run('wait', id);
    return me.json('show', id);
  };
  const output = async (id) => {
    const { state, reason } = await ended(id);
    expect(state, reason).toBe('completed');
    return (await me.ok('logs', id)).trim();
  };
  const script = (...lines) => {
    me.write('job.sh', ['#!/bin/sh', ...lines.map((line) => `#SBATCH ${line}`), WHERE].join('\n'));
    return me.run('submit', '--parsable', 'job.sh');
  };
  return {
    ...me,
    ended,
    output,
    script,
    serve: () => me.serve('--grid', 'grid.json'),
    doctor: () => me.run('doctor', '--grid', 'grid.json'),
    site: async () => (await me.json('sites'))[0],
    /** What a job with these flags prints of where it ran. */
    where: async (...flags) => output(await me.submit(WHERE, ...flags)),
    async whereScript(...lines) {
      const { stdout, stderr, status } = await script(...lines);
      expect(status, stderr).toBe(0);
      return output(stdout.trim());
    },
    refuses: async (flags, words) =>
      expectRefusal(await me.run('submit', ...flags, '--', 'true'), words),
  };
}

describeWith(['slurm', 'accounting'], 'a cluster that enforces limits', () => {
  let lab, cluster;
  const manage = (line) => cluster.run('sacctmgr', '-i', ...line.split(' '));
  /** For the length of one test. */
  async function modify(what, setting, undo = `${setting.split('=')[0]}=-1`) {
    await manage(`modify ${what} set ${setting}`);
    onTestFinished(() => manage(`modify ${what} set ${undo}`));
  }
  async function update(partition, setting, undo) {
    await cluster.run('scontrol', 'update', `PartitionName=${partition}`, setting);
    onTestFinished(() => cluster.run('scontrol', 'update', `PartitionName=${partition}`, undo));
  }

  beforeAll(async () => {
    lab = await slurmLab(1, {
      accounting: true,
      nodes: [
        { cpus: 4 },
        { cpus: 4 },
        { cpus: 8, features: ['big'], gpus: { a100: 1, v100: 1 } },
        { cpus: 2 },
      ],
      partitions: `PartitionName=main Nodes=c1-n[1-2] Default=YES MaxTime=1-00:00:00
PartitionName=short Nodes=c1-n[1-2] MaxTime=10
PartitionName=gpu Nodes=c1-n3 MaxTime=1-00:00:00
PartitionName=secret Nodes=c1-n4 Hidden=YES MaxTime=30`,
      conf: 'AccountingStorageTRES=gres/gpu\nAccountingStorageEnforce=associations,limits,qos\nMaxArraySize=10',
    });
    [cluster] = lab.clusters;
    for (const line of [
      'add qos needsgpu MinTRES=gres/gpu=1',
      'add qos hour MaxWall=01:00:00',
      'add qos week MaxWall=7-00:00:00 Flags=PartitionTimeLimit',
      'add account science,theirs,split',
      'add account physics parent=science',
      'add user nobody account=physics qos=normal,hour,week defaultqos=normal',
      'add user nobody account=split partition=main,short',
    ])
      await manage(line);
  });
  afterEach(() => cluster.run('scancel', '--user=nobody'));
  afterAll(() => lab?.close());

  asRoot(
    'runs a job with no limit, and says to try again, after its rules have changed',
    async () => {
      const me = ordinaryUser(cluster, { qos: 'hour', pools: [{ name: 'main', cpus: 8 }] });
      await me.serve();
      await modify('qos hour', 'MaxWall=30', 'MaxWall=60');
      expect(await me.where()).toBe('main physics hour');
      expectRefusal(await me.script('--qos=fresh'), 'try again in a few minutes');
    },
  );

  asRoot('keeps GPU nodes for the jobs that need them or fit nowhere else', async () => {
    const me = ordinaryUser(cluster);
    await me.serve();
    const ids = [];
    for (let count = 0; count < 3; count++)
      ids.push(await me.submit(`${until('go')}; ${WHERE}`, '--cpus', '4'));
    const gres = 'squeue -h -j $SLURM_JOB_ID -o "%P %b"';
    expect(await me.output(await me.submit(gres, '--gpus', 'v100:1'))).toMatch(/^gpu .*v100:1$/);
    expect(await me.where('--cpus', '6')).toMatch(/^gpu /);
    expect(await me.where('--features', 'big')).toMatch(/^gpu /);
    me.write('go');
    for (const id of ids) expect(await me.output(id)).toMatch(/^main /);
  });

  asRoot(
    "sends a job with no GPU to no partition whose QOS has MinTRES, and doctor's job suits it",
    async () => {
      await update('gpu', 'QoS=needsgpu', 'QoS=');
      const me = ordinaryUser(cluster);
      await me.serve();
      await me.refuses(['--cpus', '6'], 'takes only jobs of at least 1 GPU');
      expect(await me.where('--gpus', '1')).toMatch(/^gpu /);
      const listed = ordinaryUser(cluster, { pools: [{ name: 'gpu', cpus: 8, gpus: 2 }] });
      expect(await listed.doctor()).toMatchObject({ status: 0 });
    },
  );

  asRoot.for([
    ['its QOS', { qos: 'hour' }, () => undefined],
    [
      'its default QOS',
      {},
      () => modify('user nobody account=physics', 'DefaultQOS=hour', 'DefaultQOS=normal'),
    ],
    ['its association', {}, () => modify('user nobody account=physics', 'MaxWall=60')],
    ["its partition's QOS", {}, () => update('main', 'QoS=hour', 'QoS=')],
  ])(
    'runs a job as long as the MaxWall of %s, and refuses a longer one at once',
    async ([, keys, setUp]) => {
      await setUp();
      const me = ordinaryUser(cluster, { ...keys, pools: [{ name: 'main', cpus: 8 }] });
      await me.serve();
      await me.refuses(['--time', '61m'], 'the pool allows 1h');
      const { attempts, state } = await me.ended(await me.submit('true', '--time', '1h'));
      expect([state, attempts.length]).toEqual(['completed', 1]);
    },
  );

  asRoot('needs no sacctmgr, and copes with a MaxWall that came after it asked', async () => {
    await modify('user nobody account=physics', 'DefaultQOS=hour', 'DefaultQOS=normal');
    const me = ordinaryUser(cluster, {}, { scripts: { sacctmgr: 'echo denied; exit 1' } });
    await me.serve();
    expect(await me.where('--time', '1h')).toBe('main physics hour');
    await modify('qos hour', 'MaxWall=20', 'MaxWall=60');
    expect(await me.where('--time', '20m')).toBe('main physics hour');
    const { state, reason } = await me.ended(await me.submit('true', '--time', '21m'));
    expect([state, reason]).toEqual(['failed', expect.stringContaining('QOSMaxWallDuration')]);
  });

  asRoot.for([
    ['account physics', 'GrpSubmitJobs=2', 'AssocGrpSubmitJobsLimit'],
    ['qos normal', 'GrpSubmitJobs=2', 'QOSGrpSubmitJobsLimit'],
    ['user nobody', 'MaxSubmitJobs=2', 'AssocMaxSubmitJobLimit'],
  ])(
    'holds the third job while %s has %s, with no retry and no fault',
    async ([what, setting, limit]) => {
      const me = ordinaryUser(cluster);
      await me.serve();
      // The broker has read the limits by now, so it is Slurm that refuses the job.
      await modify(what, setting);
      const ids = [];
      for (let count = 0; count < 3; count++) ids.push(await me.submit(until('go')));
      await expect.poll(() => me.ok('show', ids[2])).toContain(`no more jobs for now: ${limit}`);
      expect((await me.site()).state).toBe('up');
      me.write('go');
      for (const id of ids)
        expect(await me.ended(id)).toMatchObject({ state: 'completed', attempts: [{}] });
    },
  );

  asRoot('takes no jobs for now, so a job moves to a pool that is free', async () => {
    const sbatch =
      'echo "sbatch: error: Batch job submission failed: System submissions disabled"; exit 1';
    const others = [{ name: 'here', pools: [{ name: 'one', cpus: 1 }] }];
    const me = ordinaryUser(cluster, {}, { scripts: { sbatch }, others });
    await me.serve();
    await me.ok('drain', 'here');
    const id = await me.submit('echo ${SLURM_JOB_ID:-here}');
    await expect.poll(() => me.ok('show', id)).toContain('for now: System submissions disabled');
    await me.ok('resume', 'here');
    expect(await me.output(id)).toBe('here');
    expect((await me.site()).state).toBe('up');
  });

  asRoot('gives whole nodes, so each job holds one', async () => {
    await update('main', 'OverSubscribe=EXCLUSIVE', 'OverSubscribe=NO');
    const me = ordinaryUser(cluster);
    await me.serve();
    const id = await me.submit(until('go'), '--time', '1h');
    await expect
      .poll(async () => (await me.site()).pools.find(({ name }) => name === 'main'))
      .toMatchObject({ wholeNodes: true, nodes: 2, usedCpus: 4 });
    me.write('go');
    await me.output(id);
  });

  asRoot('has an association for each partition', async () => {
    const me = ordinaryUser(cluster, { account: 'split' });
    await me.serve();
    expect(await me.where('--time', '1m')).toBe('main split normal');
    await me.refuses(['--gpus', '1'], 'not among those of the account split');
  });

  asRoot("admits by an account's parent, and by the default account and QOS", async () => {
    // Earlier releases compare only the job's own account.
    const coversChildren = parseInt((await cluster.run('sinfo', '-V')).split(' ')[1]) >= 23;
    await update(
      'main',
      `AllowAccounts=${coversChildren ? 'science' : 'physics'}`,
      'AllowAccounts=ALL',
    );
    await update('short', 'AllowQos=hour', 'AllowQos=ALL');
    await update('gpu', 'DenyAccounts=physics', 'DenyAccounts=');
    const me = ordinaryUser(cluster);
    await me.serve();
    const partitions = 'scontrol show job $SLURM_JOB_ID | grep -o "Partition=[a-z,]*"';
    expect(await me.output(await me.submit(partitions, '--time', '1m'))).toBe('Partition=main');
    await me.refuses(['--gpus', '1'], 'fits no pool');
  });

  asRoot('uses a hidden partition only if it is listed', async () => {
    const me = ordinaryUser(cluster, { pools: [{ name: 'secret', cpus: 2 }] });
    await me.serve();
    expect(await me.where()).toMatch(/^secret /);
    await me.refuses(['--time', '31m'], 'the pool allows 30m');
  });

  asRoot('refuses at once a job that would wait for ever', async () => {
    await modify('qos normal', 'MaxTRESPerUser=cpu=3', 'MaxTRESPerUser=cpu=-1');
    await update('main', 'MaxNodes=1', 'MaxNodes=UNLIMITED');
    const me = ordinaryUser(cluster);
    await me.serve();
    await me.refuses(['--cpus', '4'], 'at most 3 CPUs (MaxTRESPU)');
    expect(await me.where('--cpus', '3', '--nodes', '2', '--time', '1h')).toMatch(/^main /);
  });

  asRoot("fails a job that a filter refuses everywhere, in the filter's words", async () => {
    const sbatch = `printf 'sbatch: error: %s\\n' 'connect to the help desk' 'Batch job submission failed: Unspecified error'; exit 1`;
    const me = ordinaryUser(cluster, {}, { scripts: { sbatch } });
    await me.serve();
    const { state, reason, attempts } = await me.ended(await me.submit('true'));
    expect([state, attempts.length]).toEqual(['failed', 2]);
    expect(reason).toContain('connect to the help desk');
    expect((await me.site()).state).toBe('up');
  });

  asRoot(
    'lets a script choose its partition, account and QOS, and refuses what the user lacks',
    async () => {
      const me = ordinaryUser(cluster, { flags: ['--mem-per-cpu=10'] });
      await me.serve();
      expect(await me.whereScript('-p short', '--mem=20')).toBe('short physics normal');
      expect(await me.whereScript('-p secret')).toBe('secret physics normal');
      expect(await me.whereScript('-p gpu')).toBe('gpu physics normal');
      expect(await me.whereScript('-A split', '-p short,main', '-t 5')).toBe('short split normal');
      expect(await me.whereScript('-q week', '-t 3-0')).toBe('main physics week');
      for (const [lines, words] of [
        [['-p short', '-t 11'], 'the pool allows 10m'],
        [['-p nowhere'], 'use one of gpu, main, short, secret; --site overrides it'],
        [['-A theirs'], 'no account "theirs", only physics, split'],
        [['-q needsgpu'], 'no QOS "needsgpu"'],
        [['-M other'], 'the cluster other'],
      ])
        expect(await me.script(...lines)).toMatchObject({
          status: 2,
          stderr: expect.stringContaining(words),
        });
      const { state, reason } = await me.ended(
        (await me.script('--reservation=none')).stdout.trim(),
      );
      expect([state, reason]).toEqual([
        'failed',
        expect.stringContaining('reservation is invalid'),
      ]);
      expect((await me.site()).state).toBe('up');
    },
  );

  asRoot("runs a script in its reservation, though that takes all the pool's nodes", async () => {
    const fields = [
      'ReservationName=ours',
      'Users=nobody',
      'StartTime=now',
      'Duration=60',
      'Nodes=c1-n4',
    ];
    await cluster.run('scontrol', 'create', 'reservation', ...fields);
    const me = ordinaryUser(cluster);
    await me.serve();
    expect(await me.whereScript('-p secret', '--reservation=ours')).toMatch(/^secret /);
  });

  asRoot('is described by doctor', async () => {
    await modify('account science', 'GrpSubmitJobs=2');
    await modify('account science', 'GrpTRESMins=cpu=0', 'GrpTRESMins=cpu=-1');
    const usedUp = await ordinaryUser(cluster).run(
      'doctor',
      '--grid',
      'grid.json',
      '--timeout',
      '3s',
    );
    expect(usedUp.stdout).toContain('the allocation is used up');
    await manage('modify account science set GrpTRESMins=cpu=-1');
    await update('gpu', 'OverSubscribe=EXCLUSIVE', 'OverSubscribe=NO');
    const { status, stdout } = await ordinaryUser(cluster, { qos: 'hour' }).doctor();
    expect(status, stdout).toBe(0);
    for (const words of [
      'MaxArraySize is 10',
      'gpu, main: a job may run for 1h at most (MaxWall)',
      'Slurm takes 2 jobs at a time (GrpSubmitJobs)',
      'gpu: each job is given whole nodes',
      'gpu: it is kept for jobs that need GPUs',
      'the partition secret is hidden',
    ])
      expect(stdout).toContain(words);
    for (const [keys, status, words] of [
      [
        { pools: [{ name: 'mine', cpus: 9 }] },
        0,
        /stands for the partition main[^]*its partition has 8/,
      ],
      [{ account: 'theirs' }, 1, /no account "theirs"/],
      [{ qos: 'needsgpu' }, 1, /no QOS "needsgpu"/],
      [{ flags: ['--licenses=none'] }, 1, /refuses a tiny job: .*Invalid license/],
    ])
      expect(await ordinaryUser(cluster, keys).doctor()).toMatchObject({
        status,
        stdout: expect.stringMatching(words),
      });
  });
});

describeWith(['slurm'], 'a cluster with PrivateData', () => {
  async function clusterWith(conf, more = {}) {
    const lab = await slurmLab(1, { conf, nodes: [{ cpus: 4 }, { cpus: 4 }], ...more });
    onTestFinished(lab.close);
    return lab.clusters[0];
  }

  asRoot('=nodes, and select/linear, is used with listed pools and without', async () => {
    const cluster = await clusterWith(
      'PrivateData=nodes\nSelectType=select/linear\nSelectTypeParameters=CR_Memory',
    );
    for (const [keys, partition] of [
      [{}, 'main'],
      [{ pools: [{ name: 'short', cpus: 8 }] }, 'short'],
    ]) {
      const me = ordinaryUser(cluster, keys);
      await me.serve();
      expect((await me.site()).pools).toMatchObject([{ cpus: 8, nodes: 2, wholeNodes: true }]);
      expect(await me.where()).toBe(partition);
      expect(await me.doctor()).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('hides the nodes'),
      });
    }
    const log = readFileSync(
      cluster.env.SLURM_CONF.replace('slurm.conf', 'log/slurmctld.log'),
      'utf8',
    );
    expect(log.match(/Security violation/g)).toHaveLength(4);
  });

  asRoot('=partitions is used through listed pools', async () => {
    const cluster = await clusterWith('PrivateData=nodes,partitions');
    expect(await ordinaryUser(cluster).doctor()).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('list them under "pools"'),
    });
    for (const [name, partition] of [
      ['short', 'short'],
      ['mine', 'main'],
    ]) {
      const me = ordinaryUser(cluster, { pools: [{ name, cpus: 4 }] });
      await me.serve();
      expect(await me.where('--time', '10m')).toBe(partition);
      expect(await me.doctor()).toMatchObject({ status: 0 });
    }
  });
});

/** What becomes of jobs on a real cluster at the default pace, where most news comes from their records. */
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { describeWith } from '../../../test/support/needs.ts';
import { firstLine, isAlive, lines, until } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { cachedView } from '../../../test/support/site-disks.ts';
import { openSite, sleepFor } from '../../../test/support/site-harness.ts';
import { countingWrappers } from '../../../test/support/slurm-calls.js';
import { nodesSee, slurmLab, standingIn } from '../../../test/support/slurm.ts';
import { BATCH_PACE } from '../../model/reports.ts';
import { SlurmSite } from './slurm-site.ts';

function openAt(cluster, { directory, env, pool, pace = BATCH_PACE.reportEveryMs, ...reach } = {}) {
  const create = (options, listener, directory) => {
    const pools = pool ? [{ name: pool, cpus: 4 }] : [];
    const spec = {
      name: 's',
      pools,
      reach: { directory, ...reach, env: { ...cluster.env, ...env } },
    };
    return new SlurmSite(spec, { ...options, reportEveryMs: pace }, listener);
  };
  return openSite(create, directory);
}

const BEGIN = 'echo $SLURM_JOB_ID > began';

describeWith(['slurm'], 'a cluster of two nodes', () => {
  let lab, cluster;
  beforeAll(async () => {
    lab = await slurmLab(1, {
      nodes: [{ cpus: 2 }, { cpus: 2 }],
      partitions: `PartitionName=main Nodes=ALL Default=YES
PartitionName=graceful Nodes=ALL GraceTime=60
PartitionName=owner Nodes=ALL PriorityTier=10 PreemptMode=OFF`,
      conf: 'PreemptType=preempt/partition_prio\nPreemptMode=CANCEL',
    });
    [cluster] = lab.clusters;
  });
  afterAll(() => lab?.close());

  const open = (reach) => openAt(cluster, { pool: 'main', ...reach });
  const field = (id, format) => cluster.run('squeue', '-h', '-tall', '-j', id, '-o', format);
  const preempt = () => cluster.run('sbatch', '-powner', '-n4', '-o/dev/null', '--wrap=true');
  const BOTH_NODES = { needs: { cpus: 4, nodes: 2 } };

  test('jobs that end by themselves, at their limits or on request cost no query', async () => {
    const { PATH, queries, timesOf } = countingWrappers(scratch());
    const { site, start, ended, heard, path } = open({ env: { PATH }, pace: 3_600_000 });
    await expect.poll(() => heard.reports).toHaveLength(1);
    const atStart = queries();
    start('good', 'true');
    start('bad', 'exit 3');
    start('slow', until('never'), { limitMs: 500 });
    start('stopped', `${BEGIN}; ${until('never')}`);
    start('waits', 'touch ran', BOTH_NODES);
    await firstLine(path('began'));
    site.withdraw('waits');
    expect(await ended('waits')).toEqual({ how: 'unstarted' });
    site.stop('stopped');
    const ends = await Promise.all(['good', 'bad', 'slow', 'stopped'].map(ended));
    expect(ends.map(({ how }) => how)).toEqual(['exited', 'exited', 'limit', 'stopped']);
    expect(await field(heard.batchJobs.get('waits').id, '%T')).toBe('CANCELLED');
    expect([queries(), timesOf('scancel').length]).toEqual([atStart, 2]);
  });

  test.for([
    ['a command', 'main', `${BEGIN}; sleep 60`],
    ['a step', 'main', `srun sh -c '${BEGIN}; sleep 60' 2>/dev/null`],
    ['a step, with a grace time', 'graceful', `srun sh -c '${BEGIN}; sleep 60' 2>/dev/null`],
    ['a step in another script, with a grace time', 'graceful', 'sh other'],
    ['a step that leaves no trace, late in its run', 'graceful', 'sleep 10; sh other 2>&1'],
  ])('a script that exits 0 after preemption has ended %s is lost', async ([, pool, first]) => {
    const { start, ended, path } = open({ pool });
    writeFileSync(path('other'), `srun sh -c '${BEGIN}; sleep 60'`);
    start('t', `trap : TERM; ${first}; exit 0`, { pool });
    await firstLine(path('began'));
    await preempt();
    expect(await ended('t')).toMatchObject({ how: 'lost', detail: 'Slurm ended it as PREEMPTED' });
  });

  test('a script that exits 0 between CONT and a late TERM is lost', async () => {
    const { start, ended } = open();
    start('t', `kill -s CONT $PPID; setsid sh -c "sleep 0.5; kill $PPID" & sleep 0.1`);
    expect(await ended('t')).toMatchObject({ how: 'lost', exitCode: 0 });
  });

  test('a job that exits 0 after the kernel has killed a process is asked about', async () => {
    const killed = `${scratch()}/killed`;
    const env = standingIn({
      grep: `if [ "$2" = /proc/vmstat ] && [ -e ${killed} ]; then echo oom_kill -1; else exec $real "$@"; fi`,
      squeue: `$real "$@" | sed 's/|COMPLETED|/|OUT_OF_MEMORY|/'`,
    });
    const { start, ended } = open({ env });
    start('t', `touch ${killed}`);
    expect(await ended('t')).toMatchObject({ how: 'failed', detail: 'it ran out of memory' });
  });

  test.for([
    ['every process', []],
    ['only the batch script, as with control groups', ['--batch', '--signal=TERM']],
  ])('a job gets TERM once if Slurm signals %s', async ([, flags]) => {
    const { start, ended, path } = open();
    start('t', `trap 'echo TERM >> seen' TERM; ${BEGIN}; ${until('never')}`);
    await cluster.run('scancel', ...flags, await firstLine(path('began')));
    expect((await ended('t')).how).toBe('lost');
    expect(lines(path('seen'))).toEqual(['TERM']);
  });

  test('suspended time is no part of the limit or of the run time', async () => {
    const { start, ended, path, nextReport } = open({ pace: 400 });
    start('t', `${BEGIN}; ${until('never')}`, { limitMs: 5000 });
    const id = await firstLine(path('began'));
    await cluster.run('scontrol', 'suspend', id);
    await delay(7000);
    expect((await nextReport()).runTimesMs.size).toBe(0);
    await cluster.run('scontrol', 'resume', id);
    expect((await nextReport()).runTimesMs.get('t')).toBeLessThan(5000);
    const { how, startedMs, endedMs, suspendedMs } = await ended('t');
    expect(how).toBe('limit');
    expect(suspendedMs).toBeGreaterThanOrEqual(6000);
    expect(endedMs - startedMs - suspendedMs).toBeGreaterThanOrEqual(4990);
  });

  test.for(['limit', 'stopped', 'exited'])(
    'steps on both nodes end with a job that is %s',
    async (how) => {
      const { site, start, ended, path } = open();
      const task = `echo $SLURMD_NODENAME $$ >> tasks; trap "" TERM; ${until('never')}`;
      const limitMs = how === 'limit' ? 6000 : undefined;
      start('t', `srun -n4 sh -c '${task}' & ${until('go')}`, { ...BOTH_NODES, limitMs });
      await expect.poll(() => lines(path('tasks'))).toHaveLength(4);
      if (how === 'stopped') site.stop('t');
      if (how === 'exited') writeFileSync(path('go'), '');
      expect((await ended('t')).how).toBe(how);
      const tasks = lines(path('tasks')).map((line) => line.split(' '));
      expect(new Set(tasks.map(([node]) => node)).size).toBe(2);
      await expect.poll(() => tasks.filter(([, pid]) => isAlive(pid))).toEqual([]);
    },
  );

  test('a step has the grace that its job asked for, and leaves the usage unknown', async () => {
    const { site, start, ended, path, read, heard } = open();
    writeFileSync(
      path('task'),
      `trap 'sleep 4; echo saved; exit' TERM; ${BEGIN}; ${until('never')}`,
    );
    writeFileSync(path('other'), 'srun sh task');
    start('t', 'sh other', { limitMs: 60_000, askedGraceMs: 600_000 });
    await firstLine(path('began'));
    site.stop('t');
    expect(await ended('t')).toMatchObject({ how: 'stopped', usage: undefined });
    expect(read('t.out')).toBe('saved\n');
    expect(await field(heard.batchJobs.get('t').id, '%l')).toBe('12:00');
  });

  test("squeue shows a job's name, and a job that has only its tag is still found", async () => {
    const first = open({ flags: ['--hold'] });
    first.start('t', 'true', { name: 'fit é|a,b\n%j.gridlark-x' });
    await expect.poll(() => first.heard.pending.get('t')).toMatch(/JobHeld/);
    const { id } = first.heard.batchJobs.get('t');
    const tag = `gridlark-${readdirSync(first.path('.gridlark/jobs'))[0]}`;
    expect(await field(id, '%j')).toBe(`fit_é_a_b__j.gridlark-x.${tag}`);
    first.site.close();

    await cluster.run('scontrol', 'update', `JobId=${id}`, `JobName=${tag}`);
    const { site, recover, ended } = open({ directory: first.directory });
    recover('t');
    await site.caughtUp();
    await cluster.run('scontrol', 'release', id);
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
  });

  test("the account's variables change nothing, and the site's do", async () => {
    const stray =
      'SBATCH_TIMELIMIT=7 SBATCH_CLUSTERS=b SLURM_CLUSTERS=b SBATCH_CONSTRAINT=x SLURM_NTASKS_PER_NODE=9';
    const { PATH } = standingIn({
      sh: `[ -n "$LOGGED_IN" ] || export LOGGED_IN=1 ${stray}; exec $real "$@"`,
    });
    vi.stubEnv('PATH', PATH);
    const { start, ended, read, heard } = open({ env: { SBATCH_WCKEY: 'ours' } });
    start('t', 'echo $LOGGED_IN $SLURM_NTASKS_PER_NODE');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(read('t.out')).toBe('1\n');
    expect(await field(heard.batchJobs.get('t').id, '%l %w')).toBe('UNLIMITED ours');
  });

  test('a job that squeue does not list is never sent again', async () => {
    const sent = `${scratch()}/sent`;
    const env = standingIn({ sbatch: `echo yes >> ${sent}; exec $real --hold "$@"`, squeue: '' });
    const { start, ended, heard, nextReport, path } = open({ env, pace: 400 });
    for (const tag of ['late', 'never']) start(tag, `touch ${tag}`);
    await expect.poll(() => heard.batchJobs.size).toBe(2);
    onTestFinished(() => cluster.run('scancel', heard.batchJobs.get('never').id));
    await nextReport();
    await cluster.run('scontrol', 'release', heard.batchJobs.get('late').id);
    expect(await ended('late')).toMatchObject({ how: 'exited', exitCode: 0 });
    sleepFor(120_000);
    const detail = expect.stringContaining('another cluster');
    expect(await ended('never')).toEqual({ how: 'refused', detail });
    expect([lines(sent).length, existsSync(path('never'))]).toEqual([2, false]);
  });

  test("a workdir that caches a file's absence for a minute loses no job", async (context) => {
    const real = scratch();
    const workdir = cachedView(context, real, 60);
    const { start, ended, path } = open({ workdir, env: nodesSee(real) });
    const tags = [...'abcdef'];
    for (const tag of tags) start(tag, `sleep 1; echo ${tag} >> ran`, { arrayId: '1' });
    const ends = await Promise.all(tags.map(ended));
    expect(ends).toMatchObject(tags.map(() => ({ how: 'exited', exitCode: 0 })));
    expect(lines(path('ran')).sort()).toEqual(tags);
  });
});

describeWith(['slurm', 'accounting'], 'a cluster that enforces limits', () => {
  test('is asked for its rules again after an hour, within three queries a minute', async () => {
    const lab = await slurmLab(1, {
      accounting: true,
      conf: 'AccountingStorageEnforce=associations',
    });
    onTestFinished(lab.close);
    const { PATH, queries, timesOf } = countingWrappers(scratch());
    const { site, heard } = openAt(lab.clusters[0], { env: { PATH } });
    const counts = [];
    for (const pauseMs of [0, 3_600_000, ...Array(5).fill(61_000)]) {
      const before = queries().length;
      if (pauseMs > 0) sleepFor(pauseMs);
      // This wakes the driver.
      void site.forget('none');
      await expect.poll(() => heard.reports).toHaveLength(counts.length + 1);
      counts.push(queries().length - before);
    }
    expect(counts).toEqual([8, 3, 3, 3, 3, 3, 3]);
    expect(timesOf('sacctmgr')).toHaveLength(4);
  });
});

describeWith(['slurm'], 'a cluster that preempts by suspending', () => {
  test('lets a job go on afterwards, and its result stands', async () => {
    const lab = await slurmLab(1, {
      partitions: `PartitionName=main Nodes=ALL Default=YES OverSubscribe=FORCE:1
PartitionName=owner Nodes=ALL PriorityTier=10 OverSubscribe=FORCE:1`,
      conf: 'PreemptType=preempt/partition_prio\nPreemptMode=SUSPEND,GANG',
    });
    onTestFinished(lab.close);
    const [cluster] = lab.clusters;
    const { start, ended, path } = openAt(cluster, { pool: 'main' });
    start('t', `${BEGIN}; ${until('go')}`, { needs: { cpus: 8 } });
    const id = await firstLine(path('began'));
    await cluster.run('sbatch', '-powner', '-n8', '-o/dev/null', '--wrap=sleep 4');
    for (const state of ['SUSPENDED', 'RUNNING'])
      await expect.poll(() => cluster.run('squeue', '-hj', id, '-o%T')).toBe(state);
    writeFileSync(path('go'), '');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
  });
});

describeWith(['slurm'], 'a cluster without arrays', () => {
  test.for([0, 1])('gets tasks one by one, under MaxArraySize=%i', async (size) => {
    const lab = await slurmLab(1, { conf: `MaxArraySize=${size}` });
    onTestFinished(lab.close);
    const { start, ended, path } = openAt(lab.clusters[0]);
    const tags = [...'abcde'];
    for (const tag of tags) start(tag, `echo ${tag} >> ran`, { arrayId: '1' });
    await Promise.all(tags.map(ended));
    expect(lines(path('ran')).sort()).toEqual(tags);
  });
});

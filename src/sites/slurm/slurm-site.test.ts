import { existsSync, readdirSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { describeWith } from '../../../test/support/needs.ts';
import { firstLine, isAlive, lines, until } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { cachedView } from '../../../test/support/site-disks.ts';
import { openSite, sleepFor } from '../../../test/support/site-harness.ts';
import { nodesSee, slurmLab, standingIn } from '../../../test/support/slurm.ts';
import { SlurmSite } from './slurm-site.ts';

describeWith(['slurm'], 'a Slurm cluster', () => {
  let lab, cluster;
  beforeAll(async () => {
    lab = await slurmLab(1, {
      conf: `SelectTypeParameters=CR_CPU_Memory
MaxArraySize=4
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE`,
    });
    [cluster] = lab.clusters;
  });
  afterAll(() => lab?.close());

  function open({ directory, env, ...reach } = {}) {
    const create = (options, listener, directory) => {
      const spec = { name: 's', pools: [], reach: { directory, ...reach } };
      spec.reach.env = { ...cluster.env, ...env };
      return new SlurmSite(spec, options, listener);
    };
    return openSite(create, directory);
  }

  /** A field of every job that Slurm has had for this site's attempt. */
  async function jobsOf({ path }, tag, format = '%T') {
    const key = readdirSync(path('.gridlark/jobs')).find((name) => name.endsWith(`-${tag}`));
    const args = ['-h', '-r', '-t', 'all', '-n', `${tag}.gridlark-${key}`, '-o', format];
    return (await cluster.run('squeue', ...args)).split('\n').filter(Boolean);
  }

  /** Fills the cluster with someone else's job, whose name imitates a line. Returns what ends it. */
  async function occupy() {
    const args = [
      '--parsable',
      '-c8',
      '-t5',
      '-o/dev/null',
      '-Ja|b\nfailure 1 x',
      '--wrap=sleep 300',
    ];
    const id = await cluster.run('sbatch', ...args);
    const release = () => cluster.run('scancel', id);
    onTestFinished(release);
    await expect.poll(() => cluster.run('squeue', '-h', '-j', id, '-o', '%T')).toBe('RUNNING');
    return release;
  }

  /** An `env` in which `first` runs before the first `sbatch`, with the real one in `$real`. */
  const beforeFirstSbatch = (first) =>
    standingIn({ sbatch: `if mkdir "$0.done" 2>/dev/null; then ${first}; fi; exec $real "$@"` });

  // First, because the jobs of other tests would count among the waits.
  test("it reports its pools, and other people's load", async () => {
    await occupy();
    const { load, pools, queues } = await open().nextReport();
    expect(pools).toMatchObject([{ name: 'main', cpus: 8, maxTimeMs: 86_400_000 }]);
    expect([load, queues.main.idleCpus, queues.main.hidesOthers]).toEqual([1, 0, false]);
    expect(queues.main.jobs).toMatchObject([
      { cpus: 8, limitMs: 300_000, startMs: expect.any(Number), endMs: undefined },
    ]);
  });

  test('a listed job keeps its id and its times as it is released and starts', async () => {
    const release = await occupy();
    const submit = async (...flags) => {
      const id = await cluster.run(
        'sbatch',
        '--parsable',
        '-o/dev/null',
        '--mem=1',
        ...flags,
        '--wrap=sleep 300',
      );
      onTestFinished(() => cluster.run('scancel', id));
      return id;
    };
    const [array, held, cancelled] = [
      await submit('-t7', '--array=0-2%2'),
      await submit('-t8', '--hold'),
      await submit('-t9'),
    ];
    const { nextReport } = open();
    const listed = async (minutes) =>
      (await nextReport()).queues.main.jobs
        .filter(({ limitMs }) => limitMs === minutes * 60_000)
        .sort((a, b) => a.id.localeCompare(b.id));
    const [tasks, [whileHeld]] = [await listed(7), await listed(8)];
    expect([...tasks, whileHeld].map(({ isHeld }) => isHeld)).toEqual([false, false, true, true]);

    await cluster.run('scancel', cancelled);
    expect(await listed(9)).toMatchObject([{ startMs: undefined, endMs: expect.any(Number) }]);
    await release();
    await cluster.run('scontrol', 'release', held);
    const running = () => cluster.run('squeue', '-h', '-tR', '-j', `${array},${held}`, '-o%T');
    await expect.poll(async () => (await running()).split('\n')).toHaveLength(3);
    expect(await listed(7)).toEqual([
      { ...tasks[0], startMs: expect.any(Number) },
      { ...tasks[1], startMs: expect.any(Number) },
      tasks[2],
    ]);
    expect(await listed(8)).toEqual([{ ...whileHeld, isHeld: false, startMs: expect.any(Number) }]);
  });

  test('a job for more nodes than its partition has runs on those that there are', async () => {
    const { start, ended, read } = open();
    const needs = { cpus: 4, nodes: 2, memoryBytes: 2 ** 30 };
    start('wide', 'echo $SLURM_JOB_NUM_NODES $SLURM_NTASKS $SLURM_MEM_PER_NODE', { needs });
    expect(await ended('wide')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(read('wide.out')).toBe('1 4 1024\n');
  });

  test("a job asks for what it needs, and gets Slurm's variables but not the broker's", async () => {
    vi.stubEnv('GRIDLARK_TOKEN', 'secret');
    onTestFinished(() => vi.unstubAllEnvs());
    const site = open();
    const environment = { SLURM_CPUS_PER_TASK: '99', CUDA_VISIBLE_DEVICES: '5' };
    const script = 'echo $SLURM_CPUS_PER_TASK $CUDA_VISIBLE_DEVICES $GRIDLARK_TOKEN';
    site.start('brief', script, { environment, needs: { cpus: 3 }, limitMs: 60_000 });
    site.start('long', 'true', { needs: { memoryBytes: 2 ** 30 }, limitMs: 86_400_000 });
    await Promise.all(['brief', 'long'].map(site.ended));
    expect(site.read('brief.out')).toBe('3\n');
    expect([...site.heard.begins.keys()].sort()).toEqual(['brief', 'long']);
    expect(await jobsOf(site, 'brief', '%C %m %l')).toEqual(['3 2000M 3:00']);
    expect(await jobsOf(site, 'long', '%P %m %l')).toEqual(['main 1G 1-00:00:00']);
  });

  test('tasks that start together are one array, and each can be taken back', async () => {
    const release = await occupy();
    const site = open();
    const tags = ['a', 'b', 'c'];
    for (const tag of tags) site.start(tag, `echo ${tag} >> ran`, { arrayId: '1' });
    await expect.poll(() => site.heard.pending.get('b')).toMatch(/Resources|Priority|Nodes/);
    site.site.withdraw('b');
    expect(await site.ended('b')).toEqual({ how: 'unstarted' });
    expect((await jobsOf(site, 'a')).filter((state) => state === 'PENDING')).toHaveLength(2);
    await release();
    await Promise.all(tags.map(site.ended));
    expect(lines(site.path('ran')).sort()).toEqual(['a', 'c']);
    expect(new Set(await jobsOf(site, 'a', '%F')).size).toBe(1);
  });

  test('a task has the id that sbatch gave, and then the id and the node that it saw', async () => {
    const release = await occupy();
    const first = open();
    for (const tag of 'ab')
      first.start(tag, `echo $SLURM_JOB_ID $SLURMD_NODENAME > ${tag}`, { arrayId: '1' });
    await expect.poll(() => first.heard.batchJobs.size).toBe(2);
    const waiting = [...first.heard.batchJobs.values()];
    expect(waiting).toEqual((await jobsOf(first, 'a', '%i')).sort().map((id) => ({ id })));
    first.site.close();
    await release();
    await Promise.all([...'ab'].map((tag) => firstLine(first.path(tag))));

    const { recover, ended, heard, read } = open({ directory: first.directory });
    for (const tag of 'ab') {
      recover(tag);
      await ended(tag);
      const [id, node] = read(tag).trim().split(' ');
      expect(heard.batchJobs.get(tag)).toEqual({ id, node, cpus: 1 });
    }
  });

  test('a waiting job keeps its place through a restart, and once begun cannot be withdrawn', async () => {
    const release = await occupy();
    const first = open();
    first.start('t', `echo yes > began; ${until('go')}`);
    await expect.poll(() => first.heard.pending.has('t')).toBe(true);
    first.site.close();
    const site = open({ directory: first.directory });
    site.recover('t');
    await site.site.caughtUp();
    await release();
    await firstLine(site.path('began'));
    site.site.withdraw('t');
    await site.nextReport();
    writeFileSync(site.path('go'), '');
    expect(await site.ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(await jobsOf(site, 't')).toHaveLength(1);
  });

  test('a paused controller loses a reply, and duplicates nothing', async () => {
    const gate = scratch();
    const env = beforeFirstSbatch(`cd ${gate}; echo yes > reached; ${until('go')}`);
    const site = open({ env });
    site.start('t', 'echo once >> runs');
    await firstLine(join(gate, 'reached'));
    cluster.pause();
    onTestFinished(cluster.resume);
    writeFileSync(join(gate, 'go'), '');
    await expect.poll(() => site.heard.troubles[0]).toMatch(/submission failed: Socket timed out/);
    cluster.resume();
    expect(await site.ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(await jobsOf(site, 't')).toHaveLength(1);
    expect(lines(site.path('runs'))).toEqual(['once']);
  });

  test.each(['Socket timed out on send/recv operation', 'QOSMaxSubmitJobPerUserLimit'])(
    'a submission that came to nothing (%s) is made again',
    async (words) => {
      const site = open({ env: beforeFirstSbatch(`echo ${words} >&2; exit 1`) });
      for (const tag of 'abc') site.start(tag, 'echo once >> runs', { arrayId: '1' });
      await Promise.all([...'abc'].map(site.ended));
      expect(lines(site.path('runs'))).toHaveLength(3);
    },
  );

  test('a second job for one attempt is cancelled', async () => {
    await occupy();
    const site = open({ env: beforeFirstSbatch('$real "$@"') });
    site.start('t', 'true');
    await expect.poll(() => site.heard.pending.has('t')).toBe(true);
    await expect
      .poll(async () => (await jobsOf(site, 't')).sort())
      .toEqual(['CANCELLED', 'PENDING']);
    site.site.stop('t');
    await site.ended('t');
    expect(await jobsOf(site, 't')).toEqual(['CANCELLED', 'CANCELLED']);
  });

  test("a job that Slurm refuses, or could never start, is refused in Slurm's words", async () => {
    const site = open();
    site.start('refused', 'touch ran', { needs: { features: ['absent'] } });
    const held = open({ flags: ['--partition=short', '--time=20'] });
    held.start('long', 'touch ran', { directory: site.directory });
    const saying = (words) => ({ how: 'refused', detail: expect.stringContaining(words) });
    expect(await site.ended('refused')).toEqual(saying('Invalid feature specification'));
    expect(await held.ended('long')).toEqual(saying('can never start it: Partition'));
    expect(await jobsOf(held, 'long')).toEqual(['CANCELLED']);
    expect(existsSync(site.path('ran'))).toBe(false);
  });

  test('a job that someone else cancels is lost', async () => {
    const site = open();
    site.start('t', `echo $SLURM_JOB_ID $$ > ids; ${until('never')}`);
    const [id, pid] = (await firstLine(site.path('ids'))).split(' ');
    await cluster.run('scancel', id);
    expect(await site.ended('t')).toMatchObject({
      how: 'lost',
      detail: 'Slurm ended it as CANCELLED',
    });
    expect(isAlive(pid)).toBe(false);
  });

  test.for([
    ['Invalid account or account/partition combination specified', 'site-fault'],
    ['Invalid qos specification', 'site-fault'],
    ['AssocGrpCPUMinutesLimit POLICY', 'refused'],
    ['QOSMaxWallDurationPerJobLimit POLICY', 'refused'],
    ['Requested time limit is invalid (missing or exceeds some limit)', 'refused'],
  ])('the refusal "%s" is a %s', async ([words, how]) => {
    const policy =
      "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)";
    const sbatch = `echo "sbatch: error: ${words.replace('POLICY', policy)}" >&2; exit 1`;
    const { start, ended } = open({ env: standingIn({ sbatch }) });
    start('t', 'true');
    expect(await ended('t')).toEqual({ how, detail: expect.stringContaining(words.slice(0, 20)) });
  });

  test('an array that is too large for the cluster is sent in parts', async () => {
    const { start, ended, path } = open();
    const tags = [...'abcdef'];
    for (const tag of tags) start(tag, `echo ${tag} >> ran`, { arrayId: '1' });
    await Promise.all(tags.map(ended));
    expect(lines(path('ran')).sort()).toEqual(tags);
  });

  test('a node that does not see the work directory is a fault, and one that sees it late is waited for', async () => {
    const late = scratch();
    const [blind, slow] = ['/no/such/directory', late].map((seen) => open({ env: nodesSee(seen) }));
    for (const site of [blind, slow]) site.start('t', 'true');
    const detail = expect.stringContaining('do the compute nodes see');
    expect(await blind.ended('t')).toEqual({ how: 'site-fault', detail });
    await expect.poll(() => jobsOf(slow, 't')).toEqual(['RUNNING']);
    await slow.nextReport();
    const [key] = readdirSync(slow.path('.gridlark/jobs'));
    symlinkSync(slow.path(`.gridlark/jobs/${key}`), join(late, key));
    expect(await slow.ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
  });

  test('a login node that caches what it has seen loses no result, log or output', async (context) => {
    const real = scratch();
    const workdir = cachedView(context, real, 4);
    const { site, start, ended, path, read, directory, nextReport } = open({
      workdir,
      env: nodesSee(real),
    });
    writeFileSync(path('grows'), 'in\n');
    const files = { inputs: [{ directory, path: 'grows' }], outputs: ['grows', 'new'] };
    const script = `echo first; echo yes > ${path('began')}; ${until(path('go'))}; echo second | tee -a grows new`;
    start('t', script, { files });
    start('fails', `${until('go')}; exit 3`);
    await firstLine(path('began'));
    await nextReport();
    await site.fetchLogs('t');
    const key = readdirSync(workdir).find((name) => name.endsWith('-t'));
    expect(['grows', 'new'].map((name) => existsSync(join(workdir, key, 'work', name)))).toEqual([
      true,
      false,
    ]);
    writeFileSync(path('go'), '');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(await ended('fails')).toMatchObject({ how: 'exited', exitCode: 3 });
    expect(['t.out', 'grows', 'new'].map(read)).toEqual([
      'first\nsecond\n',
      'in\nsecond\n',
      'second\n',
    ]);
  });

  test('a job whose exit record is hidden never runs again, though Slurm forgets it and the broker restarts', async () => {
    const forgets = join(scratch(), 'forgets');
    const env = standingIn({
      sbatch: `for w; do :; done; sed -i 's|$d/ended|$d/hidden|' "$w"/*/run; exec $real "$@"`,
      squeue: `[ -e ${forgets} ] || exec $real "$@"`,
    });
    const first = open({ env });
    const scripts = { shows: 'exit 3', never: 'true', failed: 'false' };
    for (const [tag, script] of Object.entries(scripts)) first.start(tag, script);
    const states = () => Promise.all(Object.keys(scripts).map((tag) => jobsOf(first, tag)));
    await expect.poll(() => first.heard.begins.size).toBe(3);
    await expect.poll(states).toEqual([['FAILED'], ['COMPLETED'], ['FAILED']]);
    for (let reports = 0; reports < 3; reports++) await first.nextReport();
    expect([first.heard.ends, first.heard.reports.at(-1).runTimesMs.size]).toEqual([[], 0]);
    first.site.close();

    writeFileSync(forgets, '');
    const { recover, ended, path, heard, nextReport } = open({ env, directory: first.directory });
    for (const tag of Object.keys(scripts)) recover(tag);
    await nextReport();
    expect(heard.ends).toEqual([]);
    const key = readdirSync(path('.gridlark/jobs')).find((name) => name.endsWith('-shows'));
    renameSync(path(`.gridlark/jobs/${key}/hidden`), path(`.gridlark/jobs/${key}/ended`));
    sleepFor(120_000);
    expect(await ended('shows')).toMatchObject({ how: 'exited', exitCode: 3 });
    expect(await ended('never')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(await ended('failed')).toMatchObject({ how: 'failed' });
  });

  test('a script that exits 0 when it is preempted is lost, even if Slurm has forgotten it by then', async () => {
    const site = open();
    site.start('t', `trap 'exit 0' TERM; echo yes > began; ${until('never')}`, {
      needs: { cpus: 8 },
    });
    await firstLine(site.path('began'));
    site.site.close();
    await cluster.run('scontrol', 'create', 'PartitionName=owner', 'Nodes=ALL', 'PriorityTier=10');
    onTestFinished(async () => {
      await expect.poll(() => cluster.run('squeue', '-h', '-powner')).toBe('');
      await cluster.run('scontrol', 'delete', 'PartitionName=owner');
    });
    await cluster.run('sbatch', '-powner', '-n8', '-o/dev/null', '--wrap=true');
    await expect.poll(() => jobsOf(site, 't')).toEqual(['PREEMPTED']);

    const detail = 'Slurm ended it as PREEMPTED';
    for (const [env, more] of [[standingIn({ squeue: '' })], [{}, { detail }]]) {
      const later = open({ env, directory: site.directory });
      later.recover('t');
      expect(await later.ended('t')).toMatchObject({ how: 'lost', exitCode: 0, ...more });
      later.site.close();
    }
  });

  test.for([
    ['OUT_OF_MEMORY', 0, 'failed'],
    ['NODE_FAIL', 0, 'lost'],
    ['TIMEOUT', 0, 'limit'],
    ['NODE_FAIL', 600, 'exited'],
    ['TIMEOUT', 600, 'exited'],
  ])('a job that exits 0, and is called %s %i seconds later, is %s', async ([state, late, how]) => {
    const rewrite = `BEGIN { FS = OFS = "|" } $4 == "COMPLETED" { $4 = "${state}"; $9 += ${late} } 1`;
    const { start, ended } = open({ env: standingIn({ squeue: `$real "$@" | awk '${rewrite}'` }) });
    start('t', 'true', { limitMs: 60_000 });
    expect((await ended('t')).how).toBe(how);
  });

  // Last, because Slurm keeps the node from other jobs for a while afterwards.
  test('a silent controller is trouble, but hides no exit', async () => {
    const { start, ended, path, heard } = open();
    start('t', `echo yes > began; ${until('go')}; exit 3`);
    await firstLine(path('began'));
    cluster.pause();
    onTestFinished(cluster.resume);
    await expect.poll(() => heard.troubles[0]).toContain('Slurm does not answer');
    const reports = heard.reports.length;
    writeFileSync(path('go'), '');
    expect(await ended('t')).toMatchObject({ how: 'exited', exitCode: 3 });
    expect(heard.reports).toHaveLength(reports);
  });
});

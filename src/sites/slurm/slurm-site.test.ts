import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { describeWith, findProgram } from '../../../test/support/needs.ts';
import { firstLine, isAlive, lines, until } from '../../../test/support/processes.ts';
import { scratch } from '../../../test/support/scratch.ts';
import { openSite } from '../../../test/support/site-harness.ts';
import { slurmLab } from '../../../test/support/slurm.ts';
import { SlurmSite } from './slurm-site.ts';

describeWith(['slurm'], 'a Slurm cluster', () => {
  let lab, cluster;
  beforeAll(async () => {
    lab = await slurmLab(1, { conf: 'SelectTypeParameters=CR_CPU_Memory' });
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
    const args = ['-h', '-r', '-t', 'all', '-n', `gridlark-${key}`, '-o', format];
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

  /** An `env` in which `first` runs before the first `sbatch`, with the real one in `$sbatch`. */
  function beforeFirstSbatch(first) {
    const bin = join(scratch(), 'bin');
    mkdirSync(bin);
    const script = `#!/bin/sh\nsbatch=${findProgram('sbatch')}
      if mkdir "$0.done" 2>/dev/null; then ${first}; fi; exec $sbatch "$@"`;
    writeFileSync(join(bin, 'sbatch'), script, { mode: 0o755 });
    return { PATH: `${bin}:${process.env.PATH}` };
  }

  test('a job for more nodes than its partition has runs on those that there are', async () => {
    const { start, ended, read } = open();
    const needs = { cpus: 4, nodes: 2, memoryBytes: 2 ** 30 };
    start('wide', 'echo $SLURM_JOB_NUM_NODES $SLURM_NTASKS $SLURM_MEM_PER_NODE', { needs });
    expect(await ended('wide')).toMatchObject({ how: 'exited', exitCode: 0 });
    expect(read('wide.out')).toBe('1 4 1024\n');
  });

  test("it reports its pools, and other people's load", async () => {
    await occupy();
    const { load, pools, queues } = await open().nextReport();
    expect(pools).toMatchObject([{ name: 'main', cpus: 8, maxTimeMs: 86_400_000 }]);
    expect([load, queues.main.idleCpus, queues.main.waitsMs.length]).toEqual([1, 0, 1]);
    expect(queues.main.freeInMs).toBeLessThanOrEqual(300_000);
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
    const site = open({ env: beforeFirstSbatch('$sbatch "$@"') });
    site.start('t', 'true');
    await expect.poll(() => site.heard.pending.has('t')).toBe(true);
    await expect
      .poll(async () => (await jobsOf(site, 't')).sort())
      .toEqual(['CANCELLED', 'PENDING']);
    site.site.stop('t');
    await site.ended('t');
    expect(await jobsOf(site, 't')).toEqual(['CANCELLED', 'CANCELLED']);
  });

  test("a job that Slurm refuses, or could never start, fails in Slurm's words", async () => {
    const site = open();
    site.start('refused', 'touch ran', { needs: { features: ['absent'] } });
    site.start('huge', 'touch ran', { needs: { cpus: 50 } });
    const saying = (words) => ({ how: 'failed', detail: expect.stringContaining(words) });
    expect(await site.ended('refused')).toEqual(saying('Invalid feature specification'));
    expect(await site.ended('huge')).toEqual(saying('PartitionConfig'));
    expect(await jobsOf(site, 'huge')).toEqual(['CANCELLED']);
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

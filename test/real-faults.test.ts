/**
 * The built broker and its real drivers under seeded bad luck. In each round, jobs begin at every kind
 * of site, one or two faults set in, the jobs end, and the faults lift. Each must then have run once.
 */
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Client } from '../src/api/client.ts';
import { Random } from '../src/methods/random.ts';
import { describeWith } from './support/needs.ts';
import { partner } from './support/partner.ts';
import { canUnshare, userOnSmallDisk } from './support/private-mount.ts';
import { lines, until } from './support/processes.ts';
import { slurmLab } from './support/slurm.ts';
import { sshd } from './support/sshd.ts';

// GRIDLARK_REAL_SEEDS=7 tries one seed, and GRIDLARK_REAL_SEEDS=1-20 many.
const [first, last = first] = (process.env.GRIDLARK_REAL_SEEDS ?? '1-2').split('-').map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);

const SITES = ['here', 'box', 'cluster', 'friend'];
const OUTPUT_BYTES = 50_000;

/** A test cannot wait out a night, so the broker's clock is ahead by what this file says. */
const clockAheadBy = (path) => `import { readFileSync } from 'node:fs';
const now = Date.now;
Date.now = () => now() + Number(readFileSync(${JSON.stringify(path)}, 'utf8'));`;

/** Each sets in, and returns what lifts it. */
const FAULTS = {
  async sleep(lab) {
    const { pid } = lab;
    process.kill(pid, 'SIGSTOP');
    return () => {
      lab.moveClock();
      if (lab.pid === pid && lab.broker) process.kill(pid, 'SIGCONT');
    };
  },
  async kill(lab) {
    await lab.stop('SIGKILL');
    return () => lab.moveClock();
  },
  async stop(lab) {
    await lab.stop('SIGTERM');
    return () => lab.moveClock();
  },
  async 'full disk'(lab) {
    lab.fill();
    return async () => {
      if (lab.broker && !lab.faults.includes('sleep')) {
        await expect.poll(async () => (await fetch(`${lab.broker.url}/health`)).status).toBe(503);
        // What this broker has heard and could not write dies with it.
        if (lab.random.next() < 0.5) await lab.stop('SIGKILL');
      }
      lab.makeRoom();
    };
  },
  async 'cut line'(lab) {
    await lab.server.stop();
    return () => lab.server.start();
  },
};

/** Every fault comes once as the main one, some with another beneath it. */
function roundsOf(random) {
  const names = Object.keys(FAULTS);
  const shuffled = names.map((name) => [random.next(), name]).sort(([a], [b]) => a - b);
  return shuffled.map(([, name]) => [
    ...new Set([random.pick([name, 'full disk', 'cut line']), name]),
  ]);
}

describeWith(['slurm', 'sshd'], 'real drivers', () => {
  let slurm, server;
  beforeAll(async () => {
    const conf = 'SchedulerParameters=batch_sched_delay=0,sched_min_interval=0';
    [slurm, server] = await Promise.all([slurmLab(1, { cpus: 2, conf }), sshd()]);
  }, 120_000);
  afterAll(() => Promise.all([slurm?.close(), server?.close()]), 60_000);

  async function openLab(random) {
    const [me, friend] = await Promise.all([userOnSmallDisk(), partner()]);
    const { path, write, onDisk } = me;
    const pools = [{ name: 'main', cpus: 2 }];
    const remote = { reportEvery: '1s', shares: [] };
    const sites = [
      { name: 'here', pools },
      { name: 'box', kind: 'ssh', pools, ...remote, ...server.reach },
      { name: 'cluster', kind: 'slurm', env: slurm.clusters[0].env, ...remote, ...server.reach },
      { name: 'friend', kind: 'peer', ...remote, ...friend.reach },
    ];
    write('grid.json', JSON.stringify({ sites }));
    write('clock.mjs', clockAheadBy(path('ahead')));
    write('ahead', '0');
    mkdirSync(onDisk('work'));
    const lab = {
      ...me,
      random,
      server,
      broker: undefined,
      async start() {
        const env = { NODE_OPTIONS: `--import=${pathToFileURL(path('clock.mjs'))}` };
        const started = me.start(['serve', '--grid', 'grid.json'], env);
        await expect
          .poll(() => started.output.stdout + started.output.stderr)
          .toContain('listening');
        const { url, pid } = JSON.parse(readFileSync(onDisk('home/address.json'), 'utf8'));
        const client = new Client({ url, token: readFileSync(onDisk('home/token'), 'utf8') });
        Object.assign(lab, { broker: { ...started, url }, pid, client });
      },
      async stop(signal) {
        await lab.broker.kill(signal);
        lab.broker = undefined;
        if (lab.faults.includes('full disk') && existsSync(onDisk('filler'))) lab.fill();
      },
      moveClock: () => write('ahead', `${Number(lines(path('ahead'))[0]) + 8 * 3_600_000}`),
    };
    await lab.start();
    return lab;
  }

  test.skipIf(!canUnshare).for(seeds)(
    'run each job once for seed %d',
    { timeout: 600_000 },
    async (seed) => {
      const random = new Random(seed);
      const lab = await openLab(random);
      const { path, write, onDisk } = lab;
      for (const [round, faults] of roundsOf(random).entries()) {
        lab.faults = faults;
        const story = `round ${round}: ${faults.join(', then ')}`;
        const jobs = SITES.map((site) => ({ site, exitCode: random.pick([0, 0, 3]) }));
        for (const job of jobs) {
          const { site, exitCode } = job;
          const output =
            site === 'here' ? 'true' : `head -c ${OUTPUT_BYTES} /dev/zero > ${site}; echo ${site}`;
          const script = `echo ${site} >> "$0/begun"; (cd "$0"; ${until('go')}); ${output}; echo ${site} >> "$0/ended"; exit ${exitCode}`;
          mkdirSync(path(`${round}`), { recursive: true });
          ({ id: job.id } = await lab.client.submit({
            command: ['sh', '-c', script, path(`${round}`)],
            directory: path('disk/work'),
            outputs: site === 'here' ? [] : [site],
            site,
            limitSeconds: 300,
            requeue: random.next() < 0.5,
          }));
        }
        await expect.poll(() => lines(path(`${round}/begun`))).toHaveLength(SITES.length);

        const lifts = [];
        for (const fault of faults) lifts.push(await FAULTS[fault](lab));
        write(`${round}/go`);
        await expect.poll(() => lines(path(`${round}/ended`))).toHaveLength(SITES.length);
        for (const lift of lifts) await lift();
        if (!lab.broker) await lab.start();

        await expect
          .poll(() => lab.client.jobs({ unfinished: true }), { message: story })
          .toEqual([]);
        expect(lines(path(`${round}/begun`)).sort(), story).toEqual(SITES.toSorted());
        for (const { id, site, exitCode } of jobs) {
          const state = exitCode === 0 ? 'completed' : 'failed';
          expect(await lab.client.job(id), story).toMatchObject({
            site,
            state,
            exitCode,
            attempt: 1,
          });
          if (site === 'here') continue;
          expect(String(await lab.client.log(id)), story).toBe(`${site}\n`);
          expect(readFileSync(onDisk(`work/${site}`)), story).toHaveLength(OUTPUT_BYTES);
          rmSync(onDisk(`work/${site}`));
        }
      }
    },
  );
});

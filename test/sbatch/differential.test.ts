/** Real `sbatch` is the oracle: a script runs under it, through Gridlark at that cluster, and through Gridlark here. */
import { execFile, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join, relative } from 'node:path';
import pLimit from 'p-limit';
import { expect, onTestFinished, test } from 'vitest';
import { Client } from '../../src/api/client.ts';
import { user } from '../support/cli.ts';
import { describeWith } from '../support/needs.ts';
import { slurmLab } from '../support/slurm.ts';
import { REFUSED, SCRIPTS } from './scripts.ts';

const WAYS = ['sbatch', 'cluster', 'here'];
const HOST = hostname().split('.')[0];

async function twinSites() {
  const node = { cpus: 8, gpus: { a100: 4 }, features: ['fast'] };
  const lab = await slurmLab(1, { nodes: [node] });
  onTestFinished(() => lab.close());
  const [{ env, run }] = lab.clusters;
  const owner = user();
  const pool = { name: 'ws', cpus: 8, memory: '16000M', gpus: 'a100:4', features: ['fast'] };
  const sites = [
    { name: 'here', pools: [pool] },
    { name: 'cluster', kind: 'slurm', env, reportEvery: '2s' },
  ];
  owner.write('grid.json', JSON.stringify({ sites }));
  const { url } = await owner.serve('--grid', 'grid.json');
  return {
    owner,
    env,
    run,
    client: new Client({ url, token: readFileSync(join(owner.home, 'token'), 'utf8').trim() }),
  };
}

/** Runs a script in a directory of its own, and returns whether it succeeded and all that the directory then holds. */
async function outcome({ owner, env, run, client }, way, place, text, settings = {}) {
  const directory = owner.path(way, String(place));
  for (const [name, content] of Object.entries({ ...settings.files, 'job.sh': text })) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), content);
  }
  const words = ['job.sh', ...(settings.args ?? [])];
  const variables = { ...env, ...settings.env };
  const ended = way === 'sbatch' ? underSbatch : throughGridlark;
  const { ids, exitCodes } = await ended({ owner, run, client, way, directory, words, variables });
  // Slurm's own remarks depend on timing.
  const neutral = (written) =>
    written
      .replace(
        /^(slurmstepd.*: error: _handle_signal|srun: (Job .* step creation|Step created)).*\n/gm,
        '',
      )
      .replaceAll(directory, 'DIRECTORY')
      .replace(new RegExp(`\\b(c1-n1|${HOST})\\b`, 'g'), 'NODE')
      .replace(new RegExp(`(JOB_?ID=)(${ids.join('|')}|1\\d{9})$`, 'gm'), '$1ID');
  const neutralName = (name) =>
    neutral(name).replace(
      new RegExp(`(?<=^|slurm-|fit-|^\\d+-)(${ids.join('|')})(?=[-_.])`, 'g'),
      'ID',
    );
  const files = readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .map((path) => [neutralName(relative(directory, path)), neutral(readFileSync(path, 'utf8'))]);
  return { exitCodes, files: Object.fromEntries(files) };
}

async function underSbatch({ run, directory, words, variables }) {
  const options = { cwd: directory, env: { ...process.env, ...variables } };
  const id = await new Promise((resolve, reject) =>
    execFile('sbatch', ['--parsable', ...words], options, (error, stdout) =>
      error ? reject(error) : resolve(stdout.trim()),
    ),
  );
  const listing = () =>
    run('squeue', '-h', '-r', '-t', 'all', '-j', id, '-O', 'JobID,State,exit_code');
  let rows;
  await expect
    .poll(async () => (rows = await listing()), { timeout: 400_000, interval: 500 })
    .not.toMatch(/PENDING|RUNNING|COMPLETING/);
  const tasks = rows.split('\n').map((row) => row.split(/ +/));
  return {
    ids: [id, ...tasks.map(([own]) => own)],
    exitCodes: tasks.map(([, , status]) => parseInt(status)),
  };
}

async function throughGridlark({ owner, client, way, directory, words, variables }) {
  const submitter = user({ directory, home: owner.home });
  const flags = ['submit', '--parsable', '--wait', '--site', way];
  const { stdout, stderr } = await submitter.start([...flags, ...words], variables).done;
  const id = stdout.trim();
  expect(id, stderr).toMatch(/^\d+$/);
  const tasks = await Promise.all((await client.jobs({ id })).map((job) => client.job(job.id)));
  return {
    ids: [id, ...tasks.flatMap(({ batchJobId }) => batchJobId ?? [])],
    exitCodes: tasks.map(({ exitCode, reason }) => exitCode ?? reason),
  };
}

/** Earlier releases of Slurm set other variables, and make no directory for an output file. */
function isSlurm24({ env }) {
  const { stdout } = spawnSync('sbatch', ['--version'], { env: { ...process.env, ...env } });
  return parseInt(/\d+/.exec(stdout)[0]) >= 24;
}

describeWith(['slurm'], 'against sbatch', () => {
  test('a script sees and does the same', { timeout: 600_000 }, async ({ skip }) => {
    const sites = await twinSites();
    skip(!isSlurm24(sites), 'it needs Slurm 24.11');
    const limit = pLimit(8);
    const compared = SCRIPTS.filter(([name]) => name.includes(process.env.SCRIPT ?? '')).map(
      ([name, text, settings], place) =>
        limit(async () => {
          const [expected, ...others] = await Promise.all(
            WAYS.map((way) => outcome(sites, way, place, text, settings)),
          );
          expect.soft(Object.keys(expected.files).length, name).toBeGreaterThan(1);
          for (const [index, other] of others.entries())
            expect.soft(other, `${name}, ${WAYS[index + 1]}`).toEqual(expected);
        }),
    );
    await Promise.all(compared);
  });

  test('what sbatch refuses is refused at submission', async ({ skip }) => {
    const sites = await twinSites();
    skip(!isSlurm24(sites), 'it needs Slurm 24.11');
    for (const [place, line] of REFUSED.entries()) {
      const path = sites.owner.path(`${place}.sh`);
      writeFileSync(path, `#!/bin/sh\n#SBATCH ${line}\ntrue\n`);
      const isRefused = await sites.run('sbatch', '--test-only', path).then(() => false, Boolean);
      const { status } = await sites.owner.run('submit', path);
      expect.soft({ isRefused, status }, line).toEqual({ isRefused: true, status: 2 });
    }
  });
});

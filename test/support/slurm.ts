import { execFile } from 'node:child_process';
import { chmodSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from './needs.ts';
import { removeDirectory } from './scratch.ts';

const SCRIPT = join(import.meta.dirname, 'slurm-lab.sh');
const execute = promisify(execFile);

/**
 * Starts independent clusters `c1`, `c2`..., each one node in the partitions `main` (the default, one
 * day) and `short` (ten minutes). `conf` adds lines to slurm.conf. The caller must `close` the lab.
 */
export async function slurmLab(count = 1, { cpus = 8, gpu = false, conf = '' } = {}) {
  const root = mkdtempSync('/tmp/gridlark-slurm-');
  // munged refuses a socket that not everyone can reach.
  chmodSync(root, 0o755);
  const clusters = [];
  const close = async () => {
    await Promise.all(clusters.map((cluster) => cluster.stop()));
    await removeDirectory(root);
  };
  try {
    for (let number = 1; number <= count; number++) {
      clusters.push(
        clusterIn(root, `c${number}`, {
          LAB_CPUS: String(cpus),
          LAB_GPU: gpu ? '1' : '',
          LAB_CONF: conf,
        }),
      );
      await clusters.at(-1).start();
    }
  } catch (error) {
    await close();
    throw error;
  }
  return { clusters, close };
}

function clusterIn(root, name, settings) {
  const directory = join(root, name);
  const env = { SLURM_CONF: join(directory, 'slurm.conf') };
  const options = { cwd: root, env: { ...process.env, ...env, ...settings } };
  const run = async (program, ...args) => (await execute(program, args, options)).stdout.trim();
  const signal = (which) =>
    process.kill(Number(readFileSync(join(directory, 'run/slurmctld.pid'), 'utf8')), which);
  return {
    name,
    /** For a site's `env`. */
    env,
    /** Runs a command such as `squeue` against this cluster, and resolves with what it printed. */
    run,
    /** The controller still accepts connections, and answers them after `resume`. */
    pause: () => signal('SIGSTOP'),
    resume: () => signal('SIGCONT'),
    /** Cancels the cluster's jobs and stops its daemons. */
    stop: () => run('bash', SCRIPT, 'stop', directory),
    start: async () =>
      run('bash', SCRIPT, 'start', directory, name, `${await freePort()}`, `${await freePort()}`),
  };
}

import { execFile } from 'node:child_process';
import { chmodSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { findProgram, freePort } from './needs.ts';
import { removeDirectory, scratch } from './scratch.ts';

const SCRIPT = join(import.meta.dirname, 'slurm-lab.sh');
const execute = promisify(execFile);

const PARTITIONS = `PartitionName=main Nodes=ALL Default=YES MaxTime=1-00:00:00 State=UP
PartitionName=short Nodes=ALL MaxTime=10 State=UP`;
/** Slurm wants a device for each GPU, and never opens it. */
const DEVICES = ['null', 'zero', 'full', 'urandom'];

/**
 * Starts independent clusters `c1`, `c2`... The caller must `close` the lab.
 * - `nodes`: each as `{ cpus, sockets, cores, threads, memoryMb, features, gpus: { a100: 2 } }`, and named `c1-n1`, `c1-n2`...
 *   By default there is one, with `cpus`, and with one GPU if `gpu` is set.
 * - `partitions`: by default `main` (one day) and `short` (ten minutes), both of all nodes.
 * - `accounting` starts slurmdbd, and `conf` adds lines to slurm.conf.
 */
export async function slurmLab(count = 1, settings = {}) {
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
      clusters.push(clusterIn(root, `c${number}`, settings));
      await clusters.at(-1).start();
    }
  } catch (error) {
    await close();
    throw error;
  }
  return { clusters, close };
}

/** The variables that tell slurm-lab.sh what to start. */
async function labVariables(cluster, settings) {
  const { cpus = 8, gpu, conf = '', partitions = PARTITIONS, accounting } = settings;
  const { nodes = [{ cpus, gpus: gpu && { fake: 1 } }] } = settings;
  const [nodeLines, gresLines] = [[], []];
  for (const [index, node] of nodes.entries()) {
    const { cpus, threads, sockets = threads && 1, memoryMb = 16000, features, gpus } = node;
    const name = `NodeName=${cluster}-n${index + 1}`;
    const types = Object.entries(gpus || {});
    const fields = {
      NodeHostname: hostname().split('.')[0],
      NodeAddr: '127.0.0.1',
      Port: await freePort(),
      CPUs: cpus,
      Sockets: sockets,
      CoresPerSocket: sockets && (node.cores ?? cpus / sockets / (threads ?? 1)),
      ThreadsPerCore: threads,
      RealMemory: memoryMb,
      Features: features?.join(),
      Gres: types.map(([type, number]) => `gpu:${type}:${number}`).join(),
    };
    const stated = Object.entries(fields).filter(([, value]) => value);
    nodeLines.push([name, ...stated.map((field) => field.join('='))].join(' '));
    const each = types.flatMap(([type, number]) => Array(number).fill(type));
    gresLines.push(
      ...each.map((type, n) => `${name} Name=gpu Type=${type} File=/dev/${DEVICES[n]}`),
    );
  }
  return {
    LAB_CONF: [...nodeLines, partitions, conf].join('\n'),
    LAB_GRES: gresLines.join('\n'),
    LAB_ACCT: accounting ? '1' : '',
  };
}

function clusterIn(root, name, settings) {
  const directory = join(root, name);
  const env = { SLURM_CONF: join(directory, 'slurm.conf') };
  const runWith = async (variables, program, ...args) => {
    const options = { cwd: root, env: { ...process.env, ...env, ...variables } };
    return (await execute(program, args, options)).stdout.trim();
  };
  const run = (...command) => runWith({}, ...command);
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
    async start() {
      const ports = [await freePort(), await freePort(), await freePort()].map(String);
      const variables = await labVariables(name, settings);
      await runWith(variables, 'bash', SCRIPT, 'start', directory, name, ...ports);
    },
  };
}

/** An `env` in which these scripts stand in for Slurm's commands. Each has the real one in `$real`. */
export function standingIn(scripts) {
  const bin = join(scratch(), 'bin');
  mkdirSync(bin);
  for (const [name, script] of Object.entries(scripts))
    writeFileSync(join(bin, name), `#!/bin/sh\nreal=${findProgram(name)}\n${script}`, {
      mode: 0o755,
    });
  return { PATH: `${bin}:${process.env.PATH}` };
}

/** An `env` in which compute nodes take this directory for the work directory. */
export const nodesSee = (directory) =>
  standingIn({
    sbatch: `n=$#; for word; do shift; [ $((n -= 1)) = 0 ] || set -- "$@" "$word"; done
        exec $real "$@" ${directory}`,
  });

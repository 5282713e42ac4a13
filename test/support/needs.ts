import { spawnSync } from 'node:child_process';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import { describe, test, TestRunner } from 'vitest';

const PROGRAMS = {
  slurm: ['slurmctld', 'slurmd', 'sbatch', 'munged', 'ss'],
  accounting: ['slurmdbd', 'mariadbd', 'mariadb-install-db', 'sacct', 'sacctmgr'],
  mpi: ['mpicc.mpich', 'mpiexec.mpich'],
  sshd: ['sshd', 'ssh', 'ssh-keygen'],
  chromium: ['chromium'],
  shells: ['bash', 'zsh', 'fish'],
};

const host = await lookup(hostname(), 4).catch(() => undefined);

/** Daemons are not on an ordinary user's PATH. */
export function findProgram(name) {
  const script = 'PATH=$PATH:/usr/sbin:/sbin; command -v "$0"';
  return spawnSync('sh', ['-c', script, name], { encoding: 'utf8' }).stdout.trim();
}

/** A slow suite that needs some of `PROGRAMS`. Without them it is skipped, or fails under GRIDLARK_REQUIRE_TOOLS. */
export function describeWith(tools, name, suite) {
  const lacking = tools.flatMap((tool) => PROGRAMS[tool]).filter((each) => !findProgram(each));
  if (tools.includes('slurm') && host?.address !== '127.0.0.1')
    lacking.push('a host name that resolves to 127.0.0.1');
  if (lacking.length === 0) return describe(name, { tags: 'slow' }, suite);
  const problem = `it needs ${lacking.join(', ')}`;
  if (!process.env.GRIDLARK_REQUIRE_TOOLS) return skipSlowSuite(name, problem, suite);
  test(name, { tags: 'slow' }, () => Promise.reject(new Error(`Cannot run "${name}": ${problem}`)));
}

/** Says why, except in a run that leaves out the slow tests anyway. */
export function skipSlowSuite(name, reason, suite) {
  if (TestRunner.matchesTags(['slow'])) process.stderr.write(`Skipping "${name}": ${reason}.\n`);
  describe.skip(name, { tags: 'slow' }, suite);
}

/** A loopback port that is free, from below the range that outgoing connections are given. */
export async function freePort() {
  for (;;) {
    const port = 10_000 + Math.floor(Math.random() * 20_000);
    const server = createServer().listen(port, '127.0.0.1');
    const free = await once(server, 'listening').then(
      () => true,
      (error) => (error.code === 'EADDRINUSE' ? false : Promise.reject(error)),
    );
    await new Promise((resolve) => server.close(resolve));
    if (free) return port;
  }
}

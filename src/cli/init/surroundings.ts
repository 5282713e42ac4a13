import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { PoolSpec } from '../../model/grid.ts';
import { SECOND_MS } from '../../model/units.ts';
import { thisMachine } from '../../sites/local/machine.ts';

export interface Surroundings {
  readonly machine: PoolSpec;
  /** The partitions of a Slurm that answers on this machine. */
  readonly partitions: readonly string[];
  readonly slurmConf: string | undefined;
  /** The hosts in the user's SSH configuration. None is contacted. */
  readonly sshHosts: readonly string[];
}

export function surroundings(): Surroundings {
  const sinfo = spawnSync('sinfo', ['--noheader', '--format=%R'], {
    encoding: 'utf8',
    timeout: 10 * SECOND_MS,
  });
  const sshConfig = join(homedir(), '.ssh', 'config');
  const hostLines = existsSync(sshConfig)
    ? readFileSync(sshConfig, 'utf8').matchAll(/^\s*Host[ \t=]+(.+)/gim)
    : [];
  const hosts = [...hostLines].flatMap(([, names = '']) => names.split('#')[0]!.split(/\s+/));
  return {
    machine: thisMachine().sites[0]!.pools[0]!,
    partitions: sinfo.status === 0 ? (sinfo.stdout.match(/\S+/g) ?? []) : [],
    slurmConf: process.env.SLURM_CONF,
    sshHosts: [...new Set(hosts.filter((host) => /^\w[\w.-]*$/.test(host)))],
  };
}

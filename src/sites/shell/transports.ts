import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import type { SiteSpec } from '../../model/grid.ts';
import { MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import type { RemoteOptions } from '../site.ts';
import { BOOTSTRAP, type Transport } from './shell.ts';

const INHERITED = /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LD_LIBRARY_PATH)$/;
const MAX_PERSIST_SECONDS = 60;
/** The pause after each refused login in a row. Clusters ban an address that keeps failing. */
const LOGIN_PAUSES_MS = [30 * SECOND_MS, 2 * MINUTE_MS, 10 * MINUTE_MS];

type SshOptions = Pick<RemoteOptions, 'stateDirectory' | 'reportEveryMs'>;

/** Without ssh, commands get only the broker's `INHERITED` and `inherited` variables, since another may hold its token. */
export function transportTo(spec: SiteSpec, options: SshOptions, inherited?: RegExp): Transport {
  return spec.reach?.ssh === undefined ? direct(spec, inherited) : overSsh(spec, options);
}

function direct({ reach }: SiteSpec, inherited?: RegExp): Transport {
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([name]) => INHERITED.test(name) || inherited?.test(name)),
  );
  return {
    spawn: () => spawn('sh', ['-c', BOOTSTRAP], { cwd: reach?.directory, env, detached: true }),
    kill({ pid, exitCode, signalCode }) {
      try {
        if (pid && exitCode === null && !signalCode) process.kill(-pid, 'SIGKILL');
      } catch {
        // It has just ended.
      }
    },
    explain: (stderr) => `cannot run commands in ${reach?.directory ?? process.cwd()}: ${stderr}`,
  };
}

function overSsh(spec: SiteSpec, { stateDirectory, reportEveryMs }: SshOptions): Transport {
  // Long enough to bridge two reports. A connection that the user opened keeps its own setting.
  const persistSeconds = Math.min(Math.ceil(reportEveryMs / SECOND_MS) + 3, MAX_PERSIST_SECONDS);
  const settings = [
    'BatchMode=yes',
    'StrictHostKeyChecking=yes',
    `ControlPersist=${persistSeconds}`,
  ];
  let refused: { times: number; untilMs: number; problem: string } | undefined;
  const pause = () => (refused && performance.now() < refused.untilMs ? refused : undefined);
  const connect = `\`gridlark connect ${spec.name}\``;
  mkdirSync(stateDirectory, { recursive: true, mode: 0o700 });
  return {
    spawn() {
      // A proxy that fails leaves ssh only the shared connection, which `connect` may have opened.
      const all = [...settings, 'LogLevel=ERROR', ...(pause() ? ['ProxyCommand=false'] : [])];
      const args = sshArguments(spec, all, `sh -c '${BOOTSTRAP}'`);
      // Detached, so that ssh has no terminal to ask questions on, even for a jump host.
      return spawn('ssh', args, { cwd: stateDirectory, detached: true });
    },
    onReached: () => (refused = undefined),
    kill: (child) => child.kill(),
    explain(stderr) {
      const paused = pause();
      if (paused) return paused.problem;
      if (/IDENTIFICATION HAS CHANGED|host key for .* has changed/i.test(stderr))
        return `its host key has changed; check that with its administrator, then run ${connect}`;
      if (stderr.includes('Host key verification failed'))
        return `its host key is not known; run ${connect} to check and accept it`;
      if (stderr.includes('Permission denied')) {
        const times = refused?.times ?? 0;
        const pauseMs = LOGIN_PAUSES_MS[times] ?? Math.max(...LOGIN_PAUSES_MS);
        const problem = `${stderr} If it needs a password or a second factor, run ${connect}`;
        refused = { times: times + 1, untilMs: performance.now() + pauseMs, problem };
        return problem;
      }
      return stderr.includes('spawn ssh ENOENT') ? 'ssh is not installed on this machine' : stderr;
    },
  };
}

/**
 * Opens the site's shared connection with the terminal attached, so that ssh can ask about a host key
 * or for a second factor, and leaves it open. One that is open already is kept. Resolves with ssh's status.
 */
export async function connectInteractively(
  spec: SiteSpec,
  stateDirectory: string,
): Promise<number> {
  mkdirSync(stateDirectory, { recursive: true, mode: 0o700 });
  const settings = ['BatchMode=no', 'StrictHostKeyChecking=ask', 'ControlPersist=yes'];
  const ssh = spawn('ssh', sshArguments(spec, settings, 'exit 0'), {
    cwd: stateDirectory,
    stdio: 'inherit',
  });
  const [status] = (await once(ssh, 'exit')) as [number | null];
  return status ?? 255;
}

/** The arguments for an ssh that runs in the state directory. The socket's path is relative, since a long one cannot be bound. */
function sshArguments({ reach }: SiteSpec, settings: readonly string[], command: string): string[] {
  const { ssh = '', sshConfig } = reach ?? {};
  const digest = createHash('sha256').update(JSON.stringify([ssh, sshConfig]));
  const common = [
    'ControlMaster=auto',
    `ControlPath=ssh-${digest.digest('hex').slice(0, 16)}`,
    'ConnectTimeout=20',
    'ServerAliveInterval=15',
    'ServerAliveCountMax=3',
    'ClearAllForwardings=yes',
    'RemoteCommand=none',
  ];
  return [
    ...(sshConfig === undefined ? [] : ['-F', sshConfig]),
    ...[...settings, ...common].flatMap((setting) => ['-o', setting]),
    ...['-T', '-x', '-a', '--', ssh, command],
  ];
}

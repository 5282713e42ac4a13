/** The flags of `serve`, and the command that runs a broker with them in another process. */
import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { PolicyFlags } from '../../wiring/policy-choice.ts';
import { withListenFlags, type ListenFlags } from '../flags/listen.ts';
import { withLiveGridFlags, type GridFlags } from '../flags/live-grid.ts';
import { withPolicyFlags } from '../flags/policy.ts';
import { withLogFlags, type LogFlags } from '../output/log.ts';

export type ServeFlags = GridFlags & PolicyFlags & ListenFlags & LogFlags;

export function withServeFlags(command: Command): Command {
  return withLogFlags(withListenFlags(withPolicyFlags(withLiveGridFlags(command))));
}

/** A policy's module and its parameters may name files, so run it in the present directory. */
export function serveCommand(flags: ServeFlags): [program: string, ...args: string[]] {
  const absolute = (path: string | undefined) => path && resolve(path);
  const values = {
    grid: absolute(flags.grid),
    cpus: flags.cpus,
    policy: flags.policy,
    seed: flags.seed,
    host: flags.host,
    port: flags.port,
    'tls-cert': absolute(flags.tlsCert),
    'tls-key': absolute(flags.tlsKey),
    'log-level': flags.logLevel,
    'log-format': flags.logFormat,
  };
  return [
    process.execPath,
    process.argv[1]!,
    'serve',
    ...Object.entries(values).flatMap(([name, value]) =>
      value === undefined ? [] : [`--${name}`, String(value)],
    ),
    ...Object.entries(flags.set ?? {}).flatMap((setting) => ['--set', setting.join('=')]),
    ...(flags.behindProxy ? ['--behind-proxy'] : []),
  ];
}

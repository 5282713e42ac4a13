/** Where `serve` listens, and how that is protected. */
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import type { Command } from 'commander';
import type { FastifyInstance } from 'fastify';
import type { Home } from '../../broker/home/home.ts';
import type { ServerOptions } from '../../broker/http/server.ts';
import { isLoopback } from '../../model/address.ts';
import { badInput, GridlarkError, messageOf, systemCode } from '../../model/errors.ts';
import { parseInteger } from '../../model/units.ts';
import { flag } from './readers.ts';

const LOOPBACK = '127.0.0.1';

export interface ListenFlags {
  readonly host?: string;
  readonly port?: number;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly behindProxy?: boolean;
}

export interface Endpoint {
  /** `local` for plain HTTP on loopback, and `outer` for any other. */
  readonly name: 'local' | 'outer';
  readonly host: string;
  readonly port?: number;
  readonly tls?: ServerOptions['tls'];
}

export function withListenFlags(command: Command): Command {
  return command
    .option('--host <address>', `the address to listen on (default: ${LOOPBACK})`)
    .option('--port <n>', 'the port (default: the last one, or else any free one)', flag(parsePort))
    .option('--tls-cert <file>', 'serve HTTPS with this PEM certificate')
    .option('--tls-key <file>', "the certificate's key")
    .option('--behind-proxy', 'allow plain HTTP beyond loopback, because a proxy adds TLS');
}

/** The endpoint that was asked for, and last a plain one on loopback for this machine's clients. */
export function endpointsOf(flags: ListenFlags): Endpoint[] {
  const { host = LOOPBACK, port, behindProxy } = flags;
  const tls = certificateOf(flags);
  if (!tls && isLoopback(host)) return [{ name: 'local', host, port }];
  if (!tls && !behindProxy) {
    throw badInput(
      `listening on ${host} would send tokens over the network unprotected; give --tls-cert and --tls-key, or --behind-proxy if a proxy adds TLS`,
    );
  }
  return [
    { name: 'outer', host, port, tls },
    { name: 'local', host: LOOPBACK },
  ];
}

/** Returns the URL. With no port asked for, it tries the last one first, where open dashboards are waiting. */
export async function listen(
  server: FastifyInstance,
  { name, host, port }: Endpoint,
  home: Home,
): Promise<string> {
  if (port !== undefined) return server.listen({ host, port }).catch(cannotListen);
  const url = await server
    .listen({ host, port: home.lastPort(name) })
    .catch((error: unknown) =>
      systemCode(error) === 'EADDRINUSE' ? server.listen({ host, port: 0 }) : cannotListen(error),
    );
  home.keepPort(name, Number(new URL(url).port));
  return url;
}

function cannotListen(error: unknown): never {
  throw new GridlarkError(
    'failed',
    `cannot listen (${messageOf(error)}); choose another --port or --host`,
  );
}

function certificateOf({ tlsCert, tlsKey }: ListenFlags): Endpoint['tls'] {
  if (tlsCert === undefined && tlsKey === undefined) return undefined;
  if (tlsCert === undefined || tlsKey === undefined)
    throw badInput('give both --tls-cert and --tls-key');
  try {
    const tls = { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) };
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw badInput(`cannot use ${tlsCert} with ${tlsKey}: ${messageOf(error)}`);
  }
}

function parsePort(text: string): number {
  const port = parseInteger(text);
  if (port < 0 || port > 65_535) throw badInput('a port is from 0 to 65535');
  return port;
}

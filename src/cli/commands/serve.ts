import { once } from 'node:events';
import type { Command } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { defaultHome } from '../../api/home.ts';
import { createServer } from '../../broker/server.ts';
import { badInput, GridlarkError, messageOf } from '../../model/errors.ts';
import { parseInteger } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { liveGrid, withLiveGridFlags, type GridFlags } from '../live-grid.ts';
import { openBroker } from '../open-broker.ts';
import { flag, withExample } from '../options.ts';
import { complain, print } from '../output.ts';
import { choosePolicy, withPolicyFlags, type PolicyFlags } from '../policy-flags.ts';

export function define(command: Command): void {
  withPolicyFlags(withLiveGridFlags(command.description('run the broker in the foreground')))
    .option('--port <n>', 'the port on 127.0.0.1 (default: any free one)', flag(parsePort))
    .action(run);
  withExample(command, 'serve --cpus 8');
}

async function run(flags: GridFlags & PolicyFlags & { port?: number }): Promise<void> {
  const choice = await choosePolicy(flags);
  const grid = liveGrid(flags);
  const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
  const onWarning = (message: string) => complain(`${new Date().toISOString()} ${message}`);
  const onFault = (error: unknown) => onWarning(messageOf(error));
  const { broker, home, close } = await openBroker(defaultHome(), grid, flags, {
    onFault,
    onWarning,
  });
  let server;
  try {
    server = await createServer(broker, {
      token: home.ownerToken(),
      version: manifest.version,
      onFault,
    });
    const url = await server
      .listen({ host: '127.0.0.1', port: flags.port ?? 0 })
      .catch((error: unknown) => {
        throw new GridlarkError(
          'failed',
          `cannot listen (${messageOf(error)}); choose another --port`,
        );
      });
    broker.start();
    home.publish(url);
    const cpus = grid.sites.flatMap((site) => site.pools).reduce((sum, pool) => sum + pool.cpus, 0);
    print(
      `Gridlark is listening at ${url} with ${plural(cpus, 'CPU')}, policy ${choice.policy.name}, home ${home.directory}`,
    );
    await stopped;
    complain('stopping; running jobs carry on, and the next start picks them up');
  } finally {
    await server?.close();
    close();
  }
}

function parsePort(text: string): number {
  const port = parseInteger(text);
  if (port < 0 || port > 65_535) throw badInput('a port is from 0 to 65535');
  return port;
}

import { once } from 'node:events';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import type { Command } from 'commander';
import manifest from '../../../package.json' with { type: 'json' };
import { defaultHome } from '../../api/home.ts';
import { networkWarning } from '../../broker/home/file-system.ts';
import { HomeCheck } from '../../broker/home/home-check.ts';
import { databasePathIn } from '../../broker/home/home.ts';
import { createServer } from '../../broker/http/server.ts';
import { explainStorageError } from '../../broker/store/database.ts';
import { messageOf } from '../../model/errors.ts';
import { totalOf } from '../../model/total.ts';
import { plural } from '../../model/words.ts';
import { endpointsOf, listen, withListenFlags, type ListenFlags } from '../flags/listen.ts';
import {
  liveGrid,
  unusedGridWarning,
  withLiveGridFlags,
  type GridFlags,
} from '../flags/live-grid.ts';
import { submitterContext } from '../submit/context.ts';
import { openBroker } from '../../wiring/open-broker.ts';
import { withExample } from '../flags/readers.ts';
import { createLog, withLogFlags, type LogFlags } from '../output/log.ts';
import { print } from '../output/print.ts';
import { withPolicyFlags } from '../flags/policy.ts';
import { choosePolicy, type PolicyFlags } from '../../wiring/policy-choice.ts';

/** The dashboard's files, beside the built program. */
const PAGES = fileURLToPath(new URL('web', import.meta.url));

type Flags = GridFlags & PolicyFlags & ListenFlags & LogFlags;

const explain = (error: unknown) => explainStorageError(error, databasePathIn(defaultHome()));

export function define(command: Command): void {
  command.description('run the broker in the foreground');
  withLogFlags(withListenFlags(withPolicyFlags(withLiveGridFlags(command)))).action(
    (flags: Flags) =>
      run(flags).catch((error: unknown) => {
        throw explain(error);
      }),
  );
  withExample(
    command,
    'serve --cpus 8',
    'serve --grid grid.yaml --host 0.0.0.0 --port 7070 --tls-cert cert.pem --tls-key key.pem',
  );
}

async function run(flags: Flags): Promise<void> {
  // Left alone, V8 lets garbage grow to three times the live heap, which for a deep queue is 300 MB.
  setFlagsFromString('--heap-growing-percent=50');
  const choice = await choosePolicy(flags);
  const grid = liveGrid(flags);
  const endpoints = endpointsOf(flags);
  const stopped = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
  const log = createLog(flags);
  let homeCheck: HomeCheck | undefined;
  const onFault = (error: unknown) => {
    if (!homeCheck?.problemIn(error)) log.error({ err: error }, messageOf(explain(error)));
  };
  const { broker, home, close } = await openBroker(defaultHome(), grid, flags, {
    ...submitterContext(),
    onFault,
    log,
    keepsSites: flags.grid === undefined,
    isLasting: true,
  });
  const servers = [];
  try {
    homeCheck = new HomeCheck(home, log);
    for (const warning of [networkWarning(home.directory), unusedGridWarning(flags)])
      if (warning) log.warn(warning);
    const urls = [];
    const options = {
      token: home.ownerToken(),
      pages: PAGES,
      version: manifest.version,
      homeCheck,
      onFault,
    };
    for (const endpoint of endpoints) {
      const server = await createServer(broker, { ...options, tls: endpoint.tls });
      servers.push(server);
      await homeCheck.ready();
      urls.push(await listen(server, endpoint, home));
    }
    broker.start();
    home.publish(urls.at(-1)!, flags.grid && resolve(flags.grid));
    const pools = broker
      .serviceFor(broker.owner)
      .sites()
      .flatMap((site) => site.pools);
    const cpus = totalOf(pools, (pool) => pool.cpus);
    print(
      `Gridlark is listening at ${urls[0]!} with ${plural(cpus, 'CPU')}, policy ${choice.policy.name}, home ${home.directory}`,
    );
    await stopped;
    log.info('stopping; running jobs carry on, and the next start picks them up');
  } finally {
    homeCheck?.close();
    for (const server of servers) await server.close();
    close();
  }
}

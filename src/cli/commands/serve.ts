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
import { SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { endpointsOf, listen } from '../flags/listen.ts';
import { liveGrid, unusedGridWarning } from '../flags/live-grid.ts';
import { submitterContext } from '../submit/context.ts';
import { openBroker } from '../../wiring/open-broker.ts';
import { withExample } from '../flags/readers.ts';
import { createLog } from '../output/log.ts';
import { print, printable } from '../output/print.ts';
import { startDetached } from '../serve/detach.ts';
import { withServeFlags, type ServeFlags } from '../serve/flags.ts';
import { choosePolicy } from '../../wiring/policy-choice.ts';

/** The dashboard's files, beside the built program. */
const PAGES = fileURLToPath(new URL('web', import.meta.url));

/** How long a stop waits for a notice that is being sent, which would otherwise be sent twice. */
const NOTICE_PATIENCE_MS = 2 * SECOND_MS;

const LISTENING = 'Gridlark is listening at';

type Flags = ServeFlags & { readonly detach?: boolean };

const explain = (error: unknown) => explainStorageError(error, databasePathIn(defaultHome()));

export function define(command: Command): void {
  withServeFlags(command.description('run the broker'))
    .option('--detach', 'run it in the background, and return once it answers')
    .action((flags: Flags) =>
      (flags.detach ? detach(flags) : run(flags)).catch((error: unknown) => {
        throw explain(error);
      }),
    );
  withExample(
    command,
    'serve --cpus 8',
    'serve --grid grid.yaml --detach',
    'serve --grid grid.yaml --host 0.0.0.0 --port 7070 --tls-cert cert.pem --tls-key key.pem',
  );
}

async function detach(flags: Flags): Promise<void> {
  const { pid, logPath, lines } = await startDetached(flags);
  for (const line of lines)
    (line.startsWith(LISTENING) ? process.stdout : process.stderr).write(`${line}\n`);
  print(`It runs as process ${pid} until "gridlark stop". Its log is ${printable(logPath)}`);
}

async function run(flags: Flags): Promise<void> {
  // Left alone, V8 lets garbage grow to three times the live heap, which for a deep queue is 300 MB.
  setFlagsFromString('--heap-growing-percent=50');
  const choice = await choosePolicy(flags);
  const grid = liveGrid(flags);
  const endpoints = endpointsOf(flags);
  const stopRequest = new AbortController();
  const stopped = Promise.race([
    once(process, 'SIGINT'),
    once(process, 'SIGTERM'),
    once(stopRequest.signal, 'abort'),
  ]);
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
      onStop: () => stopRequest.abort(),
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
      `${LISTENING} ${urls[0]!} with ${plural(cpus, 'CPU')}, policy ${choice.policy.name}, home ${home.directory}`,
    );
    await stopped;
    log.info('stopping; running jobs carry on, and the next start picks them up');
    await broker.finishNotices(NOTICE_PATIENCE_MS);
  } finally {
    homeCheck?.close();
    for (const server of servers) await server.close();
    close();
  }
}

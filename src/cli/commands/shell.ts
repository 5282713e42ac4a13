import { Command } from 'commander';
import { defaultHome, isElsewhere, requireBroker, runningAddress } from '../../api/home.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { exitStatusOf } from '../exit.ts';
import { optionsInFlags, withJobOptionFlags } from '../flags/job-request.ts';
import { withExample } from '../flags/readers.ts';
import { complain } from '../output/print.ts';
import { runShell } from '../shell/session.ts';
import { requestContext } from '../submit/context.ts';

/** The options of a job that make sense while its user waits at the terminal. */
const OPTIONS = [
  ...['cpus', 'nodes', 'memory', 'gpus', 'time', 'priority', 'budget', 'site', 'features'],
  ...['grace', 'env', 'setup'],
];

/** The job puts the user's shell at its site in place of this command. */
const USERS_SHELL = ['$SHELL'];

export function define(command: Command): void {
  command
    .description('get an interactive terminal on the CPUs or GPUs that you ask for')
    .usage('[options] [-- command [args...]]')
    .argument('[command...]', 'a program to run in place of your shell')
    .passThroughOptions()
    .option('--name <name>', '(default: shell)');
  for (const option of withJobOptionFlags(new Command()).options)
    if (OPTIONS.includes(option.name())) command.addOption(option);
  command.action(run);
  withExample(command, 'shell --gpus 1 --time 2h', 'shell --site campus --cpus 8 -- python');
}

async function run(words: string[], flags: { name?: string }): Promise<void> {
  requireOwnBroker();
  const request = {
    ...requestContext(),
    ...optionsInFlags(flags),
    name: flags.name ?? 'shell',
    command: words.length > 0 ? words : USERS_SHELL,
  };
  // A terminal that has been closed fails every read, and every change of its modes.
  process.stdin.on('error', () => undefined);
  const status = await runShell(request).catch((error: unknown) => {
    if (error instanceof GridlarkError) complain(error.message);
    else console.error(error);
    return exitStatusOf(error);
  });
  process.stderr.write('', () => process.exit(status));
}

/** This process reaches the job's site by itself, as the broker does. */
function requireOwnBroker(): void {
  const { url } = requireBroker();
  const address = runningAddress(defaultHome());
  if (address && !isElsewhere(address) && address.url === url.replace(/\/+$/, '')) return;
  throw badInput(
    'a shell cannot be opened through GRIDLARK_URL; the broker\'s owner must run "gridlark shell" on the broker\'s machine, without that variable',
  );
}

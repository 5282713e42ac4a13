import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { GridlarkError, messageOf, systemCode } from '../model/errors.ts';
import { EXIT, exitStatusOf } from './exit.ts';
import { requireUtf8Arguments } from './submit/not-utf8.ts';
import { withExample } from './flags/options.ts';
import { complain } from './output/print.ts';

export interface Subcommand {
  readonly define: (command: Command) => void;
}

/** Only the command that is called is loaded, so a short one does not pay for the server's libraries. */
type Commands = ReadonlyMap<string, () => Promise<Subcommand>>;

export function runProgram(commands: Commands): void {
  // A reader that has seen enough, a closed terminal or a full disk must not end a command that watches over jobs.
  process.stderr.on('error', () => undefined);
  process.stdout.on('error', (error) => {
    if (['EPIPE', 'EIO'].includes(systemCode(error) ?? '')) return;
    complain(`cannot write the output: ${messageOf(error)}`);
    process.exitCode = EXIT.failed;
  });
  parse(commands).catch(fail);
}

async function parse(commands: Commands): Promise<void> {
  requireUtf8Arguments();
  const program = new Command('gridlark')
    .description(manifest.description)
    .version(manifest.version)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, '').trimEnd()) })
    .exitOverride();
  withExample(program, 'run jobs.txt', 'submit --help');
  const called = process.argv[2] ?? '';
  for (const [name, load] of commands) {
    if (name === called || !commands.has(called)) (await load()).define(program.command(name));
  }
  await program.parseAsync();
}

function fail(error: unknown): void {
  if (systemCode(error) === 'EPIPE') return;
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.badInput;
    return;
  }
  process.exitCode = exitStatusOf(error);
  // Only a defect earns a stack trace.
  if (error instanceof GridlarkError || systemCode(error)?.match(/^(E[A-Z0-9]+$|SQLITE_)/))
    complain(messageOf(error));
  else console.error(error);
}

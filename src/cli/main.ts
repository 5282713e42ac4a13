#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { GridlarkError, messageOf, systemCode } from '../model/errors.ts';
import { EXIT, exitStatusOf } from './exit.ts';
import { requireUtf8Arguments } from './submit/not-utf8.ts';
import { withExample } from './flags/readers.ts';
import { complain } from './output/print.ts';

/** Only the command that is called is loaded, so a short one does not pay for the server's libraries. */
const COMMANDS = new Map<string, () => Promise<{ define(command: Command): void }>>([
  ['run', () => import('./commands/run.ts')],
  ['init', () => import('./commands/init.ts')],
  ['serve', () => import('./commands/serve.ts')],
  ['stop', () => import('./commands/stop.ts')],
  ['systemd', () => import('./commands/systemd.ts')],
  ['notify', () => import('./commands/notify.ts')],
  ['open', () => import('./commands/open.ts')],
  ['submit', () => import('./commands/submit.ts')],
  ['shell', () => import('./commands/shell.ts')],
  ['quote', () => import('./commands/quote.ts')],
  ['jobs', () => import('./commands/jobs.ts')],
  ['show', () => import('./commands/show.ts')],
  ['logs', () => import('./commands/logs.ts')],
  ['wait', () => import('./commands/wait.ts')],
  ['cancel', () => import('./commands/cancel.ts')],
  ['retry', () => import('./commands/retry.ts')],
  ['hold', () => import('./commands/hold.ts')],
  ['release', () => import('./commands/release.ts')],
  ['update', () => import('./commands/update.ts')],
  ['results', () => import('./commands/results.ts')],
  ['explain', () => import('./commands/explain.ts')],
  ['promises', () => import('./commands/promises.ts')],
  ['sites', () => import('./commands/sites.ts')],
  ['drain', () => import('./commands/drain.ts')],
  ['resume', () => import('./commands/resume.ts')],
  ['member', () => import('./commands/member.ts')],
  ['connect', () => import('./commands/connect.ts')],
  ['doctor', () => import('./commands/doctor.ts')],
  ['export', () => import('./commands/export.ts')],
  ['backup', () => import('./commands/backup.ts')],
  ['prune', () => import('./commands/prune.ts')],
  ['snakemake', () => import('./commands/snakemake.ts')],
  ['simulate', () => import('./commands/simulate.ts')],
  ['compare', () => import('./commands/compare.ts')],
  ['backtest', () => import('./commands/backtest.ts')],
  ['generate', () => import('./commands/generate.ts')],
  ['reproduce', () => import('./commands/reproduce.ts')],
  ['plan', () => import('./commands/plan.ts')],
  ['fis', () => import('./commands/fis.ts')],
  ['inspect', () => import('./commands/inspect.ts')],
  ['experience', () => import('./commands/experience.ts')],
  ['policies', () => import('./commands/policies.ts')],
  ['completion', () => import('./commands/completion.ts')],
]);

// A reader that has seen enough, a closed terminal or a full disk must not end a command that watches over jobs.
process.stderr.on('error', () => undefined);
process.stdout.on('error', (error) => {
  if (['EPIPE', 'EIO'].includes(systemCode(error) ?? '')) return;
  complain(`cannot write the output: ${messageOf(error)}`);
  process.exitCode = EXIT.failed;
});
parse().catch(fail);

async function parse(): Promise<void> {
  requireUtf8Arguments();
  const program = new Command('gridlark')
    .description(manifest.description)
    .version(manifest.version)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, '').trimEnd()) })
    .exitOverride();
  withExample(program, 'run jobs.txt', 'submit --help');
  const called = process.argv[2] ?? '';
  const needsAll = !COMMANDS.has(called) || called === 'completion';
  for (const [name, load] of COMMANDS) {
    if (name === called || needsAll) (await load()).define(program.command(name));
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

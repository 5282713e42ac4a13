#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { GridlarkError, messageOf, systemCode } from '../model/errors.ts';
import * as submit from './commands/submit.ts';
import { EXIT, exitStatusOf } from './exit.ts';
import { withExample } from './options.ts';
import { complain } from './output.ts';

/** Only the command that is called is loaded, so `submit` does not pay for the server's libraries. */
const COMMANDS = new Map<string, () => Promise<{ define: (command: Command) => void }>>([
  ['run', () => import('./commands/run.ts')],
  ['init', () => import('./commands/init.ts')],
  ['serve', () => import('./commands/serve.ts')],
  ['open', () => import('./commands/open.ts')],
  // Scripts call this one in loops, and it shares its file with the parser.
  ['submit', () => Promise.resolve(submit)],
  ['quote', () => import('./commands/quote.ts')],
  ['jobs', () => import('./commands/jobs.ts')],
  ['show', () => import('./commands/show.ts')],
  ['logs', () => import('./commands/logs.ts')],
  ['wait', () => import('./commands/wait.ts')],
  ['cancel', () => import('./commands/cancel.ts')],
  ['retry', () => import('./commands/retry.ts')],
  ['explain', () => import('./commands/explain.ts')],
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
  ['generate', () => import('./commands/generate.ts')],
  ['reproduce', () => import('./commands/reproduce.ts')],
  ['plan', () => import('./commands/plan.ts')],
  ['fis', () => import('./commands/fis.ts')],
  ['inspect', () => import('./commands/inspect.ts')],
  ['experience', () => import('./commands/experience.ts')],
  ['policies', () => import('./commands/policies.ts')],
]);

async function main(): Promise<void> {
  const program = new Command('gridlark')
    .description(manifest.description)
    .version(manifest.version)
    .enablePositionalOptions()
    .configureOutput({ outputError: (text) => complain(text.replace(/^error: /, '').trimEnd()) })
    .exitOverride();
  withExample(program, 'run jobs.txt', 'submit --help');
  const called = process.argv[2] ?? '';
  for (const [name, load] of COMMANDS) {
    if (name === called || !COMMANDS.has(called)) (await load()).define(program.command(name));
  }
  await program.parseAsync();
}

// A reader that has seen enough, or a closed terminal, must not end a command that watches over jobs.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (!['EPIPE', 'EIO'].includes(systemCode(error) ?? '')) throw error;
  });
}

main().catch((error: unknown) => {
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
});

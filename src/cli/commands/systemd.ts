import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { Option, type Command } from 'commander';
import { defaultHome, runningAddress } from '../../api/home.ts';
import { choosePolicy } from '../../wiring/policy-choice.ts';
import { endpointsOf } from '../flags/listen.ts';
import { liveGrid } from '../flags/live-grid.ts';
import { withExample } from '../flags/readers.ts';
import { commandLine } from '../output/describe.ts';
import { holdsOther, wouldReplace } from '../output/directory.ts';
import { print, printable } from '../output/print.ts';
import { serveCommand, withServeFlags, type ServeFlags } from '../serve/flags.ts';
import { unitOf } from '../serve/unit.ts';

interface Flags extends ServeFlags {
  readonly out?: string;
  readonly print?: boolean;
  readonly force?: boolean;
}

export function define(command: Command): void {
  command.description('write a systemd user unit that runs "serve" with these flags');
  withServeFlags(command)
    .option('--out <file>', '(default: ~/.config/systemd/user/gridlark.service)')
    .addOption(new Option('--print', 'print the unit, and write nothing').conflicts('out'))
    .option('--force', 'replace a unit that differs')
    .action(run);
  withExample(command, 'systemd --grid grid.yaml --port 7070');
}

async function run(flags: Flags): Promise<void> {
  // A mistake is reported now, and not in the journal of a unit that keeps failing.
  await choosePolicy(flags);
  liveGrid(flags);
  endpointsOf(flags);
  const { PATH, XDG_CONFIG_HOME } = process.env;
  const unit = unitOf({
    command: serveCommand(flags),
    directory: process.cwd(),
    variables: { GRIDLARK_HOME: defaultHome(), ...(PATH && { PATH }) },
  });
  if (flags.print) {
    print(unit.trimEnd());
    return;
  }
  const path =
    flags.out ??
    join(XDG_CONFIG_HOME || join(homedir(), '.config'), 'systemd/user/gridlark.service');
  if (!flags.force && holdsOther(path, unit)) throw wouldReplace(path);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, unit);
  const steps = [
    runningAddress(defaultHome()) && 'gridlark stop',
    'systemctl --user daemon-reload',
    `systemctl --user enable --now ${commandLine([flags.out ? resolve(path) : basename(path)])}`,
    'loginctl enable-linger',
  ];
  print(`Wrote ${printable(path)}. To run the broker now, at boot, and after you log out:`);
  for (const step of steps) if (step) print(`  ${step}`);
}

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from 'commander';
import { defaultHome } from '../../api/home.ts';
import { networkWarning } from '../../broker/home/file-system.ts';
import { siteNamed } from '../../model/grid.ts';
import { MINUTE_MS, parseDuration } from '../../model/units.ts';
import { diagnose } from '../doctor/diagnose.ts';
import { EXIT } from '../exit.ts';
import { chosenGrid, liveGrid, withBrokersGridFlag, type GridFlags } from '../flags/live-grid.ts';
import { atLeast, withExample } from '../flags/readers.ts';
import { complain, print, printable, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';

interface Flags extends GridFlags {
  readonly timeout?: number;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description('check each site with a tiny job, and say what to fix')
    .argument('[sites...]', '(default: all)');
  withBrokersGridFlag(command)
    .option(
      '--timeout <duration>',
      'how long to wait for a site (default: 2m)',
      atLeast(1, parseDuration),
    )
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'doctor', 'doctor campus --grid lab.yaml');
}

async function run(names: string[], flags: Flags): Promise<void> {
  const { timeout = 2 * MINUTE_MS, json } = flags;
  const chosen = chosenGrid(flags);
  const grid = liveGrid(chosen);
  const sites = names.length > 0 ? names.map((name) => siteNamed(grid, name)) : grid.sites;
  const home = join(defaultHome(), 'doctor');
  mkdirSync(home, { recursive: true, mode: 0o700 });
  const warning = networkWarning(defaultHome());
  if (warning) complain(warning);
  const diagnoses = await Promise.all(sites.map((site) => diagnose(site, home, timeout)));
  if (json) printJson(diagnoses);
  else {
    printTable([
      ['SITE', 'RESULT', 'DETAIL'],
      ...diagnoses.map(({ site, ok, detail }) => [site, ok ? 'ok' : 'FAILED', detail]),
    ]);
    for (const { site, notes = [] } of diagnoses)
      for (const note of notes) print(printable(`${site}: ${note}`));
  }
  if (flags.grid === undefined) complain(`checked ${chosen.description}`);
  if (diagnoses.some(({ ok }) => !ok)) process.exitCode = EXIT.failed;
}

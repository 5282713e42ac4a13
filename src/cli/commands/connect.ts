import type { Command } from 'commander';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { siteNamed } from '../../model/grid.ts';
import { connectInteractively } from '../../sites/shell/transports.ts';
import { brokersGrid, withBrokersGridFlag, type GridFlags } from '../flags/live-grid.ts';
import { remoteStateDirectory } from '../../wiring/open-sites.ts';
import { withExample } from '../flags/readers.ts';
import { print } from '../output/print.ts';

export function define(command: Command): void {
  command
    .description(
      'log in to a site, with a second factor if it asks, and keep the connection for the broker',
    )
    .argument('<site>');
  withBrokersGridFlag(command).action(run);
  withExample(command, 'connect campus');
}

async function run(name: string, flags: GridFlags): Promise<void> {
  const site = siteNamed(brokersGrid(flags), name);
  const destination = site.reach?.ssh;
  if (destination === undefined)
    throw badInput(`the site ${name} is not reached over SSH, so it needs no connection`);
  if ((await connectInteractively(site, remoteStateDirectory())) !== 0)
    throw new GridlarkError('failed', `ssh could not log in to ${destination}`);
  print(`Connected to ${name}. The connection stays open until it breaks.`);
}

import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import { formatSize } from '../../model/units.ts';
import { withExample } from '../options.ts';
import { printJson } from '../output.ts';
import { printTable } from '../table.ts';

export function define(command: Command): void {
  command
    .description('list the sites and pools, and how much of each is in use')
    .option('--json', 'print JSON')
    .action(run);
  withExample(command, 'sites');
}

async function run({ json }: { json?: boolean }): Promise<void> {
  const sites = await new Client().sites();
  if (json) {
    printJson(sites);
    return;
  }
  printTable([
    ['SITE', 'KIND', 'POOL', 'JOBS', 'CPUS', 'MEMORY', 'GPUS', 'SPEED', 'PRICE', 'FEATURES'],
    ...sites.flatMap((site) =>
      site.pools.map((pool) => [
        site.name,
        site.kind,
        pool.name,
        pool.runningJobs,
        `${pool.usedCpus}/${pool.cpus}`,
        pool.memoryBytes && `${formatSize(pool.usedMemoryBytes)}/${formatSize(pool.memoryBytes)}`,
        pool.gpus > 0 ? `${pool.usedGpus}/${pool.gpus}` : null,
        pool.speed,
        site.price,
        pool.features.join(',') || null,
      ]),
    ),
  ]);
}

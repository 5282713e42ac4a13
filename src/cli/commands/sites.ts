import type { Command } from 'commander';
import { Client } from '../../api/client.ts';
import type { SiteStatus } from '../../api/schemas.ts';
import { formatDuration, formatSize, SECOND_MS } from '../../model/units.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print, printJson } from '../output/print.ts';
import { printTable } from '../output/table.ts';
import { describeWaits } from '../output/waits-learnt.ts';

export function define(command: Command): void {
  command
    .description('list the sites, their load when last heard from, and our use of each pool')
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
    [
      'SITE',
      'KIND',
      'STATE',
      'LOAD',
      'AGE',
      'PRICE',
      'POOL',
      'JOBS',
      'CPUS',
      'MEMORY',
      'GPUS',
      'SPEED',
      'FEATURES',
    ],
    ...sites.flatMap((site) =>
      site.pools.length === 0
        ? [siteCells(site)]
        : site.pools.map((pool) => [...siteCells(site), ...poolCells(pool)]),
    ),
  ]);
  for (const { name, pools, history } of sites) {
    const learnt = pools.flatMap(({ name, waits }) => (waits ? { name, ...waits } : []));
    if (learnt.length > 0) print(`${name}: ${describeWaits(learnt, history)}`);
  }
  for (const { name, problem } of sites) if (problem) complain(`${name}: ${problem}`);
}

function siteCells({ name, kind, state, draining, open, load, reportedAt, price }: SiteStatus) {
  const ageMs = reportedAt === null ? null : Math.max(0, Date.now() - Date.parse(reportedAt));
  return [
    name,
    kind,
    [(state !== 'up' || !draining) && state, draining && 'draining', !open && 'closed to you']
      .filter(Boolean)
      .join(', '),
    load === null ? null : `${Math.round(100 * load)}%`,
    ageMs === null ? null : formatDuration(Math.floor(ageMs / SECOND_MS) * SECOND_MS),
    price,
  ];
}

function poolCells(pool: SiteStatus['pools'][number]) {
  return [
    pool.name,
    pool.runningJobs,
    `${pool.usedCpus}/${pool.cpus}${pool.wholeNodes ? ' in whole nodes' : ''}`,
    pool.memoryBytes && `${formatSize(pool.usedMemoryBytes)}/${formatSize(pool.memoryBytes)}`,
    pool.gpus > 0 ? `${pool.usedGpus}/${pool.gpus} ${pool.gpuTypes?.join(',') ?? ''}`.trim() : null,
    pool.speed,
    pool.features.join(',') || null,
  ];
}

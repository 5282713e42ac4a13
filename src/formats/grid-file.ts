import { dirname } from 'node:path';
import { z } from 'zod';
import { GPU_TYPE, parseGpus } from '../model/gpus.ts';
import { SITE_KINDS, type Grid, type PoolSpec, type SiteSpec } from '../model/grid.ts';
import { totalOf } from '../model/total.ts';
import {
  parseBoolean,
  parseDuration,
  parseInteger,
  parseNumber,
  parseSize,
} from '../model/units.ts';
import { plural } from '../model/words.ts';
import { isLocal, kindName, parseKind } from '../sites/kinds.ts';
import { notifyList, receiversOf } from './notify.ts';
import { checkReach, pathFrom, REACH_FIELDS, reachOf } from './reach.ts';
import { readFileAs } from './text.ts';
import { amount, fields, names, parsed, parseYaml, positive, uniqueNames, word } from './yaml.ts';

const MAX_COUNT = 10_000;
const MAX_POOLS = 100_000;

const pool = fields({
  name: word,
  count: positive(parseInteger)
    .refine((value) => value <= MAX_COUNT, `may be at most ${MAX_COUNT}`)
    .optional(),
  cpus: positive(parseInteger),
  memory: positive(parseSize).optional(),
  gpus: parsed(parseGpus).optional(),
  gpuType: word.regex(GPU_TYPE, 'must be a name such as a100').optional(),
  speed: positive(parseNumber).optional(),
  features: names.optional(),
  node: fields({
    cpus: positive(parseInteger).optional(),
    memory: positive(parseSize).optional(),
    gpus: parsed(parseGpus).optional(),
  }).optional(),
  wholeNodes: parsed(parseBoolean).optional(),
  maxTime: positive(parseDuration).optional(),
  maxCpusPerUser: positive(parseInteger).optional(),
}).superRefine(({ gpus, gpuType, node, wholeNodes }, context) => {
  if (wholeNodes && node && !node.cpus)
    context.addIssue({
      code: 'custom',
      path: ['node', 'cpus'],
      message: 'this is required with wholeNodes',
    });
  const types = new Set([gpus?.gpuType, gpuType, node?.gpus?.gpuType].filter(Boolean));
  const message =
    types.size > 1
      ? `a pool's GPUs have one type, not ${[...types].join(' and ')}; list a pool for each`
      : types.size > 0 && !gpus && 'this is required where a type of GPU is given';
  if (message) context.addIssue({ code: 'custom', path: ['gpus'], message });
});

/** An entry with a `count` stands for several pools. */
function poolsOf(entry: z.infer<typeof pool>): PoolSpec[] {
  const { name, count: copies, memory, gpus, gpuType, node, maxTime, ...rest } = entry;
  const spec = {
    ...rest,
    memoryBytes: memory,
    gpus: gpus?.gpus,
    gpuType: gpus?.gpuType ?? gpuType ?? node?.gpus?.gpuType,
    maxTimeMs: maxTime,
    node: node && { cpus: node.cpus, memoryBytes: node.memory, gpus: node.gpus?.gpus },
  };
  if (copies === undefined) return [{ name, ...spec }];
  return Array.from({ length: copies }, (_, index) => ({ name: `${name}-${index + 1}`, ...spec }));
}

const site = fields({
  name: word,
  kind: parsed(parseKind)
    .meta({ enum: [...SITE_KINDS] })
    .optional(),
  price: amount.optional(),
  bandwidth: positive(parseSize).optional(),
  allow: names.optional(),
  pools: z.array(pool).min(1, 'a site needs at least one pool').optional(),
  background: word.optional(),
  ...REACH_FIELDS,
})
  .superRefine(checkReach)
  .superRefine((stated, context) => {
    if (stated.background === undefined || stated.kind === 'slurm') return;
    const message = `a site of kind ${kindName(stated)} has no use for this; it is for kind slurm`;
    context.addIssue({ code: 'custom', path: ['background'], message });
  })
  .refine((stated) => !isLocal(stated) || stated.pools, {
    path: ['pools'],
    error: 'this is required',
  });

export const gridFile = fields({
  sites: z
    .array(site)
    .min(1, 'a grid needs at least one site')
    .superRefine(uniqueNames('sites'))
    .superRefine(checkPools),
  notify: notifyList.optional(),
});

/** Counts the pools before it makes any, since a short file could ask for billions. */
function checkPools(sites: readonly z.infer<typeof site>[], context: z.RefinementCtx): void {
  const entries = sites.flatMap(({ pools = [] }) => pools);
  if (totalOf(entries, (entry) => entry.count ?? 1) > MAX_POOLS)
    return context.addIssue(`a grid may have at most ${plural(MAX_POOLS, 'pool')}`);
  for (const [index, { pools = [] }] of sites.entries())
    uniqueNames('pools', [index, 'pools'])(pools.flatMap(poolsOf), context);
}

/** Reads a grid file, in YAML or JSON. */
export function readGrid(path: string): Grid {
  return readFileAs(path, (text) => parseGrid(text, dirname(path)), { exact: true });
}

export function parseGrid(text: string, directory = '.'): Grid {
  const file = parseYaml(text, gridFile);
  const sites = file.sites.map(
    ({ name, kind, price, bandwidth, allow, pools = [], background, ...stated }): SiteSpec => ({
      name,
      kind,
      price,
      bytesPerSecond: bandwidth,
      allow,
      pools: pools.flatMap(poolsOf),
      background: background && pathFrom(directory, background),
      reach: reachOf(stated, directory),
    }),
  );
  return { sites, ...(file.notify && { notify: receiversOf(file.notify, directory) }) };
}

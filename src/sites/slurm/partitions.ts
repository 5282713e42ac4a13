import type { SiteSpec } from '../../model/grid.ts';
import { groupBy } from '../../model/group-by.ts';
import { totalOf } from '../../model/total.ts';
import { MEBIBYTE, DAY_MS, SECOND_MS } from '../../model/units.ts';
import { readCount, type Poll } from '../shell/poll.ts';

/** For `sinfo -N -O`. With no width, a value is not cut. */
export const NODE_FORMAT =
  'NodeList:|,PartitionName:|,CPUsState:|,Memory:|,StateLong:|,Gres:|,Features:|,GresUsed:|,Available:';

export interface Node {
  readonly name: string;
  readonly cpus: number;
  readonly busyCpus: number;
  readonly idleCpus: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly idleGpus: number;
  readonly features: readonly string[];
  readonly up: boolean;
}

export interface Partition {
  readonly name: string;
  readonly isDefault: boolean;
  readonly up: boolean;
  readonly allowed: boolean;
  readonly preemptible: boolean;
  readonly hasDefaultMemory: boolean;
  readonly maxTimeMs: number;
  readonly nodes: readonly Node[];
}

/** The partitions that have nodes, from the output of `scontrol`, `sinfo` and `id`. */
export function readPartitions(poll: Pick<Poll, 'lines'>, spec: SiteSpec): Partition[] {
  const rows = groupBy(poll.lines('node'), (line) => line.split('|')[1]);
  const userGroups = poll.lines('groups')[0]?.split(' ') ?? [];
  return poll.lines('partition').flatMap((line) => {
    const pairs = [...line.matchAll(/(\w+)=(\S*)/g)];
    const fields = new Map(pairs.map(([, name, value]) => [name!, value!]));
    const own = rows.get(fields.get('PartitionName'));
    const state = own?.[0]?.split('|')[8];
    if (state) fields.set('State', state.toUpperCase());
    const nodes = own?.map(parseNode);
    return nodes ? [parsePartition(fields, nodes, userGroups, spec)] : [];
  });
}

/** The GPUs in a list such as `gpu:a100:2(S:0),mps:200`. A job's request may have a prefix, and omit a count of 1. */
export function gpusInGres(gres = ''): number {
  return totalOf(gres.replace(/\(.*?\)/g, '').split(','), (entry) => {
    const [name, ...rest] = entry.replace(/^gres[:/]/, '').split(/[:=]/);
    if (name !== 'gpu') return 0;
    return /^\d+$/.test(rest.at(-1) ?? '') ? readCount(rest.at(-1)) : 1;
  });
}

function parseNode(line: string): Node {
  const [name = '', , counts = '', memory, state = '', gres = '', features = '', used] =
    line.split('|');
  const [busyCpus = 0, idleCpus = 0, , cpus = 0] = counts.split('/').map(readCount);
  const up = !/down|drain|fail|maint|reserved|future|inval|unknown|\*/.test(state);
  const gpus = gpusInGres(gres);
  return {
    name,
    cpus,
    busyCpus: Math.min(busyCpus, cpus),
    idleCpus: up ? idleCpus : 0,
    // 1 is what Slurm says where memory has not been configured.
    memoryBytes: readCount(memory) > 1 ? readCount(memory) * MEBIBYTE : 0,
    gpus,
    idleGpus: up ? Math.max(0, gpus - gpusInGres(used)) : 0,
    features: features.split(',').filter((feature) => feature && feature !== '(null)'),
    up,
  };
}

function parsePartition(
  fields: ReadonlyMap<string, string>,
  nodes: readonly Node[],
  userGroups: readonly string[],
  { reach }: SiteSpec,
): Partition {
  const lists = (field: string, name: string) => fields.get(field)?.split(',').includes(name);
  const open = (field: string) => !fields.has(field) || fields.get(field) === 'ALL';
  // The default account and QOS are not known, so a partition that lists some is taken to be others'.
  const admits = (kind: string, name = '') =>
    (open(`Allow${kind}`) || lists(`Allow${kind}`, name)) && !lists(`Deny${kind}`, name);
  const isDefault = fields.get('Default') === 'YES';
  const admitsOurs = (kind: string, name: string | undefined) =>
    Boolean(admits(kind, name)) || (isDefault && name === undefined);
  return {
    name: fields.get('PartitionName') ?? '',
    isDefault,
    up: fields.get('State') === 'UP',
    allowed:
      (open('AllowGroups') || userGroups.some((group) => lists('AllowGroups', group))) &&
      admitsOurs('Accounts', reach?.account) &&
      admitsOurs('Qos', reach?.qos) &&
      fields.get('RootOnly') !== 'YES' &&
      fields.get('ReqResv') !== 'YES',
    preemptible: (fields.get('PreemptMode') ?? 'OFF') !== 'OFF',
    hasDefaultMemory: Number(fields.get('DefMemPerCPU') ?? fields.get('DefMemPerNode')) > 0,
    maxTimeMs: readTimeLimit(fields.get('MaxTime')) ?? Infinity,
    nodes,
  };
}

/** Reads `[[days-]hours:]minutes:seconds`. Any word, such as `UNLIMITED`, is no limit. */
export function readTimeLimit(text = ''): number | undefined {
  const [, days = 0, hours = 0, minutes, seconds] =
    /^(?:(?:(\d{1,6})-)?(\d\d?):)?(\d\d?):(\d\d)$/.exec(text) ?? [];
  if (!minutes) return undefined;
  return +days * DAY_MS + (+hours * 3600 + +minutes * 60 + Number(seconds)) * SECOND_MS;
}

import type { Limits, NameList, PartitionRules } from '../../model/cluster-rules.ts';
import type { GrantRules } from '../../model/grants.ts';
import type { PoolSpec } from '../../model/grid.ts';
import { DAY_MS, MINUTE_MS, SECOND_MS } from '../../model/units.ts';
import { readCount, type Poll } from '../shell/poll.ts';
import type { Config } from './config.ts';
import { readFields, type Fields } from './fields.ts';
import { readGrants } from './grants.ts';
import { guessNodes, readNodes, unseenNode, type Node } from './nodes.ts';

export interface Partition extends PartitionRules {
  readonly up: boolean;
  readonly preemptible: boolean;
  readonly grants: GrantRules;
  readonly nodes: readonly Node[];
}

/** The partitions that have nodes, from the output of `scontrol`, `id` and, unless they are hidden, `sinfo`. */
export function readPartitions(
  { lines }: Pick<Poll, 'lines'>,
  config: Config,
  nodesAreHidden: boolean,
): Partition[] {
  const records = lines('partition').map(readFields);
  const members = nodesAreHidden ? guessNodes(records) : readNodes(lines('node'));
  const userGroups = lines('groups')[0]?.split(' ') ?? [];
  return records.flatMap((fields) => {
    const own = members.get(fields.get('PartitionName'));
    return own
      ? parsePartition(new Map([...fields, ...(own.settings ?? [])]), own.nodes, userGroups, config)
      : [];
  });
}

/** Where `PrivateData` hides the partitions, a listed pool is taken at its word. */
export function unseenPartition({ name, cpus, gpus }: PoolSpec, config: Config): Partition {
  const nodes = [unseenNode(name, { cpus, gpus })];
  return parsePartition(readFields(`PartitionName=${name} State=UP`), nodes, [], config);
}

function parsePartition(
  fields: Fields,
  nodes: readonly Node[],
  userGroups: readonly string[],
  config: Config,
): Partition {
  const is = (field: string) => fields.get(field) === 'YES';
  const groups = nameList(fields, 'Groups')?.names;
  const isOurs = groups?.some((name) => userGroups.some((ours) => ours.toLowerCase() === name));
  const forOthers =
    (is('RootOnly') && 'is only for root') ||
    (isOurs === false && `is only for the groups ${fields.get('AllowGroups')}`);
  const apart =
    (is('ReqResv') && 'takes only jobs with a reservation') ||
    (is('Hidden') && !is('Default') && 'is hidden');
  const limits = readLimits(fields, config);
  const sharing = fields.get('OverSubscribe') ?? '';
  return {
    name: fields.get('PartitionName') ?? '',
    isDefault: is('Default'),
    closed: (!config.isPrivileged && forOthers) || undefined,
    onlyByName: forOthers || apart || undefined,
    accounts: nameList(fields, 'Accounts'),
    qosNames: nameList(fields, 'Qos'),
    qos: fields.get('QoS')?.replace('N/A', '') || undefined,
    limits,
    grants: readGrants(fields, config.grantSettings, limits, nodes),
    wholeNodes: sharing === 'EXCLUSIVE' || (config.givesWholeNodes && !sharing.startsWith('FORCE')),
    isForGpus: nodes.every(({ gpus }) => gpus > 0),
    up: fields.get('State')?.toLowerCase() === 'up',
    preemptible: (fields.get('PreemptMode') ?? 'OFF') !== 'OFF',
    nodes,
  };
}

function nameList(fields: Fields, kind: string): NameList | undefined {
  const allowed = fields.get(`Allow${kind}`) ?? 'ALL';
  const list = allowed === 'ALL' ? fields.get(`Deny${kind}`) : allowed;
  return list ? { allows: allowed !== 'ALL', names: list.toLowerCase().split(',') } : undefined;
}

function readLimits(fields: Fields, config: Config): Limits {
  const counts = (...names: string[]) =>
    Object.fromEntries(
      names.map((name) => [name, readCount(fields.get(name))] as const).filter(([, n]) => n > 0),
    );
  const memory = counts('MaxMemPerNode', 'MaxMemPerCPU');
  const timeMs = readTimeLimit(fields.get('MaxTime'));
  const defaultMs = readTimeLimit(fields.get('DefaultTime'));
  return {
    ...(defaultMs !== undefined && { DefaultTime: defaultMs / MINUTE_MS }),
    ...counts('MinNodes', 'MaxNodes', 'MaxCPUsPerNode'),
    ...(Object.keys(memory).length > 0 ? memory : config.memoryLimits),
    ...(timeMs !== undefined && { MaxTime: timeMs / MINUTE_MS }),
  };
}

/** Reads `[[days-]hours:]minutes:seconds`. Any word, such as `UNLIMITED`, is no limit. */
export function readTimeLimit(text = ''): number | undefined {
  const [, days = 0, hours = 0, minutes, seconds] =
    /^(?:(?:(\d{1,6})-)?(\d\d?):)?(\d\d?):(\d\d)$/.exec(text) ?? [];
  if (!minutes) return undefined;
  return +days * DAY_MS + (+hours * 3600 + +minutes * 60 + Number(seconds)) * SECOND_MS;
}

/** Reads the user's associations and the cluster's QOS, from `scontrol show assoc_mgr` and, if it answers, `sacctmgr`. */
import type { Association, ClusterRules, Limits, Qos } from '../../model/cluster-rules.ts';
import type { Poll } from '../shell/poll.ts';
import type { Config } from './config.ts';
import { readFields, type Fields } from './fields.ts';

/** For `sacctmgr`, which alone has each association's QOS, and the flags and some limits of those. */
export const ASSOCIATION_FIELDS = 'Cluster,Account,Partition,QOS,DefaultQOS';
export const QOS_FIELDS =
  'Name,Flags,MaxTRESPU,MaxTRESPA,MaxSubmitPU,MaxSubmitPA,MaxJobsPU,MaxJobsPA';

const LIMIT = /^(Grp|Max|MinTRES)/;
/** What a unit is in MiB. */
const UNITS: Record<string, number> = { K: 2 ** -10, M: 1, G: 2 ** 10, T: 2 ** 20, P: 2 ** 30 };

type Accounts = Pick<ClusterRules, 'account' | 'associations' | 'qosList'>;

export function readAssociations({ lines }: Pick<Poll, 'lines'>, config: Config): Accounts {
  const { enforced } = config;
  if (!enforced.includes('associations')) return { associations: [], qosList: [] };
  const records = lines('limit').map(readFields);
  const rows = (word: string) => lines(word).map((line) => line.split('|'));
  const user = records.find((record) => record.has('DefAccount'));
  const mayUseAnyQos =
    !enforced.includes('qos') ||
    config.isPrivileged ||
    /^(Operator|Administrator)/.test(user?.get('AdminLevel') ?? '');
  const limitsOf = (fields: Fields) => (enforced.includes('limits') ? readLimits(fields) : {});
  const spent = (fields: Fields) => (enforced.includes('limits') ? usedUp(fields) : undefined);
  const ofAccounts = new Map(
    records.flatMap((each) => (each.get('UserName') === '' ? [[each.get('Account'), each]] : [])),
  );
  const associationRows = rows('association').filter(([name]) => name === config.name);
  const qosRows = new Map(rows('qos').map(([name, ...rest]) => [name, rest]));

  const associationOf = (own: Fields): Association => {
    const [account, partition] = [own.get('Account')!, own.get('Partition') ?? ''];
    const lineage = lineageOf(own, ofAccounts);
    const above = lineage.flatMap((name) => ofAccounts.get(name) ?? []);
    const row = associationRows.find((each) => each[1] === account && each[2] === partition);
    const qosNames = row?.[3] ? row[3].split(',') : undefined;
    const onlyQos = qosNames?.length === 1 ? qosNames[0] : undefined;
    return {
      account,
      partition: partition || undefined,
      parents: config.listsCoverSubaccounts ? lineage.slice(1) : [],
      qosNames: mayUseAnyQos ? undefined : qosNames,
      defaultQos: row && (row[4] ? row[4] : (onlyQos ?? 'normal')),
      limits: above.map(limitsOf).reduce(withGroupLimits, limitsOf(own)),
      usedUp: [own, ...above].map(spent).find(Boolean),
    };
  };
  const qosOf = (fields: Fields): Qos => {
    const name = withoutId(fields.get('QOS'));
    const [flags, ...values] = qosRows.get(name) ?? [];
    // Those for each user take the place of an association's MaxSubmitJobs and MaxJobs.
    const names = [
      'MaxTRESPU',
      'MaxTRESPA',
      'MaxSubmitJobs',
      'MaxSubmitJobsPA',
      'MaxJobs',
      'MaxJobsPA',
    ];
    const more = names.map((key, index) => [key, values[index] ?? ''] as const);
    const limits = limitsOf(new Map([...fields, ...more]));
    return { name, flags: flags?.split(','), limits, usedUp: spent(fields) };
  };
  return {
    account: user?.get('DefAccount'),
    associations: records
      .filter((each) => each.get('Account') && each.get('UserName'))
      .map(associationOf)
      .sort((a, b) => `${a.account} ${a.partition}`.localeCompare(`${b.account} ${b.partition}`)),
    qosList: records.filter((each) => each.has('QOS')).map(qosOf),
  };
}

const withoutId = (text = '') => text.replace(/\(.*/, '');

/** An association's account, and those above it. `PrivateData` may hide their records, and `Lineage` came with 23.11. */
function lineageOf(own: Fields, ofAccounts: ReadonlyMap<string | undefined, Fields>): string[] {
  const account = own.get('Account')!;
  const path = own.get('Lineage')?.split('/') ?? [];
  const names = new Set([account, ...path.slice(1, Math.max(0, path.indexOf(account))).reverse()]);
  for (const name of names)
    names.add(withoutId(ofAccounts.get(name)?.get('ParentAccount')) || 'root');
  return [...names];
}

/** Each limit in fields such as `MaxWallPJ=60` and `GrpTRES=cpu=8(2),mem=4G`, with what is used of it. */
function* eachLimit(fields: Fields): Generator<[name: string, limit: number, used: number]> {
  for (const [key, list] of fields)
    for (const item of LIMIT.test(key) ? list.split(',') : []) {
      const [, resource, number, unit = 'M', used] =
        /^(?:(.+)=)?(\d+(?:\.\d+)?)([KMGTP])?(?:\((.*)\))?$/.exec(item) ?? [];
      if (number)
        yield [resource ? `${key} ${resource}` : key, +number * UNITS[unit]!, Number(used)];
    }
}

function readLimits(fields: Fields): Limits {
  return Object.fromEntries([...eachLimit(fields)].map(([name, limit]) => [name, limit]));
}

function usedUp(fields: Fields): string | undefined {
  return [...eachLimit(fields)].find(
    ([name, limit, used]) => /^Grp(TRESMins|Wall)/.test(name) && used >= limit,
  )?.[0];
}

/** An association inherits its parents' other limits, but their group limits hold beside its own. */
function withGroupLimits(own: Limits, parent: Limits): Limits {
  const tighter = Object.entries(parent).filter(
    ([name, limit]) => name.startsWith('Grp') && limit < (own[name] ?? Infinity),
  );
  return { ...own, ...Object.fromEntries(tighter) };
}

/** Whether a partition takes a job, by Slurm's own order of rules. What is not known is left for `sbatch` to refuse. */
import type {
  Association,
  Charge,
  ClusterRules,
  Limits,
  NameList,
  PartitionRules,
  Qos,
} from '../../model/cluster-rules.ts';
import { groupBy } from '../../model/group-by.ts';
import type { JobSpec } from '../../model/job.ts';
import { formatSize, MEBIBYTE, MINUTE_MS } from '../../model/units.ts';
import { listSome, plural } from '../../model/words.ts';

export type Size = Pick<JobSpec, 'cpus' | 'memoryBytes' | 'gpus' | 'gpuType' | 'nodes' | 'layout'>;

type Accounts = Omit<ClusterRules, 'partitions' | 'pools'>;

/** On what terms a partition takes a job. */
export interface Terms {
  /** The partition's own, and those of the association and the QOS. */
  readonly limits: Limits;
  readonly longestMs: number;
  /** Those of the association and the QOS that are known to apply. */
  readonly shared: readonly HeldLimit[];
  readonly association: Association | undefined;
  readonly usedUp: string | undefined;
}

export interface HeldLimit {
  readonly limit: string;
  readonly value: number;
  /** The same for the jobs that Slurm counts together. */
  readonly holder: string;
}

/** The flags by which a QOS lifts a partition's own limits. */
const LIFTED_BY = new Map([
  ['MaxTime', 'PartitionTimeLimit'],
  ['MaxNodes', 'PartitionMaxNodes'],
  ['MinNodes', 'PartitionMinNodes'],
]);
/** A job that passes one of these by itself never starts. */
export const TOTAL_LIMITS = ['MaxTRESPJ', 'MaxTRESPU', 'MaxTRESPA', 'GrpTRES'];

/**
 * The terms, or why there are none. With no `size`, only access is judged.
 * @param named whether the job names the partition, which then gets the benefit of any doubt.
 */
export function termsAt(
  rules: Accounts,
  partition: PartitionRules,
  charge: Charge,
  { size, named = false }: { size?: Size; named?: boolean } = {},
): Terms | string {
  const refusal = (why: string) => `the partition ${partition.name} ${why}`;
  if (partition.closed) return refusal(partition.closed);
  const account = (charge.account ?? rules.account)?.toLowerCase();
  const ours = rules.associations.filter((each) => each.account === account);
  const association =
    ours.find((each) => each.partition === partition.name) ?? ours.find((each) => !each.partition);
  if (ours.length > 0 && !association)
    return refusal(`is not among those of the account ${account}`);

  const inDoubt = named || partition.isDefault;
  const lineage = account === undefined ? [] : [account, ...(association?.parents ?? [])];
  if (!admits(partition.accounts, lineage) && !(inDoubt && !association))
    return refusal(account ? `does not take the account ${account}` : 'is only for some accounts');

  const stated = (charge.qos ?? rules.qos ?? association?.defaultQos)?.toLowerCase().split(',');
  const held = (name: string) => association?.qosNames?.includes(name) ?? true;
  // If the site's own QOS is wrong, that is a fault of the site, which `sbatch` will report.
  if (charge.qos !== undefined && !stated!.some(held))
    return `the account ${account} has no QOS ${charge.qos} in the partition ${partition.name}`;
  const admitted = (stated ?? ['normal']).filter((name) => admits(partition.qosNames, [name]));
  if (admitted.length === 0 && (stated || !inDoubt))
    return refusal(`does not take the QOS ${stated?.join() ?? 'normal'}`);

  // Where the job's QOS is not known, it may be any.
  const candidates = rules.qosList.filter(({ name }) => !stated || admitted.includes(name));
  const answers = (candidates.length > 0 ? candidates : [undefined]).flatMap((qos) =>
    limitsUnder(rules, partition, association, qos).map((limits) => {
      const why = size && whyTooMuch(limits, size);
      if (why) return refusal(why);
      const usedUp = association?.usedUp ?? (stated && qos?.usedUp);
      const known = candidates.length === 1 ? qos : undefined;
      const shared = heldLimits(rules, partition, association, known);
      return { limits, shared, longestMs: longestMs(limits, size), association, usedUp };
    }),
  );
  const granted = answers.filter((answer) => typeof answer !== 'string');
  return granted.sort((a, b) => b.longestMs - a.longestMs || 0)[0] ?? answers[0]!;
}

/** Why the user cannot run anything under this account or QOS, if that is known. */
export function whyNotCharged(rules: Accounts, { account, qos }: Charge): string | undefined {
  const { associations, qosList } = rules;
  const lacks = (kind: string, name: string, names: readonly string[]) =>
    `the cluster gives this user no ${kind} "${name}", only ${listSome([...new Set(names)], 10)}`;
  if (associations.length === 0) return undefined;
  const wanted = (account ?? rules.account)?.toLowerCase();
  const ours = associations.filter((each) => each.account === wanted);
  const accounts = associations.map((each) => each.account);
  if (account !== undefined && ours.length === 0) return lacks('account', account, accounts);
  const held = ours.flatMap(({ qosNames }) => qosNames ?? qosList.map(({ name }) => name));
  if (qos === undefined || held.length === 0) return undefined;
  const names = qos.toLowerCase().split(',');
  return names.some((name) => held.includes(name)) ? undefined : lacks('QOS', qos, held);
}

/** Each account and QOS that a job could name. */
export function chargesOf({ associations, qosList }: Accounts): Charge[] {
  const any = qosList.map(({ name }) => name);
  return [...groupBy(associations, ({ account }) => account)].flatMap(([account, own]) =>
    [...new Set(own.flatMap(({ qosNames = any }) => qosNames))].map((qos) => ({ account, qos })),
  );
}

function admits(list: NameList | undefined, names: readonly string[]): boolean {
  return !list || names.some((name) => list.names.includes(name)) === list.allows;
}

/** The first to set a limit decides it. If the QOS's flags are not known, either order is possible. */
function limitsUnder(
  { qosList }: Accounts,
  partition: PartitionRules,
  association: Association | undefined,
  qos: Qos | undefined,
): Limits[] {
  const own = Object.entries(partition.limits).filter(
    ([name]) => !qos?.flags?.some((flag) => flag === LIFTED_BY.get(name)),
  );
  const base = { ...Object.fromEntries(own), ...association?.limits };
  const ofPartition = qosList.find(({ name }) => name === partition.qos)?.limits;
  const usual = { ...base, ...qos?.limits, ...ofPartition };
  const overriding = { ...base, ...ofPartition, ...qos?.limits };
  if (!qos?.flags) return [usual, overriding];
  return [qos.flags.includes('OverPartQOS') ? overriding : usual];
}

/** As `limitsUnder`, with whose each limit is. */
function heldLimits(
  { qosList }: Accounts,
  partition: PartitionRules,
  association: Association | undefined,
  qos: Qos | undefined,
): HeldLimit[] {
  const { account, partition: only, limits = {} } = association ?? {};
  const ofQos = [qos, qosList.find(({ name }) => name === partition.qos)];
  if (qos?.flags?.includes('OverPartQOS')) ofQos.reverse();
  const held = new Map<string, HeldLimit>();
  // A group limit may be that of an account above several of ours, so equal ones count as one.
  for (const [limit, value] of Object.entries(limits))
    held.set(limit, { limit, value, holder: limit.startsWith('Grp') ? '' : `${account} ${only}` });
  for (const { name, limits: own } of ofQos.filter((each) => each !== undefined))
    for (const [limit, value] of Object.entries(own))
      held.set(limit, { limit, value, holder: limit.endsWith('PA') ? `${name} ${account}` : name });
  return [...held.values()];
}

/** What the job takes at the least, by TRES. A plain command may be given fewer nodes than it names. */
function amountsOf({ cpus, memoryBytes = 0, gpus = 0, gpuType, nodes = 1, layout }: Size) {
  return new Map([
    ['cpu', Math.ceil(cpus)],
    ['mem', Math.ceil(memoryBytes / MEBIBYTE)],
    ['node', layout ? nodes : 1],
    ['gres/gpu', gpus],
    ...(gpuType ? [[`gres/gpu:${gpuType}`, gpus] as const] : []),
  ]);
}

function longestMs(limits: Limits, size: Size | undefined): number {
  const byUse = [...(size ? amountsOf(size) : [])].map(
    ([resource, amount]) => (limits[`MaxTRESMinsPJ ${resource}`] ?? Infinity) / amount || Infinity,
  );
  const { MaxTime = Infinity, MaxWallPJ = Infinity } = limits;
  return Math.floor(Math.min(MaxTime, MaxWallPJ, ...byUse)) * MINUTE_MS;
}

function whyTooMuch(limits: Limits, size: Size): string | undefined {
  const mostNodes = size.layout?.mostNodes ?? size.nodes ?? 1;
  const aliases: Record<string, readonly string[]> = {
    cpu: ['MaxCPUsPerNode'],
    mem: ['MaxMemPerNode'],
  };
  for (const [resource, amount] of amountsOf(size)) {
    const of = (name: string) => `${name} ${resource}`;
    const says = (what: string, name: string, unit = '') =>
      `${what} ${amountText(resource, limits[name]!)}${unit} (${limitName(name)})`;
    const isNodes = resource === 'node';
    const total = [...TOTAL_LIMITS.map(of), ...(isNodes ? ['MaxNodes'] : [])].find(
      (name) => amount > (limits[name] ?? Infinity),
    );
    if (total) return says('gives a job at most', total);
    const perNode = [of('MaxTRESPN'), ...(aliases[resource] ?? [])].find(
      (name) => amount > mostNodes * (limits[name] ?? Infinity),
    );
    if (perNode) return says('gives a job at most', perNode, ' on a node');
    // A job that names no memory gets a default, and one with whole nodes all their CPUs.
    if ((resource === 'mem' && amount === 0) || (resource === 'cpu' && size.layout?.exclusive))
      continue;
    const least = [of('MinTRESPJ'), ...(isNodes ? ['MinNodes'] : [])].find(
      (name) => (isNodes ? mostNodes : amount) < (limits[name] ?? 0),
    );
    if (least) return says('takes only jobs of at least', least);
  }
  return undefined;
}

/** A limit as `sacctmgr` heads it. */
export const limitName = (limit: string) => limit.replace(/(PJ)? .*/, '').replace(/PN$/, 'PerNode');

export function amountText(resource: string, amount: number): string {
  if (resource === 'mem') return `${formatSize(amount * MEBIBYTE)} of memory`;
  const gpu = resource.replace(/^gres\/gpu:?(.*)/, '$1 GPU').trim();
  return plural(amount, resource === 'cpu' ? 'CPU' : gpu);
}

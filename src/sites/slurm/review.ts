/** What `doctor` says of a cluster's rules, each with its remedy. */
import type { PoolRules } from '../../model/cluster-rules.ts';
import type { Downtime } from '../../model/conditions.ts';
import type { PoolSpec } from '../../model/grid.ts';
import { formatDuration, MEBIBYTE, MINUTE_MS } from '../../model/units.ts';
import { listSome, plural } from '../../model/words.ts';
import type { Failure } from '../batch/dialect.ts';
import { readLines } from '../shell/poll.ts';
import { quoteAll } from '../shell/shell-text.ts';
import type { Launch, Review } from '../site.ts';
import type { Cluster } from './cluster.ts';
import { SHARED_LIMITS } from './conditions.ts';
import { readFailure } from './failures.ts';
import { flagValue } from './flags.ts';
import { grantNotes } from './grant-notes.ts';
import { LARGEST_ARRAY } from './queue.ts';
import { requestFor } from './request.ts';
import { routesTo, type Route } from './routes.ts';
import { amountText, limitName, whyNotCharged } from './terms.ts';

const SUBMIT_LIMITS = ['MaxSubmitJobs', 'MaxSubmitJobsPA', 'GrpSubmitJobs'];
/** More than the limit that Slurm is given for a tiny job. */
const TINY_JOB_MS = 4 * MINUTE_MS;

/** @param run runs a script that may use `call`. */
export async function review(
  cluster: Cluster,
  run: (script: string) => Promise<string>,
): Promise<Review> {
  const { rules, spec } = cluster;
  const wrongCharge = whyNotCharged(rules, rules);
  if (wrongCharge) {
    const fault = `${wrongCharge}; correct "account" or "qos" in the grid file`;
    return { notes: [], faults: [fault], tinyJobs: new Map() };
  }
  if (cluster.hidden === 'partitions' && spec.pools.length === 0) {
    const fault = `PrivateData hides its partitions; list them under "pools" in the grid file, each with its name and "cpus"`;
    return { notes: [], faults: [fault], tinyJobs: new Map() };
  }

  const [notes, faults, unused] = [clusterNotes(cluster), [] as string[], [] as string[]];
  const tinyJobs = new Map<string, Launch['needs']>();
  const found = cluster.pools;
  let notNow: string | undefined;
  const poolsByNote = new Map<string, string[]>();
  for (const pool of rules.pools) {
    const { routes, refusal = 'it is no partition, and the cluster has no default one' } = routesTo(
      rules,
      pool,
      {},
    );
    const [route] = routes.toSorted((a, b) => b.longestMs - a.longestMs || 0);
    const shape = found.find(({ name }) => name === pool.name);
    const needs = routes[0] && tinyJob(routes[0]);
    const failure = needs && (await trySubmitting(cluster, pool.name, needs, run, notes));
    const isFull = failure?.kind === 'queue-full';
    const why = needs ? !isFull && failure?.message : refusal;
    const downtime = pool.downtimes?.find(
      ({ startMs, endMs }) => startMs < Date.now() + TINY_JOB_MS && endMs > Date.now(),
    );
    if (why)
      (pool.listed ? faults : unused).push(
        `the pool ${pool.name} ${needs ? 'refuses a tiny job' : 'takes no ordinary job'}: ${why}`,
      );
    else if (isFull) notNow = failure.message;
    else if (downtime && flagValue(spec.reach ?? {}, 'reservation') === undefined)
      notNow = describeDowntime(downtime);
    else tinyJobs.set(pool.name, needs!);
    for (const note of route && shape ? poolNotes(cluster, pool, shape, route) : [])
      poolsByNote.set(note, [...(poolsByNote.get(note) ?? []), pool.name]);
  }
  for (const [note, pools] of poolsByNote) notes.push(`${listSome(pools, 10)}: ${note}`);
  (tinyJobs.size > 0 || notNow ? notes : faults).push(...unused);
  const advice = 'look at "account", "qos", "flags" and "pools" in the grid file';
  return {
    notes: [...new Set(notes)],
    faults: faults.length > 0 ? [...faults, advice] : [],
    notNow: tinyJobs.size > 0 ? undefined : notNow,
    tinyJobs,
  };
}

function describeDowntime({ name, startMs, endMs }: Downtime): string {
  const nowMs = Date.now();
  const from = startMs > nowMs ? `in ${formatDuration(startMs - nowMs)}, ` : '';
  return `the reservation ${name} takes all the nodes ${from}for ${formatDuration(endMs - Math.max(nowMs, startMs))}`;
}

/** The least that the partition takes. */
function tinyJob({ limits, partition }: Route): Launch['needs'] {
  const least = (resource: string) => limits[`MinTRESPJ ${resource}`] ?? 0;
  const nodes = Math.max(1, least('node'), limits.MinNodes ?? 0);
  const typed = Object.keys(limits).find((name) => name.startsWith('MinTRESPJ gres/gpu:'));
  return {
    nodes,
    cpus: Math.max(nodes, least('cpu')),
    memoryBytes: least('mem') * MEBIBYTE,
    gpus: Math.max(+partition.isForGpus, least('gres/gpu'), limits[typed ?? ''] ?? 0),
    gpuType: typed?.split(':')[1],
    features: [],
  };
}

/** Why `sbatch --test-only` refuses the job, if it does for good or for a full quota. */
async function trySubmitting(
  cluster: Cluster,
  pool: string,
  needs: Launch['needs'],
  run: (script: string) => Promise<string>,
  notes: string[],
): Promise<Failure | undefined> {
  const request = requestFor({ pool, needs, limitMs: MINUTE_MS }, cluster, 0);
  const reply = await run(`call sbatch --test-only ${quoteAll(request)} --wrap=true; true`);
  const [, status, output = ''] = /^(\d+) (.*)/.exec(readLines(reply)('failure')[0] ?? '') ?? [];
  if (!status) return undefined;
  const { kind, message } = readFailure(status, output);
  if (
    cluster.hidden === 'partitions' &&
    /invalid partition/i.test(message) &&
    !cluster.noPartitions.has(pool)
  ) {
    cluster.noPartitions.add(pool);
    notes.push(`${pool}: ${noPartition('the default partition')}`);
    return trySubmitting(cluster, pool, needs, run, notes);
  }
  if (kind === 'queue-full') notes.push(`${pool}: ${message}; jobs wait, or go elsewhere`);
  // The test also fails while the nodes are down or reserved, which a real job would wait out.
  const isPassing = /node configuration/.test(message) && !cluster.allNodesUp(pool);
  return kind === 'no-answer' || isPassing ? undefined : { kind, message };
}

const noPartition = (instead: string) =>
  `no partition has this name, so it stands for ${instead}; name it as a partition to use another`;

function clusterNotes({ config, hidden, rules }: Cluster): string[] {
  const { maxArraySize = Infinity } = config;
  const lacksQos = rules.associations.length > 0 && rules.qosList.some(({ flags }) => !flags);
  return [
    maxArraySize < LARGEST_ARRAY &&
      `MaxArraySize is ${maxArraySize}, so larger arrays are sent in parts`,
    hidden === 'nodes' &&
      `PrivateData hides the nodes, so their sizes are guessed and their features are not known; list "pools" with "node" and "features" to state them`,
    hidden === 'partitions' &&
      `PrivateData hides the partitions, so the listed pools are taken as they are stated; give each its "maxTime" and "node"`,
    lacksQos &&
      `sacctmgr does not answer, so some limits show only when Slurm refuses a job; state "qos" in the grid file to have its limits known`,
    hidden !== 'partitions' &&
      !rules.partitions.some(({ isDefault }) => isDefault) &&
      'it has no default partition; Gridlark names one for each job, and a listed pool must have the name of one',
    config.hasSubmitFilter &&
      'a job_submit filter may refuse or change jobs, which shows only when they are submitted',
  ].filter((note) => note !== false);
}

function poolNotes(
  { spec, rules }: Cluster,
  { name, own, listed, downtimes = [] }: PoolRules,
  found: PoolSpec,
  { limits, longestMs, partition, usedUp }: Route,
): string[] {
  const stated = spec.pools.find((pool) => pool.name === name);
  const tightest = (names: readonly string[]) =>
    names.filter((each) => each in limits).sort((a, b) => limits[a]! - limits[b]!)[0];
  const submitted = tightest(SUBMIT_LIMITS);
  const running = tightest(['MaxJobs', 'MaxJobsPA', 'GrpJobs']);
  const amountsBy = (kinds: readonly string[], ofNodes: readonly string[] = []) =>
    ['cpu', 'mem', 'node', 'gres/gpu'].flatMap((resource) => {
      const names = kinds.map((limit) => `${limit} ${resource}`);
      const limit = tightest(resource === 'node' ? [...names, ...ofNodes] : names);
      return limit ? `${amountText(resource, limits[limit]!)} (${limitName(limit)})` : [];
    });
  const [sizes, totals] = [amountsBy(['MaxTRESPJ'], ['MaxNodes']), amountsBy(SHARED_LIMITS)];
  const isByQos = longestMs < (limits.MaxTime ?? Infinity) * MINUTE_MS;
  const isForGpus = (pool: PoolRules) =>
    rules.partitions.some((each) => each.name === pool.own[0] && each.isForGpus);
  const isKept = partition.isForGpus && !listed && !rules.pools.every(isForGpus);
  return [
    listed && !own.includes(name) && noPartition(`the partition ${own.join()}`),
    stated &&
      stated.cpus > found.cpus &&
      `it is listed with ${plural(stated.cpus, 'CPU')}, and its partition has ${found.cpus}; lower "cpus"`,
    (listed?.maxTimeMs ?? 0) > longestMs &&
      `it is listed with more time than Slurm allows; lower "maxTime"`,
    isByQos &&
      `a job may run for ${formatDuration(longestMs)} at most (MaxWall); another "qos" or "account" may allow more`,
    found.wholeNodes &&
      'each job is given whole nodes, and is priced for them; list a partition that shares nodes for small jobs',
    isKept &&
      'it is kept for jobs that need GPUs; list it under "pools", or name it with --partition, to run others there',
    sizes.length > 0 && `a job may have at most ${sizes.join(', ')}`,
    (limits.MinNodes ?? 0) > 1 &&
      `a job must have at least ${limits.MinNodes!} nodes (MinNodes); ask for them with --nodes`,
    limits.MaxCPUsPerNode &&
      `all jobs together may use ${plural(limits.MaxCPUsPerNode, 'CPU')} of a node (MaxCPUsPerNode), so only those are counted`,
    ...(partition.grants ? grantNotes(partition.grants, found) : []),
    totals.length > 0 &&
      `all your jobs together may have at most ${totals.join(', ')} at a time; the others wait, or go elsewhere`,
    ...downtimes.map(
      (each) =>
        `${describeDowntime(each)}; a job whose limit reaches into that waits, or goes elsewhere`,
    ),
    submitted &&
      `Slurm takes ${plural(limits[submitted]!, 'job')} at a time (${submitted}); the others wait, or go elsewhere`,
    running && `Slurm runs ${plural(limits[running]!, 'job')} at a time (${running})`,
    usedUp &&
      `the allocation is used up (${usedUp}), so jobs will wait; ask the centre for more, or use another "account"`,
  ].filter((note) => typeof note === 'string');
}

import { expect, test } from 'vitest';
import { Outcomes } from '../batch/outcome.ts';
import { readLines } from '../shell/poll.ts';
import { Cluster } from './cluster.ts';
import { causeOf, readFailure } from './failures.ts';
import { requestFor } from './request.ts';

const [GIB, HOUR] = [2 ** 30, 3_600_000];
const SURVEY = `groups staff physics
partition PartitionName=batch AllowGroups=ALL Default=YES MaxTime=12:00:00 State=UP
partition PartitionName=debug MaxTime=00:30:00 State=UP
partition PartitionName=long AllowGroups=physics MaxTime=7-00:00:00 State=UP
partition PartitionName=gpu AllowAccounts=ours,theirs MaxTime=UNLIMITED State=UP
partition PartitionName=owners AllowGroups=chemistry MaxTime=UNLIMITED State=UP
partition PartitionName=paid DenyAccounts=ours MaxTime=UNLIMITED State=UP
partition PartitionName=spare PreemptMode=REQUEUE MaxTime=UNLIMITED State=UP
partition PartitionName=retired MaxTime=UNLIMITED State=DOWN
${['batch', 'debug', 'owners', 'paid', 'spare', 'retired']
  .map(
    (partition) => `node n1|${partition}|12/20/0/32|65536|mixed|(null)|avx2
node n2|${partition}|0/0/16/16|32768|down*|(null)|avx2,ib
node n3|${partition}|0/8/0/8|16384|idle~|(null)|(null)`,
  )
  .join('\n')}
node n3|long|0/8/0/8|16384|idle~|(null)|(null)
node g1|gpu|4/0/0/4|1|allocated|gpu:a100:2(S:0,1),gpu:1,mps:200|(null)`;

function clusterOf(pools = [], statusScript = SURVEY, reach = {}) {
  const cluster = new Cluster({ name: 's', pools, reach: { account: 'ours', ...reach } });
  cluster.update({ lines: readLines(statusScript) });
  return cluster;
}

test('each node that the account may use counts in one pool', () => {
  const { pools, load } = clusterOf().report([], 0);
  expect(pools).toMatchObject([
    { name: 'batch', cpus: 48, memoryBytes: 96 * GIB, node: { cpus: 32 }, maxTimeMs: 12 * HOUR },
    { name: 'gpu', cpus: 4, gpus: 3, memoryBytes: undefined, maxTimeMs: undefined },
    { name: 'long', cpus: 8, maxTimeMs: 168 * HOUR, features: [] },
  ]);
  expect([pools[0].features, load]).toEqual([['avx2', 'ib'], 16 / 60]);
});

test('a partition that goes down stays a pool, with no queue', () => {
  const cluster = clusterOf();
  const before = cluster.report([], 0);
  cluster.update({ lines: readLines(SURVEY.replace(/(=long .*)UP/, '$1DOWN')) });
  const after = cluster.report([], 0);
  expect([after.pools, Object.keys(after.queues)]).toEqual([before.pools, ['batch', 'gpu']]);
});

test('a queue has the jobs that compete for its nodes, and names only other partitions', () => {
  const jobs = [['batch'], ['paid', 'debug'], ['owners'], ['gpu']].map((partitions) => ({
    id: partitions.join(),
    partitions,
  }));
  const { idleCpus, jobs: listed } = clusterOf().report(jobs, 0).queues.batch;
  expect(idleCpus).toBe(20);
  expect(listed.map(({ id, queue }) => [id, queue])).toEqual([
    ['batch', undefined],
    ['paid,debug', undefined],
    ['owners', 'owners'],
  ]);
});

test('a listed pool is as large as its partition, whatever share of it is ours', () => {
  const { cluster } = clusterOf([{ name: 'mine', cpus: 4 }]).report([], 0);
  expect(cluster.pools).toMatchObject({ mine: { own: ['batch'], cpus: 56 } });
});

test.for([
  ['7', 'jobs,usage', 'accounting_storage/slurmdbd', true, /PrivateData/],
  ['64030', 'jobs', 'accounting_storage/slurmdbd', false, /^$/],
  ['0', 'jobs', 'accounting_storage/none', false, /no accounting/],
  ['7', 'usage', '(null)', false, /no accounting/],
])('uid %s under PrivateData=%s and %s', ([uid, hidden, storage, hidesOthers, why]) => {
  const { queues, cluster, identity } = clusterOf(
    [],
    `${SURVEY}
uid ${uid}
zone -0330
config AccountingStorageType   = ${storage}
config ClusterName             = c1
config PrivateData             = ${hidden}
config SlurmUser               = slurm(64030)
config SlurmctldHost[0]        = head(10.0.0.1)`,
  ).report([], 0);
  expect([queues.batch.hidesOthers, identity]).toEqual([hidesOthers, 'c1@head']);
  expect(cluster.whyNoAccounting ?? '').toMatch(why);
  expect(cluster.utcOffsetMs).toBe(-3.5 * HOUR);
});

test('the rows that a failed command had printed stay out of its message', () => {
  const output = 'squeue: error: Socket timed out 9f12|N/A|4711|RUNNING|main|1 9f13|N/A|4712';
  expect(readFailure('1', output)).toEqual({ kind: 'no-answer', message: 'Socket timed out' });
});

test('a request names every partition that the job fits, and spreads its needs over its nodes', () => {
  const needs = { cpus: 10, nodes: 2, memoryBytes: 4 * GIB, gpus: 2, features: ['avx2', 'ib'] };
  const reach = { qos: 'q', flags: ['-x', 'n9'] };
  const request = (pools, pool, limitMs) =>
    requestFor({ pool, needs, limitMs }, clusterOf(pools, SURVEY, reach), 5000).join(' ');
  expect(request([], 'batch', HOUR / 2)).toBe(
    '--partition=batch,debug --nodes=2 --ntasks=10 --cpus-per-task=1 --mem=2048 --gres=gpu:1 ' +
      '--constraint=avx2&ib --time=30 --account=ours --qos=q -x n9',
  );
  expect(request([], 'batch', HOUR)).toMatch(/^--partition=batch .*--time=62 /);
  const listed = [{ name: 'debug' }, { name: 'mine' }];
  expect(request(listed, 'debug')).toMatch(/^--partition=debug /);
  expect(request(listed, 'mine')).toMatch(/^--partition=batch /);
});

test("a script's options reach sbatch as written, and win over the site's flags", () => {
  const flags = ['--mem-per-cpu', '10', '-Aflagged', '--gres=tmp:1', '-s', '--nice=5'];
  const batchScript = {
    place: { partitions: ['gpu', 'debug'], account: 'theirs' },
    options: { mem: '1G', ntasks: '3', gpus: '1', exclusive: true },
  };
  const launch = { pool: 'batch', needs: { cpus: 3, nodes: 1, gpus: 1 }, batchScript };
  expect(requestFor(launch, clusterOf([], SURVEY, { flags }), 0).join(' ')).toBe(
    '-Aflagged --gres=tmp:1 --nice=5 --partition=debug --mem=1G --ntasks=3 --gpus=1 --exclusive --account=theirs',
  );
});

test('a pool has the shapes of its real nodes, and `node` is one of them', () => {
  const survey = `partition PartitionName=all Default=YES State=UP
node a|all|0/4/0/4|64000|idle|(null)|fat
node b|all|0/16/0/16|8000|idle|(null)|(null)
node c|all|0/16/0/16|8000|idle|(null)|(null)
node d|all|0/2/0/2|1000|idle|gpu:a100:1(S:0),gpu:a100:1(S:1),gpu:1|(null)`;
  const [{ nodeShapes, node }] = clusterOf([], survey).pools;
  expect(nodeShapes).toMatchObject([
    { count: 1, cpus: 2, gpus: 3, gpuTypes: { a100: 2 } },
    { count: 2, cpus: 16, features: [] },
    { count: 1, cpus: 4, features: ['fat'] },
  ]);
  expect(node).toEqual({ cpus: 2, memoryBytes: 1000 * 2 ** 20, gpus: 3 });
});

test('hidden nodes are worked out from the partitions, and their load from the jobs', () => {
  const cluster = clusterOf(
    [],
    `denied node
partition PartitionName=all Default=YES State=UP Nodes=g1,n[08-10] TotalCPUs=28 TRES=cpu=28,mem=4G,gres/gpu=2
partition PartitionName=gpu State=UP Nodes=g1 TotalCPUs=16 TRES=cpu=16,mem=1G,gres/gpu=2`,
  );
  const { pools, queues } = cluster.report([{ partitions: ['all'], cpus: 5, startMs: 1 }], 0);
  expect(pools).toMatchObject([
    { name: 'all', nodeShapes: [{ count: 3, cpus: 4, memoryBytes: GIB, gpus: 0 }] },
    { name: 'gpu', nodeShapes: [{ count: 1, cpus: 16, gpus: 2 }] },
  ]);
  expect(queues.all.idleCpus).toBe(7);
});

test('a poll with only the nodes keeps the rules, and shows a new partition', () => {
  const cluster = clusterOf();
  const { rules } = cluster;
  const nodes = SURVEY.split('\n').filter((line) => line.startsWith('node '));
  cluster.update({ lines: readLines(nodes.join('\n')) });
  expect([cluster.rules, cluster.hasNewPartition]).toEqual([rules, false]);
  cluster.update({ lines: readLines([...nodes, 'node n1|new|0/1/0/1|1|idle'].join('\n')) });
  expect(cluster.hasNewPartition).toBe(true);
});

const FAILED = 'sbatch: error: Batch job submission failed:';
const script = (place, options = {}) => ({ batchScript: { place, options } });

test.for([
  [`${FAILED} System submissions disabled`, {}, 'queue-full'],
  [`MaxSubmitJobsPerAccount ${FAILED} Job violates accounting/QOS policy`, {}, 'queue-full'],
  [`${FAILED} Socket timed out on send/recv operation`, {}, 'no-answer'],
  [`${FAILED} Invalid qos specification`, {}, 'site-fault'],
  [`${FAILED} Invalid qos specification`, script({ qos: 'q' }), 'refused'],
  [`${FAILED} Invalid license specification`, script({}), 'site-fault'],
  [`${FAILED} Invalid license specification`, script({}, { licenses: 'x' }), 'refused'],
  [`${FAILED} User's group not permitted to use this partition`, {}, 'refused'],
  ["sbatch: unrecognized option '--connect'", script({}, { connect: true }), 'refused'],
  ["sbatch: unrecognized option '--x'", { ...script({}), reach: { flags: ['--x'] } }, 'site-fault'],
  ["sbatch: unrecognized option '--x'", {}, 'site-fault'],
])('%s, for %j, is %s', ([output, submitted, kind]) => {
  expect(readFailure('1', output, submitted).kind).toBe(kind);
});

test("Slurm's own ends are told apart", () => {
  const states = ['OUT_OF_MEMORY', 'TIMEOUT', 'NODE_FAIL', 'PREEMPTED', 'FAILED'];
  const outcomes = new Outcomes({ name: 'Slurm', causeOf });
  const hows = states.map((state) => outcomes.imposedEnd({ state })?.how);
  expect(hows).toEqual(['failed', 'limit', 'lost', 'lost', undefined]);
});

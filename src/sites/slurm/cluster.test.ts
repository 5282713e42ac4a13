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

function clusterOf(pools = [], statusScript = SURVEY) {
  const cluster = new Cluster({ name: 's', pools, reach: { account: 'ours' } });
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
  const request = (cluster, pool, limitMs) =>
    requestFor({ pool, needs, limitMs }, cluster, { qos: 'q', flags: ['-x', 'n9'] }, 5000).join(
      ' ',
    );
  expect(request(clusterOf(), 'batch', HOUR / 2)).toBe(
    '--partition=batch,debug --nodes=2 --ntasks=10 --cpus-per-task=1 --mem=2048 --gres=gpu:1 ' +
      '--constraint=avx2&ib --time=30 --qos=q -x n9',
  );
  expect(request(clusterOf(), 'batch', HOUR)).toMatch(/^--partition=batch .*--time=62 /);
  const listed = clusterOf([{ name: 'debug' }, { name: 'mine' }]);
  expect(request(listed, 'debug')).toMatch(/^--partition=debug /);
  expect(request(listed, 'mine')).toMatch(/^--partition=batch /);
});

test("Slurm's own ends are told apart", () => {
  const states = ['OUT_OF_MEMORY', 'TIMEOUT', 'NODE_FAIL', 'PREEMPTED', 'FAILED'];
  const outcomes = new Outcomes({ name: 'Slurm', causeOf });
  const hows = states.map((state) => outcomes.imposedEnd({ state })?.how);
  expect(hows).toEqual(['failed', 'limit', 'lost', 'lost', undefined]);
});

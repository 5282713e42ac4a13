import { expect, test } from 'vitest';
import { Outcomes } from '../batch/outcome.ts';
import { readLines } from '../shell/poll.ts';
import { Cluster } from './cluster.ts';
import { causeOf } from './failures.ts';
import { parseJob } from './queue.ts';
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

test('a queue counts the jobs that compete for its nodes', () => {
  const jobs = [
    '1|N/A|7|RUNNING|batch|12|100|160|4000|None|a|b',
    '2|0-8:2,11%3|7|PENDING|debug,batch|2|900|N/A|N/A|Priority|array',
    '3|N/A|7|PENDING|batch|30|0|N/A|N/A|Dependency|later',
    '4|N/A|7|CANCELLED|batch|1|0|500|500|None|never began',
    '5|N/A|7|PENDING|gpu|4|0|N/A|N/A|Resources|elsewhere',
  ].map(parseJob);
  expect(clusterOf().report(jobs, 1_000_000).queues.batch).toEqual({
    idleCpus: 20 - 6 * 2,
    waitsMs: [60_000, 100_000],
    freeInMs: 3_000_000,
  });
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

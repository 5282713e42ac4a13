import { expect, test } from 'vitest';
import { readLines } from '../shell/poll.ts';
import { Cluster } from './cluster.ts';
import { conditionsAt } from './conditions.ts';
import { limitName } from './terms.ts';

const SURVEY = `login me
config AccountingStorageEnforce = associations,limits,qos
config ClusterName = c
partition PartitionName=debug Default=YES QoS=quick MaxTime=00:30:00 State=UP
partition PartitionName=main MaxTime=12:00:00 State=UP
${['debug', 'main'].flatMap((name) => [1, 2].map((n) => `node n${n}|${name}|0/8/0/8|1000|idle||`)).join('\n')}
node n3|debug|0/0/8/8|1000|down||
node n3|main|0/0/8/8|1000|down||
limit UserName=me(1) DefAccount=ours
limit Account=ours UserName=me(1) Partition= GrpTRES=cpu=4(0),mem=100(0) MaxJobs=9(0)
limit QOS=normal(1)
limit QOS=quick(2)
limit QOS=wide(3) GrpTRES=cpu=12(0)
association c|ours||normal,wide|normal
qos normal|
qos wide|
qos quick||||||1|`;

function conditions(lines = [], place = {}) {
  const cluster = new Cluster({ name: 's', pools: [] });
  cluster.update({ lines: readLines([SURVEY, ...lines].join('\n')) });
  return conditionsAt({ name: 's', rules: cluster.rules }, cluster.pools[0], { cpus: 1 }, place);
}

test("a job counts against the quotas of its partition, its QOS and its association, in Slurm's order", () => {
  const quotas = (place) =>
    conditions([], place).map(({ longestMs, quotas }) => [
      longestMs,
      Object.fromEntries(quotas.map(({ of, most }) => [of, most])),
    ]);
  const memoryBytes = 100 * 2 ** 20;
  expect(quotas({})).toEqual([
    [1_800_000, { cpus: 4, memoryBytes, jobs: 1 }],
    [Infinity, { cpus: 4, memoryBytes, jobs: 9 }],
  ]);
  expect(quotas({ qos: 'wide', partitions: ['main'] })).toEqual([
    [Infinity, { cpus: 12, memoryBytes, jobs: 9 }],
  ]);
});

const reservation = (fields) => `reservation ReservationName=r ${fields} StartTime=10 EndTime=20`;

test.for([
  [['Nodes=n[1-2] Users=me'], [[10, 20]]],
  [['Nodes=n1'], []],
  [['Nodes=n1', 'Nodes=n2 StartTime=15 EndTime=30'], [[15, 20]]],
  [['Nodes=n[1-3] Flags=MAGNETIC Users=me Groups=(null)'], []],
  [['Nodes=n[1-3] Flags=MAGNETIC Accounts=-ours'], [[10, 20]]],
  [['Nodes=n[1-3] NodeName=n1 CoreIDs=0'], []],
  [['Nodes=n[1-3] StartTime=Unknown'], []],
])('the reservations %j leave no working node in %j', ([all, seconds]) => {
  const [{ downtimes }] = conditions(all.map(reservation));
  expect(downtimes.map(({ startMs, endMs }) => [startMs / 1000, endMs / 1000])).toEqual(seconds);
});

test('a job that names a reservation meets no downtime', () => {
  const place = { slurmOnly: ['--reservation'] };
  expect(conditions([reservation('Nodes=n[1-3]')], place)[0].downtimes).toEqual([]);
});

test('limits have the names that sacctmgr shows', () => {
  expect(['MinTRESPJ cpu', 'MaxTRESPN mem', 'MaxNodes'].map(limitName)).toEqual([
    'MinTRES',
    'MaxTRESPerNode',
    'MaxNodes',
  ]);
});

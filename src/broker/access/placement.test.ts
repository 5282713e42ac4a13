import { expect, test } from 'vitest';
import { fakeWorld } from '../../../test/support/fake-world.ts';
import { readLines } from '../../sites/shell/poll.ts';
import { Cluster } from '../../sites/slurm/cluster.ts';

const SURVEY = `uid 7
config ClusterName = hpc
config SLURM_VERSION = 24.11.5
config AccountingStorageEnforce = associations,limits,qos
partition PartitionName=all Default=YES MaxTime=12:00:00 State=UP
partition PartitionName=gpu MaxTime=02:00:00 State=UP
partition PartitionName=whole OverSubscribe=EXCLUSIVE MaxTime=01:00:00 State=UP
partition PartitionName=paid AllowAccounts=industry MaxTime=UNLIMITED State=UP
node n1|all|0/4/0/4|8000|idle|(null)|(null)
node n1|whole|0/4/0/4|8000|idle|(null)|(null)
node g1|all|0/8/0/8|8000|idle|gpu:a100:1|(null)
node g1|gpu|0/8/0/8|8000|idle|gpu:a100:1|(null)
node p1|paid|0/4/0/4|8000|idle|(null)|(null)
limit UserName=me(7) DefAccount=physics AdminLevel=None
limit Account=physics UserName=me(7) Partition= Lineage=/physics/0-me/
limit Account=acme UserName=me(7) Partition= Lineage=/industry/acme/0-me/
limit QOS=normal(1) MaxWallPJ=
association hpc|physics||normal|
association hpc|acme||normal|
qos normal|||||`;

const HERE = { name: 'here', pools: [{ name: 'ws', cpus: 4 }], allow: ['ann'] };
const CAMPUS = { name: 'campus', kind: 'slurm', pools: [], allow: ['ann'] };

function booted(...sites) {
  const world = fakeWorld();
  const service = world.boot({ grid: { sites } });
  for (const site of sites.filter(({ kind }) => kind === 'slurm')) {
    const cluster = new Cluster(site);
    cluster.update({ lines: readLines(SURVEY) });
    world.listener.onReport(site.name, { ...cluster.report([], 0), seesProbe: true });
  }
  world.advance(0);
  return { world, service };
}

const script = (options, more = {}) => ({
  command: ['job.sh'],
  script: {
    text: '#!/bin/sh',
    options: Object.entries(options).map(([name, value]) => `--${name}=${value}`),
  },
  ...more,
});

/** Where the job is sent, or why it is refused. */
async function placeOf({ world, service }, request) {
  const before = world.launches.length;
  const refusal = await service.submit(request).then(
    () => undefined,
    (error) => error.message,
  );
  world.advance(0);
  const { site, pool } = world.launches[before] ?? {};
  return refusal ?? `${site}/${pool}`;
}

test.for([
  [{ partition: 'all' }, {}, /^campus\/all$/],
  [{ partition: 'gpu' }, {}, /^campus\/gpu$/],
  [{ partition: 'all', 'cpus-per-task': '6' }, {}, /^campus\/gpu$/],
  [{ partition: 'ws' }, {}, /^here\/ws$/],
  [{ partition: 'nope,here' }, {}, /^here\/ws$/],
  [{ partition: 'nope' }, {}, /does not exist; use one of ws, all, whole, gpu, paid; --site/],
  [{ partition: 'nope', account: 'x', clusters: 'y' }, { site: 'here' }, /^here\/ws$/],
  [{ partition: 'gpu' }, { limitSeconds: 3 * 3600 }, /the pool allows 2h/],
  [{ partition: 'paid' }, {}, /paid does not take the account physics/],
  [{ account: 'ACME' }, { limitSeconds: 24 * 3600 }, /^campus\/paid$/],
  [{ account: 'other' }, {}, /only Slurm has.*no account "other", only acme, physics/],
  [{ clusters: 'hpc' }, {}, /^campus\/all$/],
  [{ clusters: 'other' }, {}, /asks for the cluster other/],
  [{ reservation: 'r' }, { site: 'here' }, /only Slurm can honour the script's --reservation/],
])('a script with %j and %j: %s', async ([options, flags, expected]) => {
  expect(await placeOf(booted(HERE, CAMPUS), script(options, flags))).toMatch(expected);
});

test('with no cluster in the grid, an account narrows nothing', async () => {
  expect(await placeOf(booted(HERE), script({ account: 'x', qos: 'y' }))).toBe('here/ws');
});

test("a script with no limit gets its partition's, and holds the whole node that it is given", async () => {
  const { world, service } = booted(CAMPUS);
  await service.submit(script({ partition: 'whole' }));
  expect(world.launches).toMatchObject([{ pool: 'all', limitMs: undefined, needs: { cpus: 1 } }]);
  expect(service.sites()[0].pools[0]).toMatchObject({ name: 'all', usedCpus: 4 });
});

test('a job with no GPU waits for its own pool, and takes GPU nodes only once that has refused it', async () => {
  const { world, service } = booted(CAMPUS);
  for (let count = 0; count < 2; count++) await service.submit({ command: ['true'], cpus: 4 });
  expect(world.launches.map(({ pool }) => pool)).toEqual(['all']);
  world.end(0, { how: 'refused', detail: 'not here' });
  world.advance(0);
  expect(world.launches.map(({ pool }) => pool).sort()).toEqual(['all', 'all', 'gpu']);
});

test("a member cannot replace the grid file's account, and the owner can", async () => {
  const { world, service } = booted({ ...CAMPUS, reach: { flags: ['-A', 'physics'] } });
  const { token } = await world.broker.members.add({ name: 'ann', groups: [] });
  const ann = { world, service: world.broker.serviceFor(world.broker.members.identify(token)) };
  expect(await placeOf(ann, script({ account: 'acme' }))).toContain('under the account physics');
  expect(await placeOf(ann, script({ account: 'physics' }))).toBe('campus/all');
  expect(await placeOf({ world, service }, script({ account: 'acme' }))).toMatch(/^campus\//);
});

test('a script for several nodes is not forwarded', async () => {
  const pools = [{ name: 'far/all', cpus: 8, node: { cpus: 4 } }];
  const grid = booted({
    name: 'partner',
    kind: 'peer',
    pools,
    reach: { shares: [{ here: '/', there: '/' }] },
  });
  expect(await placeOf(grid, script({ nodes: '2' }))).toContain('not forwarded to a partner');
});

test('the rules outlast a restart, before the cluster has answered again', async () => {
  const { world } = booted(HERE, CAMPUS);
  const service = world.boot({ grid: { sites: [HERE, CAMPUS] } });
  expect(await placeOf({ world, service }, script({ partition: 'paid' }))).toContain(
    'does not take',
  );
});

test('a listed pool gets what it does not state from its partition', () => {
  const pools = [
    { name: 'gpu', cpus: 2, gpus: 1 },
    { name: 'whole', cpus: 4 },
  ];
  expect(booted({ ...CAMPUS, pools }).service.sites()[0].pools).toMatchObject([
    { cpus: 2, gpuTypes: ['a100'], wholeNodes: false },
    { cpus: 4, wholeNodes: true },
  ]);
});

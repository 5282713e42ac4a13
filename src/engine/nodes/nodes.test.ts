import { describe, expect, test } from 'vitest';
import { gridOf, job, outcomes, starts } from '../../../test/support/builders.ts';
import { HOUR, ids, MINUTE, SECOND, world } from '../../../test/support/engine-world.ts';

const TWO_NODES = { name: 'p', cpus: 8, node: { cpus: 4 } };
const WHOLE = { ...TWO_NODES, wholeNodes: true };
const gpuNodes = (...gpuTypes) => ({
  name: 'p',
  cpus: 8 * gpuTypes.length,
  gpus: 4,
  nodeShapes: gpuTypes.map((each) => ({
    count: 1,
    cpus: 8,
    gpus: 4 / gpuTypes.length,
    gpuTypes: each,
    features: [],
  })),
});
const site = (pool, more = {}) => ({ name: 's', price: 1, pools: [pool], ...more });
const onOneNode = (...widths) => widths.map((cpus, id) => job(`j${id}`, { cpus, nodes: 1 }));
const startsOf = (...what) => Object.values(starts(...what));

describe.each(['fcfs', 'easy', 'conservative', 'auto'])('%s', (policy) => {
  test('runs together only what fits the nodes', () => {
    expect(startsOf(policy, gridOf(TWO_NODES), onOneNode(3, 3, 2)).sort()).toEqual([0, 0, 10]);
    expect(startsOf(policy, gridOf(TWO_NODES), onOneNode(3, 3, 1, 1))).toEqual([0, 0, 0, 0]);
    const fromLog = [3, 3, 2].map((cpus, id) => job(`j${id}`, { cpus }));
    expect(startsOf(policy, gridOf(TWO_NODES), fromLog)).toEqual([0, 0, 0]);
  });

  test.each([
    ['nodes', gpuNodes({ a100: 2 }, { v100: 2 })],
    ['one node', gpuNodes({ a100: 2, v100: 2 })],
  ])('counts each type of GPU apart, on %s', (_, pool) => {
    const jobs = ['v100', 'a100', 'a100', 'a100'].map((gpuType, id) =>
      job(`j${id}`, { gpus: 1, gpuType, nodes: 1 }),
    );
    expect(startsOf(policy, gridOf(pool), jobs)).toEqual([0, 0, 0, 10]);
  });

  test('gives out as whole no node that is short of its CPUs', () => {
    expect(startsOf(policy, gridOf({ ...WHOLE, cpus: 6 }), onOneNode(1, 1))).toEqual([0, 10]);
  });

  test('gives whole nodes, charges for them, and stops a job when they have cost its budget', () => {
    const jobs = [{}, { budget: 2 }, {}].map((more, id) =>
      job(`j${id}`, { run: 3600, nodes: 1, ...more }),
    );
    const results = Object.values(outcomes(policy, { sites: [site(WHOLE)] }, jobs));
    expect(
      results.map(({ startMs, finishMs, cost }) => [startMs / HOUR, finishMs / HOUR, cost]),
    ).toEqual([
      [0, 1, 4],
      [0, 0.5, 2],
      [0.5, 1.5, 4],
    ]);
  });
});

test('backfilling leaves alone the node that the head waits for, and uses the others', () => {
  const jobs = [
    job('short', { cpus: 3, run: 10, nodes: 1 }),
    job('long', { cpus: 3, run: 100, nodes: 1 }),
    job('head', { cpus: 4, nodes: 1 }),
    ...['beside', 'behind'].map((id) => job(id, { run: 500, nodes: 1 })),
  ];
  expect(starts('easy', gridOf(TWO_NODES), jobs)).toMatchObject({
    head: 10,
    beside: 0,
    behind: 20,
  });
});

test('an exclusive job holds all of one machine', () => {
  const grid = world('auto', site({ name: 'p', cpus: 8 }));
  grid.submit('alone', { limitMs: HOUR, layout: { tasks: 1, mostNodes: 1, exclusive: true } });
  grid.submit('next');
  expect([grid.pool('s').free.cpus, grid.siteOf('next')]).toEqual([0, undefined]);
  grid.nowMs = HOUR;
  expect(grid.end('alone').cost).toBe(8);
});

test('a script holds its memory on each node that it gets', () => {
  const grid = world('fcfs', site({ ...TWO_NODES, memoryBytes: 20 }));
  grid.submit('wide', {
    cpus: 6,
    nodes: 1,
    memoryBytes: 5,
    layout: { tasks: 6, mostNodes: 6, perNode: ['memoryBytes'] },
  });
  expect(grid.pool('s').free).toMatchObject({ cpus: 2, memoryBytes: 10 });
});

test('whole nodes of two sizes are both used, and a job is charged for the larger', () => {
  const nodeShapes = [4, 8].map((cpus) => ({ count: 1, cpus, gpus: 0, features: [] }));
  const grid = world('auto', site({ name: 'p', cpus: 12, nodeShapes, wholeNodes: true }));
  expect(grid.quote({ nodes: 1, limitMs: HOUR }).forecast.cost).toBe(8);
  grid.submit(ids(3), { nodes: 1 });
  expect(ids(3).map(grid.siteOf)).toEqual(['s', 's', undefined]);
});

test('a firm promise waits for one node to have room, and keeps that node', () => {
  const grid = world('auto', site(TWO_NODES));
  grid.submit(['a', 'b'], { cpus: 3, nodes: 1, limitMs: HOUR });
  expect(grid.quote({ cpus: 2, nodes: 1, deadlineMs: 30 * MINUTE }).promise).toBeUndefined();
  expect(grid.quote({ cpus: 2, nodes: 1 }).forecast.startMs).toBe(HOUR);
  grid.submit('firm', { cpus: 4, nodes: 1, deadlineMs: HOUR + MINUTE });
  grid.submit(['c', 'd'], { nodes: 1, limitMs: 9 * HOUR });
  expect(grid.engine.job('firm').promise.kind).toBe('firm');
  expect(['c', 'd'].filter(grid.siteOf)).toHaveLength(1);
  expect(grid.runAll()).toEqual([]);
});

test('a restart keeps a firm promise even if the runs are then put on other nodes', () => {
  const grid = world('auto', site(TWO_NODES));
  const [engine, pool] = [grid.engine, grid.pool('s')];
  // Before the restart, the two short runs shared a node.
  for (const [id, limitMs] of Object.entries({ a: MINUTE, b: HOUR, c: MINUTE, d: HOUR }))
    engine.onRecovered(
      grid.spec(id, { cpus: 2, nodes: 1, limitMs }),
      { run: { pool, startMs: 0, price: 1 } },
      0,
    );
  const kept = {
    promise: { kind: 'firm', probability: 1 },
    reservation: { pool, startMs: MINUTE },
  };
  engine.onRecovered(grid.spec('firm', { cpus: 4, nodes: 1, deadlineMs: 2 * MINUTE }), kept, 0);
  expect(grid.runAll()).toEqual([]);
});

test.each([
  ['whole nodes', WHOLE, 1],
  ['nodes that take one job each', { name: 'p', cpus: 10, node: { cpus: 5 } }, 3],
])('a long queue is forecast by %s', (_, pool, cpus) => {
  const grid = world('easy', site(pool));
  grid.submit(ids(6000), { cpus, nodes: 1 });
  const { startMs } = grid.engine.forecast([grid.spec('new', { cpus, nodes: 1 })], 0);
  expect(startMs / (3000 * MINUTE)).toBeCloseTo(1, 1);
});

describe('at a cluster', () => {
  const cluster = (pool) => {
    const grid = world('auto', site(pool, { foreignQueue: true }));
    grid.report('s', 8);
    const run = (names, needs) => {
      grid.submit(names, { nodes: 1, limitMs: HOUR, ...needs });
      for (const id of names) grid.engine.onBegin(id, grid.nowMs, grid.nowMs);
      grid.report('s', grid.pool('s').free.cpus);
    };
    return Object.assign(grid, { run });
  };

  test('tasks that each take a node are not promised as if they shared one', () => {
    const grid = cluster(WHOLE);
    const tasks = (deadlineMs) =>
      ids(8).map((id) => grid.spec(id, { nodes: 1, array: { id: 'all' }, deadlineMs }));
    expect(grid.engine.quote(tasks(3 * MINUTE), 0).promise).toBeUndefined();
    expect(grid.engine.quote(tasks(HOUR), 0)).toMatchObject({
      promise: { kind: 'likely' },
      forecast: { cost: expect.closeTo((8 * 4) / 60) },
    });
  });

  test('a command with two nodes holds and pays for both, as sbatch is asked for them', () => {
    const grid = world('auto', site(WHOLE, { kind: 'slurm', foreignQueue: true }));
    expect(grid.quote({ cpus: 2, nodes: 2, limitMs: HOUR }).forecast.cost).toBe(8);
  });

  test('a job that no placing has room for stays here', () => {
    const grid = cluster(TWO_NODES);
    grid.run(['a', 'b'], { cpus: 3 });
    grid.submit('third', { cpus: 2, nodes: 1 });
    grid.pass(10 * MINUTE);
    expect(grid.siteOf('third')).toBeUndefined();
  });

  test('one that another placing has room for is not promised, but is handed over after a minute', () => {
    const grid = cluster(TWO_NODES);
    grid.run(ids(4), { cpus: 2 });
    for (const id of ['j0', 'j2']) grid.end(id);
    grid.report('s', 4);
    const wide = { cpus: 4, nodes: 1 };
    expect(grid.quote({ ...wide, deadlineMs: 30 * MINUTE }).promise).toBeUndefined();
    grid.submit('wide', wide);
    grid.pass(MINUTE - SECOND);
    expect(grid.siteOf('wide')).toBeUndefined();
    grid.pass(SECOND);
    expect(grid.siteOf('wide')).toBe('s');
  });
});

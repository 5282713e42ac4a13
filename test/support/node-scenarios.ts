import fc from 'fast-check';
import { expect } from 'vitest';
import { scenario } from './scenarios.ts';

const nodes = fc.record({
  count: fc.integer({ min: 1, max: 3 }),
  cpus: fc.constantFrom(2, 4, 4),
  /** The CPUs of one more node, which is smaller. */
  rest: fc.constantFrom(0, 0, 1),
  memoryBytes: fc.constantFrom(undefined, 8),
  gpus: fc.constantFrom(0, 1),
  wholeNodes: fc.constantFrom(false, false, true),
});

const script = (tasks, more) => ({ nodes: 1, layout: { tasks, mostNodes: tasks, ...more } });

const spread = fc.constantFrom(
  ...Array.from({ length: 5 }, () => ({ nodes: 1 })),
  { nodes: 2 },
  {},
  script(1, { exclusive: true }),
  { cpus: 4, ...script(2) },
  { cpus: 2, ...script(2), nodes: 2 },
);

/** As `scenario`, with pools of nodes, and jobs that need one node, several, or whole ones. */
export const nodeScenario = fc
  .tuple(
    scenario,
    fc.array(nodes, { minLength: 3, maxLength: 3 }),
    fc.array(spread, { minLength: 40, maxLength: 40 }),
  )
  .map(([{ grid, jobs }, shapes, spreads]) => ({
    grid: {
      sites: grid.sites.slice(0, 2).map((site, s) => ({
        ...site,
        pools: site.pools.slice(0, 2).map((pool, p) => withNodes(pool, shapes[s + p])),
      })),
    },
    jobs: jobs.map((job, index) => ({ ...job, ...spreads[index] })),
  }));

function withNodes(pool, { count, rest, wholeNodes, ...node }) {
  const all = count + Number(rest > 0);
  const memoryBytes = node.memoryBytes && all * node.memoryBytes;
  return {
    ...pool,
    cpus: count * node.cpus + rest,
    memoryBytes,
    gpus: all * node.gpus,
    node,
    wholeNodes,
  };
}

/** Tries every way to put the jobs that ran together on nodes, with none of the engine's code. */
export function expectRunsFitNodes({ grid, jobs }, { jobs: results }) {
  const specs = new Map(jobs.map((spec) => [spec.id, spec]));
  for (const { pools, price } of grid.sites)
    for (const pool of pools) {
      const runs = results.filter((run) => run.pool === pool.name && run.startMs < run.finishMs);
      const isWhole = ({ layout }) => pool.wholeNodes || layout?.exclusive;
      for (const { id, startMs, finishMs, cost, state } of runs) {
        const together = runs
          .filter((run) => run.startMs <= startMs && startMs < run.finishMs)
          .map((run) => specs.get(run.id));
        const parts = together.flatMap((job) => partsOf(job, isWhole(job)));
        expect(canPlace(parts, nodesOf(pool)), `${pool.name} at ${startMs}`).toBe(true);
        // A policy may agree another price, but a job of any size pays for a node at least.
        if (isWhole(specs.get(id)) && state === 'completed' && price > 0 && pool.cpus % 2 === 0)
          expect(cost).toBeGreaterThan(
            (0.51 * price * pool.node.cpus * (finishMs - startMs)) / 3.6e6,
          );
      }
    }
}

function nodesOf({ cpus, node }) {
  return Array.from({ length: Math.ceil(cpus / node.cpus) }, (_, index) => ({
    cpus: Math.min(node.cpus, cpus - index * node.cpus),
    memoryBytes: node.memoryBytes ?? Infinity,
    gpus: node.gpus,
    parts: [],
  }));
}

/** What must each lie on one node. Of a job that may be divided at will, only whole nodes are counted. */
function partsOf(job, isWhole) {
  const { cpus, memoryBytes = 0, gpus, nodes, layout } = job;
  if (nodes === 1 && (layout?.tasks ?? 1) === 1) return [{ job, isWhole, cpus, memoryBytes, gpus }];
  const pieces = layout?.tasks ?? (isWhole || nodes ? cpus : 0);
  return Array(pieces).fill({ job, isWhole, cpus: cpus / pieces, memoryBytes: 0, gpus: 0 });
}

function canPlace([part, ...rest], nodes) {
  if (!part) return true;
  return nodes.some((node) => {
    const parts = [...node.parts, part];
    const isBarred = node.parts.some(({ job, isWhole }) =>
      job === part.job ? job.layout && job.nodes > 1 : isWhole || part.isWhole,
    );
    const fits = (name) => parts.reduce((sum, each) => sum + each[name], 0) <= node[name];
    if (isBarred || !['cpus', 'memoryBytes', 'gpus'].every(fits)) return false;
    return canPlace(
      rest,
      nodes.map((each) => (each === node ? { ...node, parts } : each)),
    );
  });
}

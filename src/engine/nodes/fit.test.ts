import { expect, test } from 'vitest';
import { gridOf } from '../../../test/support/builders.ts';
import { createPolicy } from '../../create-policy.ts';
import { Engine } from '../engine.ts';

const G = 2 ** 30;
const shape = (count, cpus, more = {}) => ({ count, cpus, gpus: 0, features: [], ...more });
const script = (tasks, more = {}) => ({
  cpus: tasks,
  layout: { tasks, mostNodes: tasks, ...more },
});

const MACHINE = { cpus: 16, gpus: 2, features: ['avx'] };
const ALIKE = {
  cpus: 32,
  memoryBytes: 64 * G,
  gpus: 8,
  node: { cpus: 8, memoryBytes: 16 * G, gpus: 2 },
};
const MIXED = {
  cpus: 52,
  gpus: 6,
  nodeShapes: [
    shape(2, 16, { memoryBytes: 8 * G, features: ['intel', 'r1'] }),
    shape(1, 4, { memoryBytes: 64 * G, features: ['amd', 'r2'] }),
    shape(1, 8, { memoryBytes: 8 * G, gpus: 2, gpuTypes: { A100: 2 }, features: ['amd'] }),
    shape(1, 8, { memoryBytes: 8 * G, gpus: 4, gpuTypes: { v100: 3, t4: 1 }, features: ['intel'] }),
  ],
};

function reasonIn(pool, needs) {
  const engine = new Engine(gridOf(pool), createPolicy('fcfs'));
  return engine.filter({ id: 'j', submitMs: 0, cpus: 1, nodes: 1, ...needs })[0]?.reason;
}

test.each([
  [MACHINE, { cpus: 16, nodes: 4 }],
  [MACHINE, script(16, { constraint: 'avx|sse', exclusive: true })],
  [
    { ...MACHINE, features: ['A100'] },
    { gpus: 1, gpuType: 'a100' },
  ],
  [ALIKE, script(16)],
  [ALIKE, { cpus: 32, nodes: undefined }],
  [ALIKE, { memoryBytes: 32 * G, nodes: 2 }],
  [ALIKE, { ...script(8, { mostTasksPerNode: 4, perNode: ['gpus'] }), nodes: 2, gpus: 4 }],
  [MIXED, { gpus: 2, gpuType: 'a100' }],
  [MIXED, { gpus: 4 }],
  [ALIKE, { ...script(1, { mostNodes: 4 }), gpus: 4 }],
  [MIXED, { ...script(2, { constraint: '[r2|r1]' }), nodes: 2 }],
  [MIXED, script(3, { constraint: '[r1*2&amd*1]' })],
])('a job fits: case %#', (pool, needs) => {
  expect(reasonIn(pool, needs)).toBeUndefined();
});

test.each([
  [
    MACHINE,
    { gpus: 1, gpuType: 'a100' },
    "the job needs a100 GPUs, and the pool's have no stated type",
  ],
  [
    { ...MACHINE, gpuType: 'v100', features: ['a100'] },
    { gpus: 1, gpuType: 'a100' },
    "the pool's are v100",
  ],
  [
    MACHINE,
    { ...script(2), nodes: 2 },
    'the pool is one machine (if it has several, give their size as "node"',
  ],
  [MACHINE, script(8, { mostTasksPerNode: 4 }), 'needs 2 nodes, and the pool is one machine'],
  [
    MACHINE,
    script(1, { constraint: 'avx&sse' }),
    'no node of the pool meets the constraint avx&sse',
  ],
  [ALIKE, { cpus: 16 }, 'the job needs 16 CPUs, and 1 node would have 8 (--nodes'],
  [ALIKE, { ...script(5), nodes: 5 }, 'the job needs 5 nodes, and the pool has 4'],
  [ALIKE, script(24, { mostNodes: 2 }), 'the job needs 24 CPUs, and 2 nodes would have 16'],
  [
    ALIKE,
    { ...script(2), cpus: 18 },
    'the job needs 9 CPUs on one node, and the largest node has 8',
  ],
  [ALIKE, { ...script(5), cpus: 25 }, '5 tasks, each with 5 CPUs on one node, do not fit 4'],
  [
    ALIKE,
    { ...script(2, { perNode: ['memoryBytes'] }), memoryBytes: 20 * G },
    '20G of memory on one node',
  ],
  [MIXED, { cpus: 16, memoryBytes: 32 * G }, 'no node has 16 CPUs and 32G of memory together'],
  [MIXED, { cpus: 16, gpus: 1 }, 'the job needs 16 CPUs, and 1 node with GPUs would have 8'],
  [MIXED, { gpus: 2, gpuType: 't4' }, 'the job needs 2 GPUs, and 1 node with t4 GPUs would have 1'],
  [MIXED, { gpus: 1, gpuType: 'a10' }, "the pool's are A100 and v100 and t4"],
  [
    MIXED,
    { gpus: 1, gpuType: 'a100', features: ['intel'] },
    'no node of the pool has a100 GPUs together with the feature intel',
  ],
  [MIXED, { ...script(3, { constraint: '[r1|r2]' }), nodes: 3 }, 'under the constraint [r1|r2]'],
  [MIXED, script(3, { constraint: 'r2*2' }), 'under the constraint r2*2'],
  [
    { cpus: 4, wholeNodes: true, nodeShapes: [shape(9, 8)] },
    {},
    'on the nodes that it would hold, the job needs 8 CPUs',
  ],
  [{ ...MACHINE, totalsOnly: true }, script(1, { exclusive: true }), "the partner's release"],
])('a job never fits: case %#', (pool, needs, reason) => {
  expect(reasonIn(pool, needs)).toContain(reason);
});

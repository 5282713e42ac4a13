import { expect, test } from 'vitest';
import { withKnownGpuType } from './gpu-type.ts';

const TYPED = [{ gpuTypes: { A100: 2 }, features: [] }];
const BY_FEATURE = [{ gpuTypes: {}, features: ['A100'] }];

test.each([
  [
    TYPED,
    { gres: 'gpu:a100:2,tmp:1', comment: 'a100' },
    { gres: 'gpu:A100:2,tmp:1', comment: 'a100' },
  ],
  [TYPED, { gpus: 'a100' }, { gpus: 'A100' }],
  [BY_FEATURE, { gres: 'gpu:a100' }, { gres: 'gpu:1', constraint: 'A100' }],
  [
    BY_FEATURE,
    { 'gpus-per-node': 'a100:2', constraint: 'x|y' },
    { 'gpus-per-node': '2', constraint: 'x|y&A100' },
  ],
  [[], { gres: 'gpu:a100:2' }, { gres: 'gpu:a100:2' }],
])('a GPU type is given as the nodes know it: case %#', (nodes, options, sent) => {
  expect(withKnownGpuType(options, 'a100', nodes)).toEqual(sent);
});

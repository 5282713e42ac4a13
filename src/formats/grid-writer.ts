import { Document, visit } from 'yaml';
import { formatGpus } from '../model/gpus.ts';
import type { Grid, PoolSpec } from '../model/grid.ts';
import { formatSize, parseSize } from '../model/units.ts';

/** An inferred or generated grid as a grid file, a pool to a line. It has only keys that a simulation uses. */
export function formatGrid({ sites }: Grid, comment: readonly string[]): string {
  const document = new Document(
    {
      sites: sites.map(({ name, kind, price, bytesPerSecond, background, pools }) => ({
        name,
        kind,
        price,
        bandwidth: exactSize(bytesPerSecond),
        background: typeof background === 'string' ? background : undefined,
        pools: pools.length > 0 ? pools.map(poolEntry) : undefined,
      })),
    },
    { aliasDuplicateObjects: false },
  );
  visit(document, {
    Map(_, map) {
      map.flow = map.has('cpus');
    },
  });
  document.commentBefore = comment.map((line) => ` ${line}`).join('\n');
  return document.toString({ lineWidth: 0 });
}

function poolEntry(pool: PoolSpec) {
  const { name, cpus, memoryBytes, gpus, gpuType, speed, features, node, wholeNodes } = pool;
  return {
    name,
    cpus,
    memory: exactSize(memoryBytes),
    gpus: gpus && gpuType ? formatGpus(gpus, gpuType) : gpus || undefined,
    speed,
    features: features?.length ? features : undefined,
    node: node && { cpus: node.cpus, memory: exactSize(node.memoryBytes), gpus: node.gpus },
    wholeNodes,
  };
}

/** With a prefix only where that loses nothing. */
function exactSize(bytes: number | undefined): string | number | undefined {
  return bytes !== undefined && parseSize(formatSize(bytes)) === bytes ? formatSize(bytes) : bytes;
}

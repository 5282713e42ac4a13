import type { NodeShape, PoolSpec } from '../../model/grid.ts';

/** A pool of the grid file's, completed by what was found of its partition. What the file states holds. */
export function completed(listed: PoolSpec, found: PoolSpec | undefined): PoolSpec {
  if (!found) return listed;
  const { features = [], gpuType } = listed;
  const unseen = features.filter((feature) => !found.features?.includes(feature));
  const withStated = (shape: NodeShape): NodeShape => ({
    ...shape,
    features: [...shape.features, ...unseen],
    gpuTypes: shape.gpuTypes ?? (gpuType && shape.gpus > 0 ? { [gpuType]: shape.gpus } : undefined),
  });
  return {
    ...listed,
    node: listed.node ?? found.node,
    nodeShapes: listed.node ? undefined : found.nodeShapes?.map(withStated),
    features: listed.features ?? found.features,
    wholeNodes: listed.wholeNodes ?? found.wholeNodes,
    maxTimeMs: listed.maxTimeMs ?? found.maxTimeMs,
    maxCpusPerUser: listed.maxCpusPerUser ?? found.maxCpusPerUser,
  };
}

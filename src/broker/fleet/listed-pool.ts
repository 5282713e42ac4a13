import type { NodeShape, PoolSpec } from '../../model/grid.ts';
import { shapesOf } from '../../model/nodes.ts';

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
    nodeShapes: listed.node ? withCores(listed, found) : found.nodeShapes?.map(withStated),
    grants: found.grants,
    features: listed.features ?? found.features,
    wholeNodes: listed.wholeNodes ?? found.wholeNodes,
    maxTimeMs: listed.maxTimeMs ?? found.maxTimeMs,
    maxCpusPerUser: listed.maxCpusPerUser ?? found.maxCpusPerUser,
  };
}

/** A grid file cannot state a node's cores and sockets, so those of the largest that was found are taken. */
function withCores(listed: PoolSpec, found: PoolSpec): NodeShape[] | undefined {
  const { cpusPerCore, cpusPerSocket } = found.nodeShapes?.[0] ?? {};
  if (!cpusPerCore && !found.grants?.some(({ unit }) => unit === 'socket')) return undefined;
  const features = listed.features ?? found.features;
  return shapesOf({ ...listed, features }).map((shape) => ({
    ...shape,
    cpusPerCore,
    cpusPerSocket,
  }));
}

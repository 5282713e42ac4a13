/** Why a job fits no nodes of a pool. */
import type { PoolSpec } from '../../model/grid.ts';
import { gpuTypesOf, statesNodes } from '../../model/nodes.ts';
import { credit, fitsWithin, type Resources } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { formatSize } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { Fit, hasFeatures, suits, type PoolNodes } from '../nodes/fit.ts';
import { nothing, RESOURCES, type NodeRequest } from '../nodes/request.ts';
import type { Shape } from '../nodes/shape.ts';

export function shortfall(need: Resources, room: Resources, has: string): string {
  const [wanted, offered] =
    need.cpus > room.cpus
      ? [plural(need.cpus, 'CPU'), Math.max(0, room.cpus)]
      : need.gpus > room.gpus
        ? [plural(need.gpus, 'GPU'), Math.max(0, room.gpus)]
        : [`${formatSize(need.memoryBytes)} of memory`, formatSize(Math.max(0, room.memoryBytes))];
  return `the job needs ${wanted}, and ${has} ${offered}`;
}

/** Why no node is of the kind that the job asks for, whatever its size. */
export function whyNoSuchNode(request: NodeRequest, { shapes }: PoolNodes, spec: PoolSpec) {
  const { features, gpuType, layout, constraint } = request;
  const missing = features.filter((name) => !shapes.some((shape) => hasFeatures(shape, [name])));
  if (missing.length > 0) return `the pool lacks the feature ${missing.join(', ')}`;
  if (gpuType !== undefined && !shapes.some((shape) => shape.gpusOfType(gpuType) > 0)) {
    const types = gpuTypesOf(spec);
    const has = types.length > 0 ? `are ${types.join(' and ')}` : 'have no stated type';
    return `the job needs ${gpuType} GPUs, and the pool's ${has}`;
  }
  const anyPasses = (test: (features: readonly string[]) => boolean) =>
    shapes.some((shape) => test(shape.features));
  if (
    !constraint.choices.some(anyPasses) ||
    !constraint.counts.every(({ test }) => anyPasses(test))
  )
    return `no node of the pool meets the constraint ${layout!.constraint!}`;
  return suitable(request, shapes).length === 0 && wishesOf(request).length > 1
    ? `no node of the pool has ${wishesOf(request).join(' together with ')}`
    : undefined;
}

/** Why the job cannot be laid out on the nodes that are of its kind. */
export function whyNoLayout(request: NodeRequest, pool: PoolNodes, spec: PoolSpec): string {
  const { layout, tasks, mostNodes, gpuType } = request;
  const shapes = suitable(request, pool.shapes);
  const count = totalOf(shapes, (shape) => shape.count);
  const kind = count > 0 && count < pool.count ? ` with ${wishesOf(request).join(' and ')}` : '';
  const leastNodes = Math.max(request.leastNodes, Math.ceil(tasks / request.mostTasksPerNode));
  if (leastNodes > 1 && !statesNodes(spec))
    return `the job needs ${leastNodes} nodes, and the pool is one machine (if it has several, give their size as "node" in the grid file)`;
  if (count > 0 && leastNodes > count)
    return `the job needs ${leastNodes} nodes${kind}, and the pool has ${count}`;

  const sized = (count > 0 ? shapes : pool.shapes).map((shape) => ({
    count: shape.count,
    cpus: shape.cpus,
    memoryBytes: shape.memoryBytes,
    gpus: shape.gpusOfType(gpuType),
  }));
  const nodes = Math.min(mostNodes, count || pool.count);
  const [most, onEach, largest] = [nothing(), nothing(), nothing()];
  for (const name of RESOURCES) {
    let left = nodes;
    for (const shape of sized.toSorted((a, b) => b[name] - a[name] || 0)) {
      if (left > 0) most[name] += Math.min(left, shape.count) * shape[name];
      left -= shape.count;
      largest[name] = Math.max(largest[name], shape[name]);
    }
    onEach[name] = request.perNode[name] + request.perTask[name] + request.leastShare[name];
  }
  const hint = !layout && nodes < count ? ' (--nodes lets a job spread over more)' : '';
  if (mostNodes > 1 && !fitsWithin(onEach, largest))
    return shortfall(onEach, largest, `the largest node${kind} has`).replace(',', ' on one node,');
  if (!fitsWithin(request, most))
    return shortfall(request, most, `${plural(nodes, 'node')}${kind} would have`) + hint;
  if (nodes === 1 || !layout)
    return `no ${nodes === 1 ? `node${kind} has` : `${nodes} nodes${kind} have`} ${amountsOf(request)} together${hint}`;
  const within = layout.constraint ? `, under the constraint ${layout.constraint}` : kind;
  return `${plural(tasks, 'task')}, each with ${amountsOf(onEach)} on one node, do not fit ${nodes} of the pool's nodes${within}`;
}

/** Why a job that would fit as it asks does not, with what Slurm adds to it. */
export function whyTooMuchIsGiven({ request, grant }: Fit, pool: PoolNodes): string | undefined {
  const asAsked = grant && new Fit(request, pool).placeWhenIdle();
  if (!asAsked) return undefined;
  const given = nothing();
  for (const part of asAsked.parts) credit(given, grant.on(part.shape, part));
  const remedy =
    request.memoryBytes === 0 && given.memoryBytes > 0
      ? "; that memory is the cluster's default, and --mem asks for less"
      : '';
  return `Slurm would give the job ${amountsOf(given)}, which the pool's nodes cannot hold${remedy}`;
}

function suitable(request: NodeRequest, shapes: readonly Shape[]) {
  return shapes.filter(
    (shape) =>
      suits(shape, request) && request.constraint.choices.some((test) => test(shape.features)),
  );
}

function wishesOf({ features, gpus, gpuType, layout }: NodeRequest): string[] {
  return [
    ...(gpus > 0 ? [gpuType === undefined ? 'GPUs' : `${gpuType} GPUs`] : []),
    ...features.map((feature) => `the feature ${feature}`),
    ...(layout?.constraint ? [`the features ${layout.constraint}`] : []),
  ];
}

function amountsOf({ cpus, memoryBytes, gpus }: Resources): string {
  return [
    plural(cpus, 'CPU'),
    memoryBytes > 0 && `${formatSize(memoryBytes)} of memory`,
    gpus > 0 && plural(gpus, 'GPU'),
  ]
    .filter(Boolean)
    .join(' and ');
}

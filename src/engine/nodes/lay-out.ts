/** Divides a job among nodes that have room. */
import { credit, debit, fitsWithin, tallyOf, type Tally } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { nothing, RESOURCES, type NodeRequest } from './request.ts';
import type { Shape } from './shape.ts';

/** Some of one node's resources: what it has free for a job, or what a job holds of it. */
export interface Part extends Tally {
  readonly shape: Shape;
  /** Its number among the nodes of that shape. */
  readonly node: number;
  /** The GPUs by `Shape.gpuGroups`, if the node has more than one group. */
  readonly byGroup: readonly number[] | undefined;
}

/**
 * What the job would use of each node. Like Slurm, it takes the fullest node that holds it all, or else as few
 * nodes as it can.
 */
export function layOut(request: NodeRequest, free: readonly Part[]): Part[] | undefined {
  if (request.leastNodes === 1 && request.tasks <= request.mostTasksPerNode) {
    const counted = request.constraint.counts[0];
    let best: Part | undefined;
    for (const part of free) {
      if (!fitsWithin(request, part) || counted?.test(part.shape.features) === false) continue;
      if (!best || part.cpus < best.cpus) best = part;
    }
    if (best) return [partOf(best, request)];
  }
  const chosen = request.mostNodes > 1 ? choose(request, free) : undefined;
  return chosen && divide(request, chosen);
}

/** How many of the job's tasks fit. */
function tasksIn({ tasks, mostTasksPerNode, perNode, perTask }: NodeRequest, free: Tally): number {
  let fitting = Math.min(tasks, mostTasksPerNode);
  for (const name of RESOURCES)
    if (perTask[name] > 0)
      fitting = Math.min(fitting, Math.floor((free[name] - perNode[name]) / perTask[name]));
  return fitting;
}

function choose(request: NodeRequest, free: readonly Part[]): Part[] | undefined {
  const { tasks, leastNodes, mostNodes, perNode, constraint } = request;
  const shareOfJob = (part: Part) =>
    (tasks && tasksIn(request, part) / tasks) +
    totalOf(RESOURCES, (name) => request.shared[name] && Math.min(1, part[name] / request[name]));
  const largestFirst = free
    .map((part) => ({ part, share: shareOfJob(part) }))
    .sort((a, b) => b.share - a.share)
    .map(({ part }) => part);

  const chosen = new Set<Part>();
  const [need, room] = [nothing(), nothing()];
  for (const name of RESOURCES) need[name] = perNode[name] > 0 ? 0 : request[name];
  let tasksLeft = tasks;
  const add = (part: Part) => {
    chosen.add(part);
    credit(room, part);
    tasksLeft -= tasksIn(request, part);
  };
  // The scarcest go first, since a node may have the features of two counts.
  const counts = constraint.counts
    .map(({ test, nodes }) => ({
      nodes,
      parts: largestFirst.filter((p) => test(p.shape.features)),
    }))
    .sort((a, b) => a.parts.length - b.parts.length);
  for (const { nodes, parts } of counts) {
    const unused = parts.filter((part) => !chosen.has(part));
    if (unused.length < nodes) return undefined;
    unused.slice(0, nodes).forEach(add);
  }
  const isEnough = () => chosen.size >= leastNodes && tasksLeft <= 0 && fitsWithin(need, room);
  for (const part of largestFirst) {
    if (isEnough() || chosen.size === mostNodes) break;
    if (!chosen.has(part)) add(part);
  }
  return isEnough() ? [...chosen] : undefined;
}

/** Gives each node its least, and then fills the nodes in order. */
function divide(request: NodeRequest, chosen: readonly Part[]): Part[] {
  const { perNode, perTask, leastShare } = request;
  let spareTasks = Math.max(0, request.tasks - chosen.length);
  const left = tallyOf(request.shared);
  const used = chosen.map((free) => {
    const more = Math.max(0, Math.min(spareTasks, tasksIn(request, free) - 1));
    spareTasks -= more;
    debit(left, leastShare);
    const amount = nothing();
    for (const name of RESOURCES)
      amount[name] = perNode[name] + (1 + more) * perTask[name] + leastShare[name];
    return amount;
  });
  return chosen.map((free, at) => {
    const amount = used[at]!;
    for (const name of RESOURCES) {
      const more = Math.max(0, Math.min(left[name], free[name] - amount[name]));
      amount[name] += more;
      left[name] -= more;
    }
    return partOf(free, amount);
  });
}

function partOf({ shape, node, byGroup }: Part, { cpus, memoryBytes, gpus }: Tally): Part {
  let left = gpus;
  const taken = byGroup?.map((free) => {
    const some = Math.min(left, free);
    left -= some;
    return some;
  });
  return { shape, node, cpus, memoryBytes, gpus, byGroup: taken };
}

/** Divides a job among nodes that have room. */
import {
  credit,
  debit,
  fitsWithin,
  tallyOf,
  type Resources,
  type Tally,
} from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import type { Grant } from './grant.ts';
import { nothing, RESOURCES, type NodeRequest } from './request.ts';
import type { Shape } from './shape.ts';

/** Some of one node's resources: what it has free for a job, or what a job holds of it. */
export interface Part extends Tally {
  readonly shape: Shape;
  /** Its number among the nodes of that shape. */
  readonly node: number;
  /** The GPUs by `Shape.gpuGroups`, if the node has more than one group. */
  readonly byGroup: readonly number[] | undefined;
  /** Set if a job pays for other CPUs than it holds. */
  readonly chargedCpus?: number;
}

/**
 * What the job would hold of each node. Like Slurm, it takes the fullest node that holds it all, or else as few
 * nodes as it can.
 */
export function layOut(
  request: NodeRequest,
  free: readonly Part[],
  grant: Grant | undefined,
): Part[] | undefined {
  if (request.leastNodes === 1 && request.tasks <= request.mostTasksPerNode) {
    const counted = request.constraint.counts[0];
    let best: Part | undefined;
    for (const part of free) {
      if ((best && part.cpus >= best.cpus) || counted?.test(part.shape.features) === false)
        continue;
      if (fitsWithin(grant?.on(part.shape, request) ?? request, part)) best = part;
    }
    if (best) return [partOf(best, request, grant)];
  }
  const chosen = request.mostNodes > 1 ? choose(request, free, grant) : undefined;
  return chosen && divide(request, chosen, grant);
}

/** How many of the job's tasks fit. */
function tasksIn(request: NodeRequest, free: Part, grant: Grant | undefined): number {
  const { tasks, mostTasksPerNode, perNode, perTask } = request;
  let fitting = Math.min(tasks, mostTasksPerNode);
  for (const name of RESOURCES)
    if (perTask[name] > 0)
      fitting = Math.min(fitting, Math.floor((free[name] - perNode[name]) / perTask[name]));
  if (!grant) return fitting;
  let known = 0;
  while (known < fitting) {
    const tried = Math.ceil((known + fitting) / 2);
    if (fitsWithin(grant.on(free.shape, useOf(request, tried)), free)) known = tried;
    else fitting = tried - 1;
  }
  return known;
}

/** The least that so many tasks use of a node. */
function useOf({ perNode, perTask, leastShare }: NodeRequest, tasks: number): Tally {
  const amount = nothing();
  for (const name of RESOURCES)
    amount[name] = perNode[name] + tasks * perTask[name] + leastShare[name];
  return amount;
}

function choose(
  request: NodeRequest,
  free: readonly Part[],
  grant: Grant | undefined,
): Part[] | undefined {
  const { tasks, leastNodes, mostNodes, perNode, constraint } = request;
  const shareOfJob = (part: Part) =>
    (tasks && tasksIn(request, part, grant) / tasks) +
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
    tasksLeft -= tasksIn(request, part, grant);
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
function divide(request: NodeRequest, chosen: readonly Part[], grant: Grant | undefined): Part[] {
  let spareTasks = Math.max(0, request.tasks - chosen.length);
  const left = tallyOf(request.shared);
  const used = chosen.map((free) => {
    const more = Math.max(0, Math.min(spareTasks, tasksIn(request, free, grant) - 1));
    spareTasks -= more;
    debit(left, request.leastShare);
    return useOf(request, 1 + more);
  });
  return chosen.map((free, at) => {
    const amount = used[at]!;
    for (const name of RESOURCES) {
      const more = Math.max(0, Math.min(left[name], free[name] - amount[name]));
      amount[name] += more;
      left[name] -= more;
    }
    return partOf(free, amount, grant);
  });
}

function partOf(room: Part, used: Resources, grant: Grant | undefined): Part {
  const { shape, node, byGroup } = room;
  const given = grant?.on(shape, used);
  // What is shared among nodes was divided as it was asked for, so what comes with it may not all fit.
  const cpus = given ? Math.min(given.cpus, room.cpus) : used.cpus;
  const memoryBytes = given ? Math.min(given.memoryBytes, room.memoryBytes) : used.memoryBytes;
  const { gpus } = used;
  let left = gpus;
  const taken = byGroup?.map((free) => {
    const some = Math.min(left, free);
    left -= some;
    return some;
  });
  return { shape, node, cpus, memoryBytes, gpus, byGroup: taken, chargedCpus: given?.chargedCpus };
}

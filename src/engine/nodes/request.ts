import { parseConstraint, type Constraint } from '../../model/constraint.ts';
import type { JobSpec } from '../../model/job.ts';
import type { Resources, Tally } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';

export const RESOURCES = ['cpus', 'memoryBytes', 'gpus'] as const;

type Asked = Pick<JobSpec, keyof Resources | 'nodes' | 'gpuType' | 'features' | 'layout'>;

const ANY_NODES: Constraint = { choices: [() => true], counts: [] };
const MOST_KEPT = 10_000;

/** What a job asks of the nodes of any pool. Jobs that ask for the same share one. */
export class NodeRequest implements Resources {
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly gpuType: string | undefined;
  readonly features: readonly string[];
  readonly layout: JobSpec['layout'];
  /** The part of a job's spec that is about nodes. */
  readonly asked: Omit<Asked, keyof Resources>;
  readonly constraint: Constraint;
  readonly leastNodes: number;
  readonly mostNodes: number;
  /** Each node that is used has at least one. A plain command has none. */
  readonly tasks: number;
  readonly mostTasksPerNode: number;
  readonly perNode = nothing();
  readonly perTask = nothing();
  /** What may be divided among the nodes in any way, as long as each gives `leastShare` of it. */
  readonly shared = nothing();
  readonly leastShare = nothing();

  /** One that asks for no more, and that many share: its memory is rounded down to a power of two. */
  readonly rounded: NodeRequest;

  constructor(spec: Asked, rounded?: NodeRequest) {
    this.rounded = rounded ?? this;
    const { layout, nodes } = spec;
    this.cpus = spec.cpus;
    this.memoryBytes = spec.memoryBytes ?? 0;
    this.gpus = spec.gpus ?? 0;
    this.gpuType = this.gpus > 0 ? spec.gpuType : undefined;
    this.features = spec.features ?? [];
    this.layout = layout;
    this.asked = { nodes, gpuType: spec.gpuType, features: spec.features, layout };
    this.constraint = layout?.constraint ? parseConstraint(layout.constraint) : ANY_NODES;
    const counted = totalOf(this.constraint.counts, (count) => count.nodes);
    this.leastNodes = layout ? Math.max(nodes ?? 1, counted) : 1;
    this.tasks = layout ? Math.max(layout.tasks, this.leastNodes) : 0;
    this.mostTasksPerNode = layout?.mostTasksPerNode ?? Infinity;
    for (const name of RESOURCES) {
      const total = this[name];
      if (layout?.perNode?.some((each) => each === name))
        this.perNode[name] = Math.ceil(total / (nodes ?? 1));
      else if (
        !layout ||
        (name === 'gpus' && (total % this.tasks !== 0 || layout.mostNodes > this.tasks))
      )
        this.shared[name] = total;
      else {
        this.perTask[name] = Math.floor(total / this.tasks);
        this.shared[name] = total % this.tasks;
      }
    }
    if (this.perTask.cpus === 0) this.leastShare.cpus = Math.min(1, this.cpus);
    // Slurm gives a job with GPUs at least one on each of its nodes.
    if (layout && this.shared.gpus >= this.leastNodes) this.leastShare.gpus = 1;
    // For its GPUs a job may get more nodes than it has tasks, and then gets a task for each.
    const most = this.leastShare.gpus > 0 ? this.gpus : layout ? this.tasks : (nodes ?? Infinity);
    this.mostNodes = Math.max(this.leastNodes, Math.min(most, layout?.mostNodes ?? Infinity));
  }

  /** A plain command as Slurm is asked for it: on all the nodes that it may use, each with a like share. */
  spreadOver(poolNodes: number): NodeRequest {
    if (this.layout || this.mostNodes === 1 || this.mostNodes === Infinity) return this;
    const { memoryBytes, gpus, asked } = this;
    const nodes = Math.min(this.mostNodes, poolNodes);
    const cpus = Math.max(nodes, Math.ceil(this.cpus));
    const layout = { tasks: cpus, mostNodes: nodes, perNode: ['memoryBytes', 'gpus'] as const };
    return new NodeRequest({ ...asked, cpus, memoryBytes, gpus, nodes, layout });
  }
}

export class NodeRequests {
  private readonly known = new Map<string, NodeRequest>();

  of(spec: JobSpec): NodeRequest {
    const { cpus, memoryBytes = 0, gpus = 0, nodes, gpuType, features, layout } = spec;
    const hasMore = gpuType !== undefined || layout !== undefined || Boolean(features?.length);
    const key = `${cpus} ${memoryBytes} ${gpus} ${nodes ?? ''} ${hasMore ? JSON.stringify([gpuType, features, layout]) : ''}`;
    let request = this.known.get(key);
    if (request) return request;
    const roundedBytes = 2 ** Math.floor(Math.log2(memoryBytes));
    const rounded =
      roundedBytes < memoryBytes ? this.of({ ...spec, memoryBytes: roundedBytes }) : undefined;
    if (this.known.size >= MOST_KEPT) this.known.clear();
    this.known.set(key, (request = new NodeRequest(spec, rounded)));
    return request;
  }
}

export function nothing(): Tally {
  return { cpus: 0, memoryBytes: 0, gpus: 0 };
}

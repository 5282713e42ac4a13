/** What Slurm gives a job on one node, which is often more than it asks for. */
import type { GrantRules, Memory, Stated } from '../../model/grants.ts';
import type { Resources, Tally } from '../../model/resources.ts';
import { MEBIBYTE } from '../../model/units.ts';
import type { NodeRequest } from './request.ts';
import type { Shape } from './shape.ts';

export interface Granted extends Tally {
  /** Those that Slurm's accounting counts. */
  readonly chargedCpus: number;
}

/** One request under one partition's rules. */
export class Grant {
  /** Unstated if the job gets all of a node's. */
  private readonly memory: Memory | undefined;
  /** If stated, it is given in place of `memory`, which still decides the CPUs. */
  private readonly bytesPerGpu: number | undefined;
  private readonly cpusPerGpu: number;
  /** By how much each task's CPUs are multiplied, to bring its memory for each within the limit. */
  private readonly cpuFactor: number = 1;

  /** @param stated is left out for a plain command. */
  constructor(
    private readonly request: NodeRequest,
    private readonly rules: GrantRules,
    private readonly stated: Stated | undefined,
    private readonly isWhole: boolean,
    /** The most memory that a job may hold in the pool. */
    private readonly poolBytes: number,
  ) {
    const { memoryBytes, gpus } = request;
    const memory = (this.memory = memoryOf(request, rules, stated));
    if (stated?.memory === 'gpu' && gpus > 0) this.bytesPerGpu = memoryBytes / gpus;
    else if (gpus > 0 && memoryBytes === 0 && !stated?.memory) this.bytesPerGpu = rules.bytesPerGpu;
    this.cpusPerGpu = stated && !stated.cpus ? (rules.cpusPerGpu ?? 0) : 0;
    if (memory?.per === 'cpu' && memory.bytes > (rules.mostBytesPerCpu ?? Infinity)) {
      this.cpuFactor = Math.ceil(memory.bytes / rules.mostBytesPerCpu!);
      const mebibytes = Math.ceil(memory.bytes / this.cpuFactor / MEBIBYTE);
      this.memory = { per: 'cpu', bytes: mebibytes * MEBIBYTE };
    }
  }

  /** What the job is given on a node where it would use `asked`. It grows with `asked`. */
  on(shape: Shape, asked: Resources): Granted {
    const { rules, request } = this;
    const { cpusPerCore } = shape;
    const threads = this.threadsOn(shape);
    const tasks = Math.max(1, Math.floor(asked.cpus / (request.perTask.cpus || Infinity)));
    const cpus = Math.max(
      Math.ceil(asked.cpus) * this.cpuFactor,
      asked.gpus * this.cpusPerGpu,
      this.cpusForMemory((shape.cpus / cpusPerCore) * threads, shape),
    );
    const heldCpus = this.roundUp(cpus, tasks, threads, shape);
    const countsAll = rules.unit !== 'cpu' || this.isWhole;
    const usableCpus = countsAll ? (heldCpus / cpusPerCore) * threads : cpus;
    return {
      cpus: heldCpus,
      memoryBytes: Math.max(asked.memoryBytes, this.bytesOn(shape, usableCpus, asked.gpus)),
      gpus: asked.gpus,
      chargedCpus: countsAll ? heldCpus : cpus,
    };
  }

  /** More than 1 if the job pays for threads that it leaves idle. */
  chargedPerUsableCpu(shape: Shape): number {
    return this.rules.unit === 'cpu' ? 1 : shape.cpusPerCore / this.threadsOn(shape);
  }

  /** How many of each core's CPUs the job uses. */
  private threadsOn({ cpusPerCore }: Shape): number {
    const wanted = this.stated?.threadsPerCore ?? this.rules.threadsPerCore;
    return Math.min(cpusPerCore, wanted ?? Infinity);
  }

  /** The least CPUs that a node must give, for the memory that the job has there. The tasks share them equally. */
  private cpusForMemory(allCpus: number, shape: Shape): number {
    const { memory, request } = this;
    const { mostBytesPerCpu } = this.rules;
    if (!mostBytesPerCpu || memory?.per === 'cpu') return 0;
    if (!memory) return Math.min(allCpus, Math.ceil(this.allBytesOf(shape) / mostBytesPerCpu));
    const least = Math.ceil(memory.bytes / mostBytesPerCpu);
    const tasks = Math.max(1, request.tasks / request.leastNodes);
    const perTask = Math.ceil(least / tasks);
    return perTask > request.perTask.cpus ? Math.floor(perTask * tasks) : least;
  }

  /** To whole cores, sockets or nodes. */
  private roundUp(cpus: number, tasks: number, threads: number, shape: Shape): number {
    const { cpusPerCore, cpusPerSocket } = shape;
    const tasksPerCore = this.stated?.tasksPerCore ?? this.rules.tasksPerCore ?? Infinity;
    const cores =
      tasksPerCore === 1
        ? tasks * Math.ceil(cpus / tasks / threads)
        : Math.ceil(Math.max(cpus / threads, tasks / tasksPerCore));
    const inCores = cores * cpusPerCore;
    if (this.isWhole) return Math.max(inCores, shape.cpus);
    if (this.rules.unit !== 'socket') return inCores;
    // Tasks of one CPU are dealt to the sockets in turn, a core at a time.
    const sockets = cpus === tasks ? cores : Math.ceil(inCores / cpusPerSocket);
    return Math.max(inCores, Math.min(shape.cpus, sockets * cpusPerSocket));
  }

  private bytesOn(shape: Shape, cpus: number, gpus: number): number {
    const { memory, bytesPerGpu } = this;
    if (!this.rules.countsMemory) return 0;
    if (bytesPerGpu) return Math.ceil(bytesPerGpu * gpus);
    if (!memory) return this.allBytesOf(shape);
    return Math.floor(memory.bytes * (memory.per === 'cpu' ? cpus : 1));
  }

  private allBytesOf({ memoryBytes }: Shape): number {
    return memoryBytes < Infinity ? Math.min(memoryBytes, this.poolBytes) : 0;
  }
}

function memoryOf(
  { memoryBytes, cpus, perNode, layout, leastNodes, mostNodes }: NodeRequest,
  { defaultMemory, fairBytesPerCpu }: GrantRules,
  stated: Stated | undefined,
): Memory | undefined {
  if (stated?.memory === 'all') return undefined;
  if (stated?.memory === 'cpu') return { per: 'cpu', bytes: memoryBytes / cpus };
  if (memoryBytes > 0 && stated?.memory !== 'gpu') {
    const nodes = layout ? leastNodes : mostNodes;
    return { per: 'node', bytes: perNode.memoryBytes || memoryBytes / nodes };
  }
  return !stated && fairBytesPerCpu ? { per: 'cpu', bytes: fairBytesPerCpu } : defaultMemory;
}

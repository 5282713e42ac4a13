import type { NodeShape } from '../../model/grid.ts';
import type { Resources } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';

/** A pool's nodes that are alike. */
export class Shape implements Resources {
  readonly count: number;
  readonly cpus: number;
  readonly cpusPerCore: number;
  readonly cpusPerSocket: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly features: readonly string[];
  /** One node's GPUs by type. Those with no stated type come last. */
  readonly gpuGroups: readonly { readonly type: string | undefined; readonly gpus: number }[];

  constructor(
    stated: NodeShape,
    readonly index: number,
  ) {
    this.count = stated.count;
    this.cpus = stated.cpus;
    this.cpusPerCore = stated.cpusPerCore ?? 1;
    this.cpusPerSocket = stated.cpusPerSocket ?? this.cpusPerCore;
    this.memoryBytes = stated.memoryBytes ?? Infinity;
    this.gpus = stated.gpus;
    this.features = stated.features;
    const typed = Object.entries(stated.gpuTypes ?? {}).map(([type, gpus]) => ({ type, gpus }));
    const untyped = { type: undefined, gpus: this.gpus - totalOf(typed, ({ gpus }) => gpus) };
    this.gpuGroups = [...typed, untyped].filter(({ gpus }) => gpus > 0);
  }

  /** For each of `gpuGroups`, whether it will do. GPUs with no stated type may have theirs among the features. */
  groupsOfType(wanted: string | undefined): boolean[] {
    const isWanted = (name: string) => name.toLowerCase() === wanted?.toLowerCase();
    return this.gpuGroups.map(
      ({ type }) =>
        wanted === undefined ||
        (type === undefined ? this.features.some(isWanted) : isWanted(type)),
    );
  }

  gpusOfType(wanted: string | undefined): number {
    const willDo = this.groupsOfType(wanted);
    return totalOf(
      this.gpuGroups.filter((_, group) => willDo[group]),
      ({ gpus }) => gpus,
    );
  }
}

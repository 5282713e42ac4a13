import { fitsWithin, tallyOf, type Resources } from '../../model/resources.ts';
import { Timeline } from '../reservations/timeline.ts';
import type { Fit } from './fit.ts';
import type { Part } from './lay-out.ts';
import type { Shape } from './shape.ts';

/** An interval of a plan. An empty one stands for its start. */
export interface Span {
  readonly plan: NodePlan;
  readonly startMs: number;
  readonly endMs: number;
}

/** What is wanted of each node of a shape. */
interface Wanted {
  readonly shape: Shape;
  readonly least: Resources;
  readonly groups: readonly boolean[];
}

const EXACT_TRIES = 12;

/** For `nextTryMs`. A search that has failed often passes over ever more changes, and may miss a gap. */
export function changesToPass(tries: number): number {
  return 2 ** Math.max(0, tries - EXACT_TRIES);
}

const gpusOnly = (gpus: number): Resources => ({ cpus: 0, memoryBytes: 0, gpus });

/** One node over time. It keeps the step that was last read, since a search reads every node at one time. */
class Node implements Resources {
  fromMs = Infinity;
  untilMs = Infinity;
  cpus = 0;
  memoryBytes = 0;
  gpus = 0;

  constructor(
    readonly owner: object,
    readonly timeline: Timeline,
    /** For each of its groups of GPUs, if it has several. */
    readonly groups: readonly Timeline[],
  ) {}

  at(timeMs: number): this {
    if (timeMs < this.fromMs || timeMs >= this.untilMs) this.timeline.readStep(timeMs, this);
    return this;
  }
}

/** What each node of a pool has free over time. Nodes that were never used take no memory, and copies share the rest. */
export class NodePlan {
  /** Marks the nodes that this plan may change. */
  private owner: object | undefined;

  /** @param nodes by shape, and then by number. */
  constructor(
    private nodes: Node[][] = [],
    private pastMs = -Infinity,
  ) {}

  copy(): NodePlan {
    this.owner = undefined;
    return new NodePlan(this.nodes, this.pastMs);
  }

  /** The nodes of this shape from this number on are idle at all times. */
  usedOf({ index }: Shape): number {
    return this.nodes[index]?.length ?? 0;
  }

  take(parts: readonly Part[], startMs: number, endMs: number): void {
    for (const part of parts) this.change(part, 'take', startMs, endMs);
  }

  release(parts: readonly Part[], startMs: number, endMs: number): void {
    for (const part of parts) this.change(part, 'release', startMs, endMs);
  }

  /** As `Timeline.forgetBefore`. Each node drops its past when it is next changed. */
  forgetBefore(timeMs: number): void {
    this.pastMs = timeMs;
  }

  fits(parts: readonly Part[], startMs: number, endMs: number): boolean {
    return parts.every((part) =>
      this.needsOf(part).every(([timeline, need]) => timeline.fits(need, startMs, endMs)),
    );
  }

  freeAt({ shape, node }: Part, timeMs: number): Resources {
    return this.nodes[shape.index]?.[node]?.at(timeMs) ?? shape;
  }

  /** The number of the first node from `from` on that has room at this time. */
  nextWithRoom({ shape, least }: Wanted, from: number, timeMs: number): number {
    const nodes = this.nodes[shape.index] ?? [];
    while (from < nodes.length && !fitsWithin(least, nodes[from]!.at(timeMs))) from++;
    return from;
  }

  /** Lowers the amounts to what their node has free throughout the interval. */
  lowerToFree(
    free: Part & { byGroup: number[] | undefined },
    startMs: number,
    endMs: number,
  ): void {
    const node = this.nodes[free.shape.index]?.[free.node];
    node?.timeline.lowerToFree(free, startMs, endMs);
    node?.groups.forEach((timeline, group) => {
      const amount = tallyOf(gpusOnly(free.byGroup![group]!));
      timeline.lowerToFree(amount, startMs, endMs);
      free.byGroup![group] = Math.max(0, amount.gpus);
    });
  }

  /** A time from `fromMs` on, before which these very parts do not fit. */
  notBeforeMs(parts: readonly Part[], durationMs: number, fromMs: number): number {
    for (const part of parts)
      for (const [timeline, need] of this.needsOf(part))
        if (fromMs < Infinity) fromMs = timeline.earliestStart(need, durationMs, fromMs);
    return fromMs;
  }

  /**
   * When next to try a job that does not fit from `fromMs`.
   * @param changes how many nodes must have changed by then. With 1, no start is missed.
   */
  nextTryMs(
    { choices, usable, fewestNodes }: Fit,
    durationMs: number,
    fromMs: number,
    changes: number,
  ): number {
    const gapsMs = Math.min(
      ...choices.map((choice) => this.gapsByMs(choice, fewestNodes, durationMs, fromMs)),
    );
    if (gapsMs > fromMs && changes === 1) return gapsMs;
    return Math.max(gapsMs, this.changedByMs(usable, changes, fromMs));
  }

  /** The first time from `fromMs` by which `count` nodes have each had a gap that is long enough. */
  private gapsByMs(
    choice: readonly Wanted[],
    count: number,
    durationMs: number,
    fromMs: number,
  ): number {
    const soonest = new Soonest(count);
    for (const { shape, least, groups } of choice) {
      const nodes = this.nodes[shape.index] ?? [];
      soonest.add(fromMs, shape.count - nodes.length);
      const only = groups.indexOf(true) === groups.lastIndexOf(true) ? groups.indexOf(true) : -1;
      for (const node of nodes) {
        let startMs = fitsWithin(least, node.at(fromMs)) ? fromMs : node.untilMs;
        if (startMs >= soonest.boundMs) continue;
        startMs =
          node.groups[only]?.earlyStart(gpusOnly(least.gpus), durationMs, startMs) ?? startMs;
        if (startMs < Infinity) soonest.add(node.timeline.earlyStart(least, durationMs, startMs));
      }
    }
    return soonest.lastMs;
  }

  /** The first time after `timeMs` by which `count` of the nodes have changed, or all that ever do. */
  private changedByMs(choice: readonly Wanted[], count: number, timeMs: number): number {
    const soonest = new Soonest(count);
    let latestMs = -Infinity;
    for (const { shape } of choice)
      for (const node of this.nodes[shape.index] ?? []) {
        const { untilMs } = node.at(timeMs);
        soonest.add(untilMs);
        if (untilMs < Infinity) latestMs = Math.max(latestMs, untilMs);
      }
    return latestMs === -Infinity ? Infinity : Math.min(latestMs, soonest.lastMs);
  }

  /** The time from which fewer than `count` nodes have had room ever since `startMs`; at most `endMs`. */
  shortFromMs(choice: readonly Wanted[], count: number, startMs: number, endMs: number): number {
    const latest = new Soonest(count);
    for (const { shape, least } of choice) {
      const nodes = this.nodes[shape.index] ?? [];
      latest.add(-endMs, shape.count - nodes.length);
      for (const { timeline } of nodes)
        latest.add(-(timeline.firstShortageMs(least, startMs, endMs) ?? endMs));
    }
    return Math.max(startMs, -latest.lastMs);
  }

  private needsOf(part: Part): (readonly [Timeline, Resources])[] {
    const node = this.nodes[part.shape.index]?.[part.node];
    if (!node) return [];
    const ofGroups = node.groups.map((each, at) => [each, gpusOnly(part.byGroup![at]!)] as const);
    return [[node.timeline, part], ...ofGroups];
  }

  private change(part: Part, how: 'take' | 'release', startMs: number, endMs: number): void {
    this.own(part).fromMs = Infinity;
    for (const [timeline, need] of this.needsOf(part)) {
      timeline[how](need, startMs, endMs);
      timeline.forgetBefore(this.pastMs);
    }
  }

  private own({ shape, node: number }: Part): Node {
    if (!this.owner) [this.owner, this.nodes] = [{}, this.nodes.map((nodes) => nodes.slice())];
    const { owner } = this;
    const nodes = (this.nodes[shape.index] ??= []);
    while (nodes.length <= number) {
      const groups = shape.gpuGroups.length > 1 ? shape.gpuGroups : [];
      const ofGroups = groups.map(({ gpus }) => Timeline.constant(gpusOnly(gpus)));
      nodes.push(new Node(owner, Timeline.constant(shape), ofGroups));
    }
    const node = nodes[number]!;
    if (node.owner === owner) return node;
    const groups = node.groups.map((timeline) => timeline.copy());
    return (nodes[number] = new Node(owner, node.timeline.copy(), groups));
  }
}

/** Finds the `count`th earliest of many times. */
class Soonest {
  /** No time from this on can change the answer. */
  boundMs = Infinity;
  private times: number[] = [];

  constructor(private readonly count: number) {}

  /** `Infinity` if there were too few. */
  get lastMs(): number {
    this.trim();
    return this.boundMs;
  }

  add(timeMs: number, copies = 1): void {
    for (; copies > 0 && timeMs < this.boundMs; copies--)
      if (this.times.push(timeMs) >= 2 * this.count) this.trim();
  }

  private trim(): void {
    this.times = this.times.sort((a, b) => a - b).slice(0, this.count);
    this.boundMs = this.times[this.count - 1] ?? Infinity;
  }
}

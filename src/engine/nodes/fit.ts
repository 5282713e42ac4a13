/** The one place that says what a job holds in a pool, and what it pays for. */
import type { GrantRules, PartitionGrants, Stated } from '../../model/grants.ts';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import { shapesOf, statesNodes } from '../../model/nodes.ts';
import { credit, fitsWithin, tallyOf, type Resources } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
import { Grant } from './grant.ts';
import { layOut, type Part } from './lay-out.ts';
import { NodePlan, type Span } from './node-plan.ts';
import { nothing, RESOURCES, type NodeRequest } from './request.ts';
import { Shape } from './shape.ts';

/** A job is laid out once this many nodes with room have been found, and again at each doubling. */
const FIRST_TRY_NODES = 64;
const IDLE: readonly Span[] = [{ plan: new NodePlan(), startMs: 0, endMs: 0 }];

/** The nodes that a job holds. As resources, it is their sum. */
export class Placement implements Resources {
  cpus = 0;
  memoryBytes = 0;
  gpus = 0;

  constructor(
    readonly fit: Fit,
    readonly parts: readonly Part[],
  ) {
    for (const part of parts) credit(this, part);
  }

  get chargedCpus(): number {
    return totalOf(this.parts, ({ chargedCpus, cpus }) => chargedCpus ?? cpus);
  }
}

/** A shape whose nodes a job can use. */
export interface Usable {
  readonly shape: Shape;
  /** The least that a node of it must have free, if the job is to use it. */
  readonly least: Resources;
  /** Which of its `gpuGroups` will do. */
  readonly groups: readonly boolean[];
}

/** How one request fits the nodes of one pool. */
export class Fit {
  /** Whether the job can ever run there. */
  readonly isPossible: boolean;
  /** Whether it matters which nodes the job gets. If not, the pool's totals say all. */
  readonly needsPlacing: boolean;
  readonly isWhole: boolean;
  /** What the job holds, at the least. */
  readonly held: Resources;
  /** What it would hold if it had the pool to itself. */
  readonly heldWhenIdle: Resources;
  /** Where that depends on which nodes it gets, it is the most that it may be charged for. */
  readonly chargedCpus: number;
  /** A grid file may price a pool by whole nodes, whatever Slurm gives. */
  private readonly leastChargedCpus: number;
  readonly fewestNodes: number;
  /** How many such jobs the nodes can run at once, at most. */
  readonly mostAtOnce: number = Infinity;
  /** The job's nodes all come from one of these lists. */
  readonly choices: readonly (readonly Usable[])[];
  /** The shapes in any of them. */
  readonly usable: readonly Usable[];
  /** Set if a cluster may give the job more than it asks for. */
  readonly grant: Grant | undefined;

  constructor(
    readonly request: NodeRequest,
    pool: PoolNodes,
    rules?: GrantRules,
  ) {
    const { shapes, wholeNodes, memoryBytes } = pool;
    this.isWhole = wholeNodes || request.layout?.exclusive === true;
    const offered = this.isWhole ? pool.wholeShapes : shapes;
    this.grant =
      rules && new Grant(request, rules, pool.statedBy(request), this.isWhole, memoryBytes);
    this.choices = request.constraint.choices.map((test) =>
      this.usableOf(offered.filter((shape) => test(shape.features) && suits(shape, request))),
    );
    const usable = [...new Map(this.choices.flat().map((each) => [each.shape, each])).values()];
    this.usable = usable;
    const isAnywhere =
      request.mostNodes === Infinity &&
      !this.isWhole &&
      usable.length === shapes.length &&
      usable.every(({ groups }) => groups.every(Boolean));
    const idle = isAnywhere ? undefined : this.placeWhenIdle();
    this.isPossible = isAnywhere || idle !== undefined;
    this.fewestNodes = idle?.parts.length ?? 1;
    const [only, other] = shapes;
    // A listed pool may leave its memory out of its totals.
    const hasTotals = !rules?.countsMemory || memoryBytes < Infinity;
    const isOneNode = only?.count === 1 && only.gpuGroups.length < 2 && hasTotals;
    const areAlike = !other && (wholeNodes || isOneNode);
    this.needsPlacing = idle !== undefined && !areAlike;

    const differs = other && idle && (this.isWhole || rules);
    const alone = differs ? usable.flatMap((each) => this.placeOn([each], IDLE) ?? []) : [];
    const leastOf = (name: keyof Resources) =>
      Math.min(...[idle ?? request, ...alone].map((held) => held[name]));
    this.heldWhenIdle = tallyOf(idle ?? request);
    this.held = {
      ...this.heldWhenIdle,
      cpus: leastOf('cpus'),
      memoryBytes: rules ? leastOf('memoryBytes') : this.heldWhenIdle.memoryBytes,
    };
    this.chargedCpus = Math.max(
      idle?.chargedCpus ?? request.cpus,
      ...alone.map((each) => each.chargedCpus),
    );
    this.leastChargedCpus = wholeNodes ? this.held.cpus : 0;
    if (this.needsPlacing) this.mostAtOnce = this.countAtOnce(usable);
  }

  /** What a run pays for, once it is known how many CPUs it could use. */
  chargedFor(givenCpus: number): number {
    const factors = this.usable.map(({ shape }) => this.grant?.chargedPerUsableCpu(shape) ?? 1);
    return Math.max(givenCpus * Math.max(1, ...factors), this.leastChargedCpus);
  }

  made(held: unknown): held is Placement {
    return held instanceof Placement && held.fit === this;
  }

  /** Finds nodes that have room for the job in all these spans. The first should rule out the most. */
  place(spans: readonly Span[]): Placement | undefined {
    for (const choice of this.choices) {
      const placement = this.placeOn(choice, spans);
      if (placement) return placement;
    }
    return undefined;
  }

  placeWhenIdle(): Placement | undefined {
    return this.place(IDLE);
  }

  private placeOn(choice: readonly Usable[], spans: readonly Span[]): Placement | undefined {
    const { request, grant } = this;
    const free: Part[] = [];
    for (const usable of choice) {
      const used = Math.max(...spans.map(({ plan }) => plan.usedOf(usable.shape)));
      const end = Math.min(usable.shape.count, used + request.mostNodes);
      let found = 0;
      let tryAt = FIRST_TRY_NODES;
      for (let node = 0; node < end; node++) {
        node = spans[0]!.plan.nextWithRoom(usable, node, spans[0]!.startMs);
        const part = node < end && freeOn(usable, node, spans);
        if (!part) continue;
        free.push(part);
        if (++found < tryAt) continue;
        if (layOut(request, free, grant)) break;
        tryAt *= 2;
      }
    }
    const parts = free.length >= request.leastNodes ? layOut(request, free, grant) : undefined;
    if (this.isWhole) for (const part of parts ?? []) part.cpus = part.shape.cpus;
    return parts && new Placement(this, parts);
  }

  private usableOf(shapes: readonly Shape[]): Usable[] {
    const { request } = this;
    const { mostNodes, perNode, perTask, leastShare, gpuType } = request;
    const least = nothing();
    for (const name of RESOURCES) {
      const largest = Math.max(0, ...shapes.map((shape) => shape[name]));
      const elsewhere = mostNodes > 1 && largest > 0 ? (mostNodes - 1) * largest : 0;
      const rest = perNode[name] > 0 ? 0 : request[name] - elsewhere;
      least[name] = Math.max(rest, perNode[name] + perTask[name] + leastShare[name]);
    }
    return shapes
      .map((shape) => ({ shape, least: this.grant?.on(shape, least) ?? least }))
      .filter(
        ({ shape, least }) => fitsWithin(least, shape) && least.gpus <= shape.gpusOfType(gpuType),
      )
      .map(({ shape, least }) => ({
        shape,
        least: this.isWhole ? { ...least, cpus: shape.cpus } : least,
        groups: shape.groupsOfType(gpuType),
      }));
  }

  private countAtOnce(usable: readonly Usable[]): number {
    const sizeOf = (shape: Shape, name: keyof Resources) =>
      name === 'gpus' ? shape.gpusOfType(this.request.gpuType) : shape[name];
    const timesWithin = (need: Resources, room: (name: keyof Resources) => number) =>
      Math.floor(
        Math.min(...RESOURCES.map((name) => (need[name] ? room(name) / need[name] : Infinity))),
      );
    const parts = totalOf(
      usable,
      ({ shape, least }) => shape.count * timesWithin(least, (name) => sizeOf(shape, name)),
    );
    const byTotals = timesWithin(this.held, (name) =>
      totalOf(usable, ({ shape }) => shape.count * sizeOf(shape, name)),
    );
    return Math.max(1, Math.min(byTotals, Math.floor(parts / this.fewestNodes)));
  }
}

/** A pool's nodes, with no regard to what runs on them. */
export class PoolNodes {
  readonly shapes: readonly Shape[];
  /**
   * Those that are given out whole. CPUs that fill no node of a grid file's are left out: which node a job has is
   * not stored, so after a restart it could hold another amount than firm promises had counted on.
   */
  readonly wholeShapes: readonly Shape[];
  readonly count: number;
  readonly wholeNodes: boolean;
  readonly memoryBytes: number;
  private readonly isSlurm: boolean;
  private readonly spreadsFully: boolean;
  private readonly grants: readonly PartitionGrants[];
  private readonly fits = new WeakMap<NodeRequest, Fit>();

  constructor(spec: PoolSpec, site: SiteSpec) {
    this.isSlurm = site.kind === 'slurm';
    this.spreadsFully = this.isSlurm && site.foreignQueue === true && statesNodes(spec);
    this.shapes = shapesOf(spec).map((shape, index) => new Shape(shape, index));
    this.wholeShapes = spec.nodeShapes?.length ? this.shapes : this.shapes.slice(0, 1);
    this.count = totalOf(this.shapes, ({ count }) => count);
    this.wholeNodes = spec.wholeNodes ?? false;
    this.memoryBytes = spec.memoryBytes ?? Infinity;
    this.grants = (statesNodes(spec) && spec.grants) || [];
  }

  fitOf(request: NodeRequest): Fit {
    let fit = this.fits.get(request);
    if (fit) return fit;
    const asked = this.spreadsFully ? request.spreadOver(this.count) : request;
    const fits = this.grantsFor(request).map((rules) => new Fit(asked, this, rules));
    fit = fits.sort(largestFirst)[0] ?? new Fit(asked, this);
    this.fits.set(request, fit);
    return fit;
  }

  /** A partner sends a script to its cluster as a plain command. */
  statedBy({ layout }: NodeRequest): Stated | undefined {
    return this.isSlurm ? layout?.stated : undefined;
  }

  /** Those of each partition through which the job may come. */
  private grantsFor(request: NodeRequest): PartitionGrants[] {
    const names = this.statedBy(request)?.partitions;
    const named = this.grants.filter(({ partition }) => names?.includes(partition));
    return named.length > 0 ? named : this.grants.filter(({ isUsual }) => isUsual);
  }
}

/** Of several partitions, a job is planned for the one that gives it most, so that no budget is overspent. */
function largestFirst(a: Fit, b: Fit): number {
  return (
    +b.isPossible - +a.isPossible ||
    b.chargedCpus - a.chargedCpus ||
    b.held.cpus - a.held.cpus ||
    b.held.memoryBytes - a.held.memoryBytes
  );
}

export function hasFeatures({ features }: Shape, wanted: readonly string[]): boolean {
  return wanted.every((feature) => features.includes(feature));
}

export function suits(shape: Shape, { features, gpus, gpuType }: NodeRequest): boolean {
  return hasFeatures(shape, features) && (gpus === 0 || shape.gpusOfType(gpuType) > 0);
}

/** What the node has free throughout all the spans, if that is enough to be of use. */
function freeOn({ shape, least, groups }: Usable, node: number, spans: readonly Span[]) {
  const { cpus, memoryBytes, gpus, gpuGroups } = shape;
  const byGroup =
    gpuGroups.length > 1 ? gpuGroups.map((group, at) => (groups[at] ? group.gpus : 0)) : undefined;
  const free = { shape, node, cpus, memoryBytes, gpus, byGroup };
  for (const { plan, startMs, endMs } of spans) plan.lowerToFree(free, startMs, endMs);
  if (byGroup) free.gpus = totalOf(byGroup, (each) => each);
  return fitsWithin(least, free) ? free : undefined;
}

/** The one place that says what a job holds in a pool, and what it pays for. */
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import { shapesOf, statesNodes } from '../../model/nodes.ts';
import { credit, fitsWithin, tallyOf, type Resources } from '../../model/resources.ts';
import { totalOf } from '../../model/total.ts';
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
  /** Where whole nodes differ in size, it is charged for the largest that it may get. */
  readonly chargedCpus: number;
  readonly fewestNodes: number;
  /** How many such jobs the nodes can run at once, at most. */
  readonly mostAtOnce: number = Infinity;
  /** The job's nodes all come from one of these lists. */
  readonly choices: readonly (readonly Usable[])[];
  /** The shapes in any of them. */
  readonly usable: readonly Usable[];

  constructor(
    readonly request: NodeRequest,
    { shapes, wholeNodes }: PoolNodes,
  ) {
    this.isWhole = wholeNodes || request.layout?.exclusive === true;
    this.choices = request.constraint.choices.map((test) =>
      this.usableOf(shapes.filter((shape) => test(shape.features) && suits(shape, request))),
    );
    const usable = [...new Map(this.choices.flat().map((each) => [each.shape, each])).values()];
    this.usable = usable;
    const isAnywhere =
      request.mostNodes === Infinity &&
      !this.isWhole &&
      usable.length === shapes.length &&
      usable.every(({ groups }) => groups.every(Boolean));
    const idle = isAnywhere ? undefined : this.place(IDLE);
    this.isPossible = isAnywhere || idle !== undefined;
    this.fewestNodes = idle?.parts.length ?? 1;
    const [only, other] = shapes;
    const areAlike = !other && (wholeNodes || (only?.count === 1 && only.gpuGroups.length < 2));
    this.needsPlacing = idle !== undefined && !areAlike;

    const alone = this.isWhole && other ? usable.map((each) => this.placeOn([each], IDLE)) : [];
    const cpus = [idle ?? request, ...alone].flatMap((held) => held?.cpus ?? []);
    this.heldWhenIdle = tallyOf(idle ?? request);
    this.held = { ...this.heldWhenIdle, cpus: Math.min(...cpus) };
    this.chargedCpus = Math.max(...cpus);
    if (this.needsPlacing) this.mostAtOnce = this.countAtOnce(usable);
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

  private placeOn(choice: readonly Usable[], spans: readonly Span[]): Placement | undefined {
    const { request } = this;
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
        if (layOut(request, free)) break;
        tryAt *= 2;
      }
    }
    const parts = free.length >= request.leastNodes ? layOut(request, free) : undefined;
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
      .filter((shape) => fitsWithin(least, shape) && least.gpus <= shape.gpusOfType(gpuType))
      .map((shape) => ({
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
  readonly count: number;
  readonly wholeNodes: boolean;
  private readonly spreadsFully: boolean;
  private readonly fits = new WeakMap<NodeRequest, Fit>();

  constructor(spec: PoolSpec, site: SiteSpec) {
    this.spreadsFully = site.kind === 'slurm' && site.foreignQueue === true && statesNodes(spec);
    this.shapes = shapesOf(spec).map((shape, index) => new Shape(shape, index));
    this.count = totalOf(this.shapes, ({ count }) => count);
    this.wholeNodes = spec.wholeNodes ?? false;
  }

  fitOf(request: NodeRequest): Fit {
    let fit = this.fits.get(request);
    if (fit) return fit;
    fit = new Fit(this.spreadsFully ? request.spreadOver(this.count) : request, this);
    this.fits.set(request, fit);
    return fit;
  }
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

import type { Digest, Named } from '../../model/digest.ts';
import type { JobResult } from '../../model/results.ts';
import { totalOf } from '../../model/total.ts';
import { plural } from '../../model/words.ts';
import type { Capacity } from '../metrics.ts';
import { Level, sumOf, type Spans } from './spans.ts';

const MOST_SITES = 6;
const MOST_LANES = 16;

export type RanJob = JobResult & { readonly startMs: number; readonly finishMs: number };

/** A pool, a site or the grid. Each has the levels of the pools in it. */
interface Part {
  readonly name: string;
  readonly cpus: number;
  readonly busy: readonly Level[];
  readonly waiting: readonly Level[];
}

type ByName<Value> = ReadonlyMap<string | undefined, Value>;

interface PoolUsage extends Part {
  readonly speed: number;
}

/** CPUs in use and jobs waiting, over time. A waiting job counts at the pool where it ran in the end. */
export class Usage {
  private readonly pools: ByName<ByName<PoolUsage>>;
  private readonly sites: readonly Part[];
  private readonly grid: Part;
  /** By the power of two that a job's CPUs round up to. */
  private readonly widths: (Level | undefined)[] = [];

  constructor(
    { sites }: Capacity,
    private readonly spans: Spans,
  ) {
    const usageOf = (
      { name, cpus, speed = 1 }: Capacity['sites'][0]['pools'][0],
      site: string,
    ) => ({
      name: sites.length > 1 ? `${site}/${name}` : name,
      cpus,
      speed,
      busy: [new Level(spans)],
      waiting: [new Level(spans)],
    });
    this.pools = new Map(
      sites.map(({ name, pools }) => [
        name,
        new Map(pools.map((pool) => [pool.name, usageOf(pool, name)])),
      ]),
    );
    this.sites = sites
      .filter(({ pools }) => pools.length > 0)
      .map(({ name }) => joined(name, [...this.pools.get(name)!.values()]));
    this.grid = joined(this.sites.length === 1 ? this.sites[0]!.name : 'All sites', this.sites);
  }

  get cpus(): number {
    return this.grid.cpus;
  }

  /** Undefined for a pool that has since left the grid. */
  poolOf({ site, pool }: JobResult): PoolUsage | undefined {
    return this.pools.get(site)?.get(pool);
  }

  add({ submitMs, startMs, finishMs, cpus }: RanJob, pool: PoolUsage): void {
    pool.busy[0]!.add(startMs, finishMs, cpus);
    if (startMs > submitMs) pool.waiting[0]!.add(submitMs, startMs, 1);
    const power = 32 - Math.clz32(cpus - 1);
    (this.widths[power] ??= new Level(this.spans)).add(startMs, finishMs, cpus);
  }

  load(): Digest['load'] {
    const sites = this.sites.length > 1 ? busiest(this.sites, MOST_SITES, 'site') : [];
    return [this.grid, ...sites].map(({ name, cpus, busy, waiting }) => ({
      name,
      utilisation: sumOf(busy, cpus),
      queue: sumOf(waiting),
    }));
  }

  balance(): Digest['balance'] {
    const of = this.sites.length > 1 ? 'site' : 'pool';
    const spanMs = this.spans.toMs - this.spans.fromMs;
    const parts = (of === 'site' ? this.sites : this.allPools()).map((part) => ({
      name: part.name,
      value: part.cpus && cpuMs(part) / (part.cpus * spanMs),
    }));
    return { of, parts };
  }

  /** The lanes of the schedule chart: by pool, or by job width where the pools would only repeat the sites' chart. */
  schedule(): Digest['schedule'] {
    const pools = this.allPools();
    const widths = this.byWidth();
    const poolsAreSites = pools.length === this.sites.length;
    if (pools.length === 1 || (poolsAreSites && widths.length > 1))
      return { by: 'width', lanes: widths };
    const lanes = busiest(pools, MOST_LANES, 'pool').map(({ name, busy, cpus }) => ({
      name,
      value: sumOf(busy, cpus),
    }));
    return { by: 'pool', lanes };
  }

  private byWidth(): Named<number[]>[] {
    const lanes = this.widths.flatMap((level, power) => {
      const least = power > 1 ? `${(2 ** (power - 1) + 1).toLocaleString('en-US')}–` : '';
      const name = least + plural(2 ** power, 'CPU');
      return level ? { name, value: sumOf([level], this.cpus) } : [];
    });
    return lanes.reverse();
  }

  private allPools(): Part[] {
    return [...this.pools.values()].flatMap((pools) => [...pools.values()]);
  }
}

function cpuMs({ busy }: Part): number {
  return totalOf(busy, ({ total }) => total);
}

function joined(name: string, parts: readonly Part[]): Part {
  return {
    name,
    cpus: totalOf(parts, ({ cpus }) => cpus),
    busy: parts.flatMap(({ busy }) => busy),
    waiting: parts.flatMap(({ waiting }) => waiting),
  };
}

/** All the parts if they are few, or else those that did most work and then the rest as one. */
function busiest(parts: readonly Part[], most: number, noun: string): readonly Part[] {
  if (parts.length <= most) return parts;
  const sorted = parts.toSorted((a, b) => cpuMs(b) - cpuMs(a));
  const rest = sorted.splice(most - 1);
  return [...sorted, joined(plural(rest.length, `other ${noun}`), rest)];
}

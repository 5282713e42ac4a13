import type { Engine } from '../../engine/engine.ts';
import type { Policy, Pool, Run } from '../../engine/policy.ts';
import type { Grid, SiteSpec } from '../../model/grid.ts';
import type { BackgroundMetrics } from '../../model/results.ts';
import { Cluster } from './cluster.ts';

/** The sites of a replay that have backgrounds. Each method goes to the `Cluster` that it concerns, or to all. */
export class Clusters {
  private readonly all: readonly Cluster[];

  private constructor(private readonly bySite: ReadonlyMap<string, Cluster>) {
    this.all = [...bySite.values()];
  }

  /** Undefined if there are none. */
  static of({ sites }: Grid, createPolicy: (() => Policy) | undefined): Clusters | undefined {
    const bySite = new Map<string, Cluster>();
    for (const site of sites) {
      if (createPolicy && typeof site.background === 'object')
        bySite.set(site.name, new Cluster(site, site.background.jobs, createPolicy()));
    }
    return bySite.size > 0 ? new Clusters(bySite) : undefined;
  }

  get nextMs(): number {
    return this.all.reduce((soonest, { nextMs }) => Math.min(soonest, nextMs), Infinity);
  }

  has({ name }: SiteSpec): boolean {
    return this.bySite.has(name);
  }

  isDue(nowMs: number): boolean {
    return this.all.some((cluster) => cluster.isDue(nowMs));
  }

  advance(nowMs: number): Run[] {
    return this.all.flatMap((cluster) => (cluster.isDue(nowMs) ? cluster.advance(nowMs) : []));
  }

  /** Tells our engine of every queue, as a live site's reports do. */
  report(engine: Engine, nowMs: number): void {
    for (const pool of engine.pools) {
      const model = this.at(pool)?.waitsIn(pool);
      if (model) engine.onQueue(pool, model, nowMs);
    }
  }

  handOver(run: Run): void {
    this.at(run.pool)?.handOver(run);
  }

  remove(run: Run, nowMs: number): void {
    this.at(run.pool)?.remove(run, nowMs);
  }

  countWithdrawal(run: Run): void {
    this.at(run.pool)!.withdrawn++;
  }

  setUp(pool: Pool, up: boolean, nowMs: number): void {
    this.at(pool)?.setUp(pool, up, nowMs);
  }

  measureFrom(fromMs: number): void {
    for (const cluster of this.all) cluster.measureFrom(fromMs);
  }

  metrics(nowMs: number): BackgroundMetrics[] {
    return this.all.map((cluster) => cluster.metrics(nowMs));
  }

  private at({ site }: Pool): Cluster | undefined {
    return this.bySite.get(site.name);
  }
}

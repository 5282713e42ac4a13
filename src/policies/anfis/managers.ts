import type { Copied, Job, Pool, View } from '../../engine/policy.ts';
import { evaluate } from '../../methods/anfis/network.ts';
import { leastBy } from '../../methods/least.ts';
import type { Placement } from '../shared/assigning.ts';
import { bySite, power, scoresOf } from '../shared/pool-estimates.ts';
import type { Models } from './models.ts';
import { clamp, NodeState } from './node-state.ts';
import { quarterMeans } from './quarters.ts';

interface Options {
  readonly reportMs: number;
  readonly fullQueue: number;
}

/** The local managers, which rate their pools, and the global manager, which rates their sites. */
export class Managers {
  /** By pool index. */
  private states: readonly NodeState[] = [];
  private nextReportMs = -Infinity;

  constructor(
    private readonly models: Models,
    private readonly options: Options,
  ) {}

  copy({ view }: Copied): Managers {
    const copy = new Managers(this.models, this.options);
    copy.states = this.states.map((state, index) => state.copyFor(view.pools[index]!));
    copy.nextReportMs = this.nextReportMs;
    return copy;
  }

  place(job: Job, pools: readonly Pool[], view: View): Placement {
    this.takeReportsIfDue(view);
    const loads = this.rateNodes(job, pools);
    const sites = bySite(pools).map((nodes) => ({ nodes, load: this.rateCluster(nodes, loads) }));
    const site = leastBy(sites, ({ load }) => [load])!;
    const pool = leastBy(site.nodes, (node) => [loads.get(node)!])!;
    this.states[pool.index]!.count(job);
    return {
      pool,
      // A model's output can fall just outside 0 to 1. It is clamped for display, but not for ranking.
      scores: scoresOf(pools, (node) => clamp(loads.get(node)!)),
      reason: `it went to the lightest pool of the lightest site, whose load was ${clamp(site.load).toFixed(2)}; a score is a pool's load, from 0 to 1`,
    };
  }

  /** Has the pools report before the next job is placed, whatever the period. */
  expireReports(): void {
    this.nextReportMs = -Infinity;
  }

  /** Reads the pools' states if the last reading is old. It is called for each job to place, so no timer is needed. */
  private takeReportsIfDue({ pools, nowMs }: View): void {
    if (nowMs < this.nextReportMs) return;
    this.states = pools.map((pool) => new NodeState(pool, nowMs));
    this.nextReportMs = nowMs + this.options.reportMs;
  }

  private rateNodes(job: Job, pools: readonly Pool[]): Map<Pool, number> {
    const stateOf = (pool: Pool) => this.states[pool.index]!;
    const quickest = leastBy(pools.map(stateOf), (state) => [state.burstMs(job)])!;
    return scoresOf(pools, (pool) =>
      evaluate(
        this.models.node.network,
        stateOf(pool).inputs(job, quickest, this.options.fullQueue),
      ),
    );
  }

  private rateCluster(nodes: readonly Pool[], loads: ReadonlyMap<Pool, number>): number {
    const weighted = nodes.map((pool) => ({ load: loads.get(pool)!, weight: power([pool]) }));
    return evaluate(this.models.cluster.network, quarterMeans(weighted));
  }
}

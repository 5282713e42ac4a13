import type { Round } from '../../engine/policy.ts';
import {
  clusterByRule,
  type Clustering,
  type Point,
  type RuleForK,
} from '../../methods/k-means.ts';
import type { Random } from '../../methods/random.ts';
import { ACTION_NAMES, type Action } from './actions.ts';
import { Clusters, MOST_CLUSTERS } from './clusters.ts';
import type { Risks } from './deadline-risk.ts';
import type { Cluster, Experience, ExperienceRecord } from './experience.ts';
import { bestAction, credit, provenAction, rewardOf, tallyOf } from './goals.ts';
import type { SlaSettings } from './parameters.ts';
import { RiskTable } from './risk-table.ts';
import { describeKind, FEATURES, kindOf, seedOf, SEEDS, type Features } from './situations.ts';

const SAMPLED_SHARE = 0.1;

export interface Choice {
  readonly action: Action;
  /** Names the situation and the action, and says why. */
  readonly reason: string;
}

export type Regrouping = {
  readonly points: readonly Point[];
  readonly rule: RuleForK;
  readonly seed: number;
};

type Saved = Pick<Experience, 'clusters' | 'risks' | 'records' | 'sinceClustering'>;

/** The decision unit: matches a batch to a situation, chooses an action, and learns from the result. */
export class DecisionUnit {
  private clusters = new Clusters();
  private risks = new RiskTable();
  private records: ExperienceRecord[] = [];
  private sinceClustering = 0;
  private regrouping: { requestId: number; members: readonly Features[] } | undefined;

  constructor(
    private readonly settings: SlaSettings,
    private readonly random: Random,
  ) {}

  choose(features: Features): Choice {
    const cluster = this.clusters.match(features, this.settings.radius);
    const [action, why] = this.actionIn(cluster);
    const situation = nameOf(this.clusters.all.indexOf(cluster));
    return {
      action,
      reason: `situation ${situation} (${describeKind(cluster.kind)}), action: ${ACTION_NAMES[action]}, ${why}`,
    };
  }

  /** Measuring is slow, so a kind of situation that is well known is only sampled. */
  learnRisks(features: Features, measure: () => Risks | undefined): void {
    const kind = kindOf(features);
    if (this.risks.isFull(kind) && this.random.next() >= SAMPLED_SHARE) return;
    const risks = measure();
    if (risks) this.risks.add(kind, risks);
  }

  learn(record: ExperienceRecord): void {
    credit(
      this.clusters.match(record.features, this.settings.radius),
      record.action,
      tallyOf(record),
    );
    this.records.push(record);
    while (this.records.length > this.settings.memory) this.records.shift();
    this.sinceClustering++;
  }

  regroupIfDue(round: Round): void {
    const { recluster, clusters: rule } = this.settings;
    if (this.regrouping || this.sinceClustering < recluster || this.records.length === 0) return;
    this.sinceClustering = 0;
    const members = this.records.map(({ features }) => features);
    const points = members.map((features) => FEATURES.map((name) => features[name]));
    const input: Regrouping = { points, rule, seed: this.random.seed() };
    this.regrouping = { requestId: round.request(input), members };
  }

  /** Returns whether the answer was to its own request. */
  onAnswer(requestId: number, result: unknown): boolean {
    if (requestId !== this.regrouping?.requestId) return false;
    this.clusters = this.clusters.regrouped(this.regrouping.members, result as Clustering);
    this.regrouping = undefined;
    return true;
  }

  save(): Saved {
    const clusters = this.clusters.all.map((cluster) => ({
      ...cluster,
      tallies: { ...cluster.tallies },
    }));
    const risks = this.risks.save();
    return {
      clusters,
      ...(risks.length > 0 && { risks }),
      records: [...this.records],
      sinceClustering: this.sinceClustering,
    };
  }

  restore({ clusters, risks, records, sinceClustering }: Saved): void {
    this.clusters = new Clusters(clusters);
    this.risks = new RiskTable(risks);
    this.records = records.slice(-this.settings.memory);
    this.sinceClustering = sinceClustering;
  }

  private actionIn(cluster: Cluster): [Action, why: string] {
    const { action, explore } = this.settings;
    if (action !== 'learn' && action !== 'seeded') return [action, 'which is set for every batch'];
    if (action === 'learn') {
      const safe = this.risks.safeActions(cluster.kind);
      if (this.random.next() < explore)
        return [this.random.pick(safe), 'tried at random, to learn how it does'];
      const proven = provenAction(cluster, safe);
      const reward = proven && rewardOf(cluster.tallies[proven]!).toFixed(2);
      if (proven) return [proven, `which has done best there, with a reward of ${reward!}`];
      if (!safe.includes(cluster.guess))
        return [
          bestAction(cluster, safe),
          'which has put the fewest deadlines at risk in such situations',
        ];
    }
    const seeded = seedOf(cluster.kind)?.action;
    return seeded && (action === 'seeded' || seeded === cluster.guess)
      ? [seeded, 'which is the seeded action']
      : [cluster.guess, 'guessed from the nearest situations'];
  }
}

/** Clusters the records. It uses at most half of `MOST_CLUSTERS`, and leaves the rest for new situations. */
export function regroup({ points, rule, seed }: Regrouping): Clustering {
  return clusterByRule(points, rule, MOST_CLUSTERS / 2, seed);
}

/** The seeded situations are 1 to 6, and the learnt ones L1, L2 and so on. */
export function nameOf(index: number): string {
  return index < SEEDS.length ? String(index + 1) : `L${index + 1 - SEEDS.length}`;
}

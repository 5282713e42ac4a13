import { mode } from 'simple-statistics';
import type { Clustering } from '../../methods/k-means.ts';
import { leastBy } from '../../methods/least.ts';
import { templateDistance, type Template } from '../../methods/template-distance.ts';
import { groupBy } from '../../model/group-by.ts';
import { ACTIONS, type Action } from './actions.ts';
import type { Cluster } from './experience.ts';
import { bestAction, credit } from './goals.ts';
import { FEATURES, kindOf, seedOf, SEEDS, templateOf, type Features } from './situations.ts';

export const MOST_CLUSTERS = 64;
const NEIGHBOURS = 3;

interface Observation {
  readonly kind: number;
  readonly template: Template;
}

/** The situations that the policy tells apart: the six seeded ones, which never move, and those it has learnt. */
export class Clusters {
  private readonly templates = new Map<Cluster, Template>();

  constructor(clusters: readonly Cluster[] = seeded()) {
    for (const cluster of clusters) this.add(cluster);
  }

  get all(): Cluster[] {
    return [...this.templates.keys()];
  }

  /** The nearest cluster, or a new one if none is within the radius. */
  match(features: Features, radius: number): Cluster {
    const kind = kindOf(features);
    const template = templateOf(features, kind);
    const { cluster, distance } = this.nearest({ template, kind });
    if (distance <= radius || this.templates.size >= MOST_CLUSTERS) return cluster;
    return this.add({ kind, centre: features, guess: this.guessFor(template), tallies: {} });
  }

  /**
   * Puts the centres that k-means found in place of the learnt clusters. The results of each old cluster
   * are shared among the new ones as its members are, so they outlive the records that they came from.
   */
  regrouped(members: readonly Features[], { centres, clusterOf }: Clustering): Clusters {
    const next = new Clusters();
    const kinds = members.map(kindOf);
    for (const [index, group] of groupBy([...kinds.keys()], (member) => clusterOf[member]!)) {
      const kind = mode(group.map((member) => kinds[member]!));
      const centre = Object.fromEntries(
        FEATURES.map((name, axis) => [name, Math.min(1, centres[index]![axis]!)]),
      );
      const guess = seedOf(kind)?.action ?? this.guessFor(templateOf(centre, kind));
      next.add({ kind, centre, guess, tallies: {} });
    }

    // Each old centre counts as a member too, so that a cluster with no recent record still passes on its results.
    const observations = [
      ...this.all,
      ...members.map((centre, index) => ({ centre, kind: kinds[index]! })),
    ].map(({ centre, kind }) => ({ kind, template: templateOf(centre, kind) }));
    for (const [old, group] of groupBy(observations, (each) => this.nearest(each).cluster)) {
      for (const [successor, part] of groupBy(group, (each) => next.nearest(each).cluster)) {
        if (successor.kind === old.kind) inherit(successor, old, part.length / group.length);
      }
    }
    return next;
  }

  private add(cluster: Cluster): Cluster {
    this.templates.set(cluster, templateOf(cluster.centre, cluster.kind));
    return cluster;
  }

  /** The nearest cluster, among those of the same kind if there are any. */
  private nearest({ template, kind }: Observation): { cluster: Cluster; distance: number } {
    const alike = this.all.filter((cluster) => cluster.kind === kind);
    return this.distancesTo(template, alike.length > 0 ? alike : this.all).reduce((best, each) =>
      each.distance < best.distance ? each : best,
    );
  }

  /** The nearest clusters vote for their best actions, and the nearer count for more. */
  private guessFor(template: Template): Action {
    const voters = this.distancesTo(template, this.all)
      .sort((a, b) => a.distance - b.distance)
      .slice(0, NEIGHBOURS);
    const votesFor = (action: Action) =>
      voters
        .filter(({ cluster }) => bestAction(cluster, ACTIONS) === action)
        .reduce((sum, { distance }) => sum + 1 / distance, 0);
    return leastBy(ACTIONS, (action) => [-votesFor(action)])!;
  }

  private distancesTo(template: Template, clusters: readonly Cluster[]) {
    return clusters.map((cluster) => ({
      cluster,
      distance: templateDistance(template, this.templates.get(cluster)!),
    }));
  }
}

function seeded(): Cluster[] {
  return SEEDS.map(({ number, centre, action }) => ({
    kind: number,
    centre,
    guess: action,
    tallies: {},
  }));
}

function inherit(successor: Cluster, old: Cluster, share: number): void {
  for (const action of ACTIONS) {
    const tally = old.tallies[action];
    if (tally) credit(successor, action, { ...tally, trials: share * tally.trials });
  }
}

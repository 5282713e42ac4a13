import { fitLine, type Line } from '../../methods/regression.ts';
import type { Json } from '../../model/json.ts';
import { totalOf } from '../../model/total.ts';
import { ACTIONS, type Action } from './actions.ts';
import { nameOf } from './decision.ts';
import { parseExperience } from './experience.ts';
import { bestAction, provenAction, rewardOf } from './goals.ts';
import { describeKind } from './situations.ts';

interface SituationSummary {
  readonly name: string;
  readonly description: string;
  readonly trials: number;
  readonly action: Action;
  /** Whether the action has been weighed against another, and is not just the first guess. */
  readonly proven: boolean;
  readonly reward: number | undefined;
}

interface ExperienceSummary {
  readonly records: number;
  readonly satisfaction: number;
  readonly completion: number;
  readonly situations: readonly SituationSummary[];
  readonly hours: number;
  /** Utilisation against the jobs completed in an hour. */
  readonly line: Line | undefined;
}

export function summarise(saved: Json): ExperienceSummary {
  const { clusters, records, requests, hours } = parseExperience(saved);
  const situations = clusters.map((cluster, index) => {
    const action = bestAction(cluster);
    const tally = cluster.tallies[action];
    return {
      name: nameOf(index),
      description: describeKind(cluster.kind),
      trials: Math.round(totalOf(ACTIONS, (each) => cluster.tallies[each]?.trials ?? 0)),
      action,
      proven: provenAction(cluster) !== undefined,
      reward: tally && rewardOf(tally),
    };
  });
  return {
    records: records.length,
    ...requests.status,
    situations,
    hours: hours.length,
    line: fitLine(hours),
  };
}

import { fitLine, type Line } from '../../methods/regression.ts';
import type { Json } from '../../model/json.ts';
import { totalOf } from '../../model/total.ts';
import { ACTIONS, type Action } from './actions.ts';
import { nameOf } from './decision.ts';
import { parseExperience } from './experience.ts';
import { bestAction, provenAction, rewardOf } from './goals.ts';
import { RiskTable } from './risk-table.ts';
import { describeKind } from './situations.ts';

interface SituationSummary {
  readonly name: string;
  readonly description: string;
  readonly trials: number;
  readonly action: Action;
  /** Whether the action has been weighed against another, and is not just the first guess. */
  readonly proven: boolean;
  readonly reward: number | undefined;
  /** The actions that put more deadlines at risk than the best does. */
  readonly ruledOut: readonly Action[];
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
  const { clusters, risks, records, requests, hours } = parseExperience(saved);
  const table = new RiskTable(risks);
  const situations = clusters.map((cluster, index) => {
    const safe = table.safeActions(cluster.kind);
    const action = bestAction(cluster, safe);
    const tally = cluster.tallies[action];
    return {
      name: nameOf(index),
      description: describeKind(cluster.kind),
      trials: Math.round(totalOf(ACTIONS, (each) => cluster.tallies[each]?.trials ?? 0)),
      action,
      proven: action !== cluster.guess || provenAction(cluster, safe) !== undefined,
      reward: tally && rewardOf(tally),
      ruledOut: ACTIONS.filter((each) => !safe.includes(each)),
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

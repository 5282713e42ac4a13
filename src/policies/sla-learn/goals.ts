/** How the actions that were tried in a situation are judged. */
import { leastBy } from '../../methods/least.ts';
import type { Action } from './actions.ts';
import type { Cluster, ExperienceRecord, Tally } from './experience.ts';

/** One batch says little, so an action is judged only after this many. */
const ENOUGH_TRIALS = 10;
/** The cap on an action's count of trials, so that newer results gradually replace older ones. */
const MOST_TRIALS = 200;
/** Users' scores this close count as equal, and the reward then decides. */
const USER_TOLERANCE = 0.02;
const USER_WEIGHT = 0.7;

export function tallyOf({ outcome, after }: ExperienceRecord): Tally {
  return {
    trials: 1,
    user: (outcome.completion + outcome.satisfaction) / 2,
    system: (after.utilisation + after.balance) / 2,
  };
}

export function credit({ tallies }: Cluster, action: Action, more: Tally): void {
  if (more.trials === 0) return;
  const before = tallies[action] ?? { ...more, trials: 0 };
  const trials = before.trials + more.trials;
  const blend = (goal: 'user' | 'system') =>
    Math.min(1, (before.trials * before[goal] + more.trials * more[goal]) / trials);
  tallies[action] = {
    trials: Math.min(MOST_TRIALS, trials),
    user: blend('user'),
    system: blend('system'),
  };
}

export function rewardOf({ user, system }: Tally): number {
  return USER_WEIGHT * user + (1 - USER_WEIGHT) * system;
}

/** The cluster's guess, unless that puts deadlines at risk. `safe` has the least risk first. */
function firstChoice({ guess }: Cluster, safe: readonly Action[]): Action {
  return safe.includes(guess) ? guess : safe[0]!;
}

/**
 * The safe action with the best reward, among those that are about the best for users. Undefined until the
 * first choice and one other have had enough trials.
 */
export function provenAction(cluster: Cluster, safe: readonly Action[]): Action | undefined {
  const { tallies } = cluster;
  const first = firstChoice(cluster, safe);
  const tried = safe.filter((action) => (tallies[action]?.trials ?? 0) >= ENOUGH_TRIALS);
  if (tried.length < 2 || !tried.includes(first)) return undefined;
  const bestForUsers = Math.max(...tried.map((action) => tallies[action]!.user));
  return leastBy(
    tried.filter((action) => tallies[action]!.user >= bestForUsers - USER_TOLERANCE),
    (action) => [-rewardOf(tallies[action]!), Number(action !== first)],
  );
}

export function bestAction(cluster: Cluster, safe: readonly Action[]): Action {
  return provenAction(cluster, safe) ?? firstChoice(cluster, safe);
}

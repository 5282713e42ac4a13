/** After Khalilian and Mirabedini, "A Novel Decentralized Fuzzy Based Approach for Grid Job". */
import { TOP_PRIORITY } from '../../model/job.ts';
import { freshOffer } from '../../engine/state/foreign-queue.ts';
import type { Job, Pool, View } from '../../engine/policy.ts';
import { inferenceOf } from '../../methods/fuzzy/inference.ts';
import { along, type FuzzySystem } from '../../methods/fuzzy/system.ts';
import { leastBy } from '../../methods/least.ts';
import { badInput } from '../../model/errors.ts';
import { totalOf } from '../../model/total.ts';
import { plural } from '../../model/words.ts';
import type { Parameter, PolicyDefinition } from '../definition.ts';
import { choice } from '../parameters.ts';
import { assigning } from '../shared/assigning.ts';
import { bySite, completionMs, power, sharedBacklogMs } from '../shared/pool-estimates.ts';
import { BUILT_IN_MODELS } from './models.ts';

/** Ratings that agree to this many digits are a tie, which rounding errors must not settle. */
const RATING_DIGITS = 9;

/** Each input from 0 to 1, in the model's order. */
type Inputs = readonly [speed: number, backlog: number, priority: number];

const model: Parameter<FuzzySystem> = {
  description: "the rules that rate a site: monotone, printed (the paper's table), or a .fis file",
  default: 'monotone',
  parse(text, files) {
    const system = BUILT_IN_MODELS.get(text) ?? files.fuzzySystem(text);
    const { inputs, outputs } = system;
    if (inputs.length === 3 && outputs.length === 1) return system;
    throw badInput(
      `${text} has ${plural(inputs.length, 'input')} and ${plural(outputs.length, 'output')}, ` +
        'but the policy needs 3 inputs (speed, backlog, priority) and 1 output; ' +
        'start from "gridlark fis --export monotone"',
    );
  },
};

const parameters = {
  model,
  pool: choice(
    "the pool within the site: earliest (to finish the job), or fastest (the paper's rule, busy or not)",
    ['earliest', 'fastest'],
  ),
};

export const fuzzy: PolicyDefinition<typeof parameters> = {
  name: 'fuzzy',
  description: "Fuzzy rules rate each site by its speed, its backlog and the job's priority.",
  parameters,
  create(settings) {
    const rate = raterOf(settings.model);
    return assigning((job, pools, round) => {
      const sites = describeSites(job, pools, round).map((site) => ({
        ...site,
        // A partner knows its own site best, and has rated it by these rules.
        rating: freshOffer(job, site.pools[0]!, round.nowMs)?.score ?? rate(site.inputs),
      }));
      const top = Math.max(...sites.map(({ rating }) => rating));
      const finishMs = (pool: Pool) => completionMs(job, pool, round.nowMs);
      const preference = (pool: Pool) =>
        settings.pool === 'fastest' ? [-pool.speed, finishMs(pool)] : [finishMs(pool)];
      const candidates = sites
        .filter(({ rating }) => rating === top)
        .map((site) => ({ ...site, pool: leastBy(site.pools, preference)! }));
      const { pool, inputs } = leastBy(candidates, (candidate) => [finishMs(candidate.pool)])!;
      return {
        pool,
        scores: new Map(sites.flatMap((site) => site.pools.map((each) => [each, site.rating]))),
        reason: reasonFor(inputs, settings.pool),
      };
    });
  },
};

/** Makes the function that rates a site. Inputs are scaled to the model's ranges, so the model may use any scale. */
function raterOf(system: FuzzySystem): (inputs: Inputs) => number {
  const infer = inferenceOf(system);
  const undecided = along(system.outputs[0]!, 0.5);
  return (inputs) => {
    const [rating = undecided] = infer(system.inputs.map((input, i) => along(input, inputs[i]!)));
    return Number(rating.toPrecision(RATING_DIGITS));
  };
}

/**
 * The inputs for each site, from those of its pools that could run the job. Speed is a share of the fastest
 * such pool's, and backlog is scaled from 0 for the least to 1 for the most.
 */
function describeSites(job: Job, pools: readonly Pool[], view: View) {
  const sites = bySite(pools);
  const topSpeed = pools.reduce((top, pool) => Math.max(top, pool.speed), 0);
  const backlogsMs = sites.map(
    (site) =>
      Math.round(sharedBacklogMs(site, view)) +
      Math.min(...site.map((pool) => pool.foreignWaitMs(job))),
  );
  const [leastMs, mostMs] = [Math.min(...backlogsMs), Math.max(...backlogsMs)];
  return sites.map((site, index) => {
    const cpus = totalOf(site, (pool) => pool.capacity.cpus);
    const inputs: Inputs = [
      // Rounding must not carry a mean past the edge of the model's sets.
      Math.min(1, power(site) / cpus / topSpeed),
      mostMs > leastMs ? (backlogsMs[index]! - leastMs) / (mostMs - leastMs) : 0,
      job.priority / TOP_PRIORITY,
    ];
    return { pools: site, inputs };
  });
}

function reasonFor([speed, backlog, priority]: Inputs, rule: 'earliest' | 'fastest'): string {
  const inputs = `speed ${speed.toFixed(2)}, backlog ${backlog.toFixed(2)}, priority ${priority.toFixed(2)}`;
  const pool = rule === 'fastest' ? 'is its fastest' : 'should finish it first there';
  return `the rules rated no site higher (${inputs}), and this pool ${pool}; a score is the rating of the pool's site`;
}

/** After Xu, Hou and Sun, "Ant algorithm-based task scheduling in grid computing". */
import { z } from 'zod';
import type { Ending, Job, Policy, Pool, Round } from '../engine/policy.ts';
import { Random } from '../methods/random.ts';
import type { Json } from '../model/json.ts';
import { totalOf } from '../model/total.ts';
import type { PolicyDefinition, Settings } from './definition.ts';
import { real } from './parameters.ts';
import { count, stateReader } from './saved-state.ts';
import { assigning, type Placement } from './shared/assigning.ts';
import { power, scoresOf, sharedBacklogMs } from './shared/pool-estimates.ts';
import { RunningMean } from './shared/running-mean.ts';

/** Pheromone never falls below this share of where it began, so every pool keeps some chance. */
const FLOOR = 1e-6;

const parseSaved = stateReader('aco', z.array(z.tuple([z.string(), count])));

const parameters = {
  alpha: real("The exponent of a pool's pheromone.", 0.5, 0, 10),
  beta: real("The exponent of a pool's power.", 0.5, 0, 10),
  persistence: real("The share of a pool's pheromone that survives each update.", 0.8, 0, 1),
  reward: real(
    'A completed job gives back this multiple of the pheromone that it took.',
    1.1,
    0,
    100,
  ),
  penalty: real('A job that is lost with its machine takes away this multiple more.', 0.8),
};

export const aco: PolicyDefinition<typeof parameters> = {
  name: 'aco',
  description: 'Ant colony: pools are drawn by pheromone, which jobs use up and completions renew.',
  parameters,
  seeded: true,
  create: (settings, { seed }) => new AntColony(settings, new Random(seed)),
};

class AntColony implements Policy {
  /** By pool label. A pool starts with its power. */
  private pheromone = new Map<string, number>();
  private readonly taken = new Map<Job, { pool: Pool; amount: number }>();
  private readonly meanEstimateMs = new RunningMean();
  private readonly placing = assigning((job, pools, round) => this.choose(job, pools, round));
  /** How long the grid would need for all the work that it has, once worked out in this round. */
  private outstandingMs: number | undefined;

  constructor(
    private readonly settings: Settings<typeof parameters>,
    private readonly random: Random,
  ) {}

  decide(round: Round): void {
    this.outstandingMs = undefined;
    this.placing.decide(round);
  }

  onEnd({ job, outcome }: Ending): void {
    const taken = this.taken.get(job);
    if (!taken) return;
    this.taken.delete(job);
    // A job's own failure or cancellation says nothing about the pool.
    const factor =
      outcome === 'completed'
        ? this.settings.reward
        : outcome === 'lost'
          ? -this.settings.penalty
          : 1;
    this.update(taken.pool, factor * taken.amount);
  }

  save(): Json {
    return [...this.pheromone];
  }

  restore(saved: Json): void {
    this.pheromone = new Map(parseSaved(saved));
  }

  private choose(job: Job, pools: readonly Pool[], round: Round): Placement {
    const { alpha, beta } = this.settings;
    const weight = (pool: Pool) => this.levelOf(pool) ** alpha * power([pool]) ** beta;
    const total = totalOf(pools, weight);
    const scores = scoresOf(pools, (pool) => weight(pool) / total);
    const pool = pools[this.random.weighted([...scores.values()])]!;

    // The amount is scaled so that all outstanding work, or one average job on each CPU, would take all the
    // pheromone.
    this.outstandingMs ??= outstandingMs(round);
    const usualMs = this.meanEstimateMs.add(job.estimateMs) / pool.speed;
    const amount = (job.cpus * job.estimateMs) / Math.max(this.outstandingMs, usualMs);
    this.update(pool, -amount);
    this.taken.set(job, { pool, amount });
    return {
      pool,
      scores,
      reason: 'it was drawn by pheromone and power; a score is the chance that a pool had',
    };
  }

  private levelOf(pool: Pool): number {
    return this.pheromone.get(pool.label) ?? pool.size.cpus * pool.speed;
  }

  private update(pool: Pool, change: number): void {
    const level = this.settings.persistence * this.levelOf(pool) + change;
    this.pheromone.set(pool.label, Math.max(FLOOR * pool.size.cpus * pool.speed, level));
  }
}

function outstandingMs(round: Round): number {
  const queued = totalOf([...round.queue], (job) => job.cpus * job.estimateMs);
  return sharedBacklogMs(round.pools, round) + queued / power(round.pools);
}

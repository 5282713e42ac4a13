import type { Ending, Job } from '../../engine/policy.ts';
import type { Json } from '../../model/json.ts';

/** How much the latest run counts against all before it. Users work in bursts, so memory is short. */
const RECENCY = 0.5;
/** Habits kept, least recently used out first. */
const MOST_HABITS = 20_000;

/**
 * Predicts a run time from the same user's finished jobs: those of the same name, size and limit if
 * there are any, else ever less alike ones. It averages logarithms, since run times vary by factors.
 */
export class RunTimePredictor {
  private logMeans = new Map<string, number>();

  /** At speed 1, and never past the limit. With nothing to go on, it is the job's estimate. */
  predictMs(job: Job): number {
    const logMean = this.logMeanFor(job);
    if (logMean === undefined) return job.estimateMs;
    return Math.min(job.limitMs, Math.ceil(Math.exp(logMean) * scaleOf(job)));
  }

  knows(job: Job): boolean {
    return this.logMeanFor(job) !== undefined;
  }

  onEnd({ job, outcome, run, ranMs }: Ending): void {
    // A job that was stopped or lost says nothing of how long it needed.
    if (!run || !['completed', 'failed', 'timeout'].includes(outcome)) return;
    const sample = Math.log(Math.max(1, ranMs * run.pool.speed) / scaleOf(job));
    for (const habit of habitsOf(job)) {
      const before = this.logMeans.get(habit) ?? sample;
      if (this.logMeans.size >= MOST_HABITS) this.forgetOne(habit);
      this.logMeans.set(habit, before + RECENCY * (sample - before));
    }
  }

  save(): Json {
    return [...this.logMeans];
  }

  restore(saved: Json): void {
    this.logMeans = new Map(saved as [string, number][]);
  }

  private logMeanFor(job: Job): number | undefined {
    for (const habit of habitsOf(job)) {
      const logMean = this.logMeans.get(habit);
      if (logMean !== undefined) return logMean;
    }
    return undefined;
  }

  private forgetOne(habit: string): void {
    if (this.logMeans.delete(habit)) return;
    const [oldest = ''] = this.logMeans.keys();
    this.logMeans.delete(oldest);
  }
}

/** Run times are learnt as shares of the limit, so that they carry over to a job with another limit. */
function scaleOf({ limitMs }: Job): number {
  return limitMs === Infinity ? 1 : limitMs;
}

/** Most alike first. */
function habitsOf({ user, name, cpus, limitMs }: Job): string[] {
  const alike = `${user}\0${limitMs}`;
  return [`${alike}\0${cpus}\0${name}`, alike, ...(limitMs === Infinity ? [] : [user])];
}

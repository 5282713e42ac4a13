import type { Ending, Job } from '../../engine/policy.ts';
import type { Json } from '../../model/json.ts';

/** How much the latest run counts against all before it. Users work in bursts, so memory is short. */
const RECENCY = 0.5;
/** The most keys that are kept. The least recently used is dropped first. */
const MOST_KEYS = 20_000;

type RunTimes = readonly [logMean: number, runs: number];

/**
 * Guesses how long a job will hold its CPUs, for the order of the queue. It takes any hint from the same user's
 * ended jobs, crashes included, because a wrong guess costs only some waiting. No promise or forecast rests on it.
 * It averages logarithms, since run times vary by factors.
 */
export class SizeGuesser {
  private runTimes = new Map<string, RunTimes>();

  /** At speed 1, and never past the limit. With nothing to go on, it is the job's estimate. */
  guessMs(job: Job): number {
    const logMean = this.logMeanFor(job);
    if (logMean === undefined) return job.estimateMs;
    return Math.min(job.limitMs, Math.ceil(Math.exp(logMean) * scaleOf(job)));
  }

  onEnd(ending: Ending): void {
    const { job, outcome, run, ranMs } = ending;
    // A job that was stopped or lost says nothing of how long it needed.
    if (!run || hasNoRunTime(ending) || !['completed', 'failed', 'timeout'].includes(outcome))
      return;
    const sample = Math.log(Math.max(1, ranMs * run.pool.speed) / scaleOf(job));
    for (const key of keysOf(job)) {
      const [before, runs] = this.runTimes.get(key) ?? [sample, 0];
      if (this.runTimes.size >= MOST_KEYS) this.forgetOne(key);
      this.runTimes.set(key, [before + RECENCY * (sample - before), runs + 1]);
    }
  }

  save(): Json {
    return [...this.runTimes];
  }

  restore(saved: [string, RunTimes][]): void {
    this.runTimes = new Map(saved);
  }

  private logMeanFor(job: Job): number | undefined {
    for (const key of keysOf(job)) {
      const known = this.runTimes.get(key);
      if (known) return known[0];
    }
    return undefined;
  }

  private forgetOne(key: string): void {
    if (this.runTimes.delete(key)) return;
    const [oldest = ''] = this.runTimes.keys();
    this.runTimes.delete(oldest);
  }
}

/** Whether the job's command never ran. A short job can end while still marked pending, but then it has a run time. */
export function hasNoRunTime({ run, ranMs }: Ending): boolean {
  return !run || (run.pending && ranMs === 0);
}

/** Run times are learnt as shares of the limit, so that they carry over to a job with another limit. */
function scaleOf({ limitMs }: Job): number {
  return limitMs === Infinity ? 1 : limitMs;
}

/** The keys under which a job's run time is recorded, most specific first. */
function keysOf({ user, name, cpus, limitMs }: Job): string[] {
  const alike = `${user}\0${limitMs}`;
  return [`${alike}\0${cpus}\0${name}`, alike, ...(limitMs === Infinity ? [] : [user])];
}

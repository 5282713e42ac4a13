import type { Demand, Pool } from '../policy.ts';

/** Lower bounds on the demands of some jobs. If every bound fails a test, so does every job. */
export class LeastDemands {
  /** False once a job has left. The bounds are still valid then, but may be too low. */
  isExact = true;
  private least: Demand;
  /**
   * One bound for each CPU count whose shortest job is shorter than any narrower job. `least` alone is too
   * weak: it combines the width of a long, narrow job with the length of a short, wide one. Where nodes matter, each
   * rounded request has bounds of its own.
   */
  private steps: Demand[];
  /** The lists of pools that `least.pools` includes. Jobs share their lists, so there are few. */
  private readonly lists: (readonly Pool[])[] = [];

  /** @param jobs not empty. */
  constructor(jobs: readonly Demand[]) {
    this.least = lesser(jobs[0]!, jobs[0]!);
    this.steps = [this.stepFor(jobs[0]!)];
    for (const job of jobs) this.add(job);
  }

  anyPasses(test: (demand: Demand) => boolean): boolean {
    return (
      test(this.least) &&
      ((this.steps.length === 1 && !this.steps[0]!.request) || this.steps.some(test))
    );
  }

  add(job: Demand): void {
    const { memoryBytes, gpus } = this.least;
    if (job.memoryBytes < memoryBytes || job.gpus < gpus || !this.lists.includes(job.pools))
      this.lowerSteps(job);
    for (const step of this.steps) if (covers(step, job)) return;
    this.addStep(job);
  }

  private lowerSteps(job: Demand): void {
    if (!this.lists.includes(job.pools)) this.lists.push(job.pools);
    this.least = lesser(this.least, job, union(this.least.pools, job.pools));
    this.steps = this.steps.map((step) => this.stepFor(step));
  }

  private addStep(job: Demand): void {
    this.least = lesser(this.least, job);
    this.steps = this.steps.filter((step) => !covers(job, step));
    this.steps.push(this.stepFor(job));
  }

  private stepFor({ cpus, estimateMs, request }: Demand): Demand {
    const { memoryBytes, gpus, pools } = this.least;
    return { cpus, memoryBytes, gpus, estimateMs, pools, request: request?.rounded };
  }
}

function covers(a: Demand, b: Demand): boolean {
  return (
    a.cpus <= b.cpus && a.estimateMs <= b.estimateMs && a.request?.rounded === b.request?.rounded
  );
}

function lesser(a: Demand, b: Demand, pools = a.pools): Demand {
  return {
    cpus: Math.min(a.cpus, b.cpus),
    memoryBytes: Math.min(a.memoryBytes, b.memoryBytes),
    gpus: Math.min(a.gpus, b.gpus),
    estimateMs: Math.min(a.estimateMs, b.estimateMs),
    pools,
    request: undefined,
  };
}

/** The union of two lists. It reuses one of them if that contains the other. */
function union(a: readonly Pool[], b: readonly Pool[]): readonly Pool[] {
  if (a === b) return a;
  const both = new Set([...a, ...b]);
  return both.size === a.length ? a : both.size === b.length ? b : [...both];
}

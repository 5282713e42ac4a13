import type { Job, Pool, Run } from '../../engine/policy.ts';
import { WaitModel } from '../../engine/waits/wait-model.ts';

/** Shows each pool's wait model what an ordinary account would see in that pool's queue, as it happens. */
export class Listings {
  private readonly models: ReadonlyMap<string, WaitModel>;
  /** The pools that list each job. As in Slurm, one that may run in several is in all until it starts. */
  private readonly listed = new Map<Job, readonly Pool[]>();

  constructor(pools: readonly Pool[]) {
    this.models = new Map(pools.map(({ name, size }) => [name, new WaitModel(size.cpus)]));
  }

  modelOf({ name }: Pool): WaitModel {
    return this.models.get(name)!;
  }

  /** @param limitMs as the user stated it. The job's own is its run time where they stated none. */
  onSubmit(job: Job, limitMs: number | undefined, nowMs: number): void {
    const { id, user, gpus, pools } = job;
    this.listed.set(job, pools);
    for (const pool of pools)
      this.modelOf(pool).onSubmit({
        id,
        user,
        cpus: pool.heldBy(job).cpus,
        gpus,
        limitMs,
        submitMs: nowMs,
      });
  }

  onStart({ job, pool, startMs }: Run): void {
    for (const other of this.listed.get(job)!) {
      if (other === pool) this.modelOf(pool).onStart(job.id, startMs);
      else this.modelOf(other).onEnd(job.id, startMs);
    }
    this.listed.set(job, [pool]);
  }

  onEnd(job: Job, nowMs: number): void {
    for (const pool of this.listed.get(job)!) this.modelOf(pool).onEnd(job.id, nowMs);
    this.listed.delete(job);
  }
}

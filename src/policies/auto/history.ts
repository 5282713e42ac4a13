import type { Predictor } from '../../engine/forecast/expected-run.ts';
import type { Ending, Job } from '../../engine/policy.ts';
import { hasNoRunTime } from '../promising/size-guess.ts';

/** A past job in a form that can be replayed, saved or sent to a thread. */
export type PastJob = {
  readonly id: string;
  readonly submitMs: number;
  readonly runtimeMs: number;
  readonly limitMs: number;
  /** What was predicted when it arrived, which is all that a replayed strategy may know. */
  readonly predictedMs: number;
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly user: string;
  readonly priority: number;
  /** From submission; null for none. */
  readonly withinMs: number | null;
};

/** A job that has arrived, with its predicted run time and, once it ends, its real one. */
export class SeenJob {
  private readonly predictedMs: number;
  private runtimeMs: number | undefined;
  /** Whether it ended without having begun. Replays leave such jobs out. */
  neverRan = false;

  constructor(
    readonly job: Job,
    predictMs: Predictor,
  ) {
    this.predictedMs = predictMs(job);
  }

  copyFor(job: Job): SeenJob {
    return new SeenJob(job, () => this.predictedMs);
  }

  onEnd(ending: Ending): void {
    const { outcome, run, ranMs } = ending;
    if (outcome === 'requeued') return;
    if (run && !hasNoRunTime(ending))
      this.runtimeMs = Math.max(1, Math.round(ranMs * run.pool.speed));
    else this.neverRan = true;
  }

  /**
   * The job as input to a replay. An unfinished one gets its predicted run time, or more if it is near or
   * past that.
   */
  asPast(nowMs: number): PastJob {
    const { job, predictedMs } = this;
    const { run, id, submitMs, cpus, memoryBytes, gpus, user, priority, deadlineMs } = job;
    const soFarMs = run && !run.pending ? (nowMs - run.startMs) * run.pool.speed : 0;
    const runtimeMs =
      this.runtimeMs ?? Math.min(job.limitMs, Math.ceil(Math.max(predictedMs, 1.5 * soFarMs)));
    const limitMs = Math.max(runtimeMs, job.estimateMs);
    const withinMs = deadlineMs === Infinity ? null : deadlineMs - submitMs;
    return {
      id,
      submitMs,
      runtimeMs,
      limitMs,
      predictedMs,
      cpus,
      memoryBytes,
      gpus,
      user,
      priority,
      withinMs,
    };
  }
}

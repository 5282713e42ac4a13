import type { Job, View } from '../policy.ts';
import type { JobTable } from '../state/job-table.ts';
import { Estimate } from './estimate.ts';
import { movedTo, type ExpectedRun, type Predictor } from './expected-run.ts';

/**
 * Estimates for the waiting jobs that a lookahead does not reach. The queue is estimated once, and jobs that
 * arrive after that are put at its end.
 */
export class QueueEstimate {
  private readonly estimate: Estimate;
  private includesHeld = false;

  constructor(
    private readonly view: View,
    private readonly jobs: JobTable,
    predictMs: Predictor,
  ) {
    this.estimate = new Estimate(view, predictMs).addAsReserved().addAssigned().addQueued();
  }

  get effort(): number {
    return this.estimate.totalEffort.effort;
  }

  /** Undefined if the job's pools are all down. */
  of(job: Job): ExpectedRun | undefined {
    const { view, estimate } = this;
    // Held jobs are slow to place, so they are added only once one of them is asked about.
    if (job.phase === 'held' && !this.includesHeld) {
      for (const other of this.jobs.values())
        if (other.phase === 'held' && !other.reservation) estimate.addHeld(other);
      this.includesHeld = true;
    }
    if (job.array && !estimate.has(job)) this.addNewTasks(job.array.id);
    const expected = estimate.add(job);
    if (!expected) return undefined;
    // The engine starts a job when its reservation is due, whatever else waits.
    const reservedMs = job.reservation?.startMs ?? Infinity;
    const latestMs = reservedMs >= view.nowMs ? reservedMs : Infinity;
    return movedTo(expected, Math.max(view.nowMs, Math.min(expected.startMs, latestMs)));
  }

  /** Adds all of an array's waiting tasks. Callers ask about only a sample of them, but the rest take capacity too. */
  private addNewTasks(arrayId: string): void {
    const { view, estimate } = this;
    const tasks = [...view.jobsNamed(arrayId)].filter((task) => !task.run && !estimate.has(task));
    const isHeld = ({ phase }: Job) => phase === 'held';
    estimate.addInOrder(
      tasks.filter((task) => !isHeld(task)),
      (task) => task.pools,
    );
    for (const task of tasks.filter(isHeld)) estimate.addHeld(task);
  }
}

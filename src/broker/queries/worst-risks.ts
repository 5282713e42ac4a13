import type { Risk } from '../../engine/forecast/risk.ts';
import { submissionNumberOf } from '../../model/array.ts';

export interface WorstRisk extends Risk {
  /** The job, or the array's task that should be latest. */
  readonly id: string;
  /** How many of the submission's jobs are at risk. */
  readonly jobs: number;
}

/** Keeps one risk for each job or array: that of the task which should be latest. */
export class WorstRisks {
  private readonly bySubmission = new Map<number, WorstRisk>();

  add(id: string, risk: Risk | undefined): void {
    if (!risk) return;
    const before = this.of(id);
    const worst = before && before.lateMs >= risk.lateMs ? before : { ...risk, id };
    this.bySubmission.set(submissionNumberOf(id), { ...worst, jobs: (before?.jobs ?? 0) + 1 });
  }

  /** @param id names a job, an array, or any task of it. */
  of(id: string): WorstRisk | undefined {
    return this.bySubmission.get(submissionNumberOf(id));
  }

  all(): WorstRisk[] {
    return [...this.bySubmission.values()];
  }
}

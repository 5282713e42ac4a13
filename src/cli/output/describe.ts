/** How jobs and figures read in the terminal. */
import { overdueText } from '../../api/job-text.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { totalSkipped, type SkipCounts } from '../../model/workload.ts';
import { figure } from './print.ts';

export {
  chanceText,
  commandLine,
  fitText,
  lateText,
  localTime,
  promiseText,
  runTime,
  standingText,
} from '../../api/job-text.ts';

/** Why a promise is at risk. Once the deadline has passed, the job is no longer at risk, but late. */
export function riskField(
  job: Pick<JobStatus, 'state' | 'deadline' | 'riskReason'>,
): [label: string, text: string | null] {
  const overdue = overdueText(job);
  return overdue ? ['Late', job.riskReason ?? overdue] : ['At risk', job.riskReason];
}

export function skipReport(skipped: SkipCounts = {}): string {
  const reasons = Object.entries(skipped).map(([reason, count]) => `${reason}: ${figure(count)}`);
  return reasons.length === 0 ? '0' : `${figure(totalSkipped(skipped))} (${reasons.join('; ')})`;
}

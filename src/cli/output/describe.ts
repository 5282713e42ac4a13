/** How jobs and figures read in the terminal. */
import { totalSkipped, type SkipCounts } from '../../model/workload.ts';
import { figure } from './print.ts';

export {
  chanceText,
  commandLine,
  lateText,
  localTime,
  promiseText,
  runTime,
} from '../../api/job-text.ts';

export function skipReport(skipped: SkipCounts = {}): string {
  const reasons = Object.entries(skipped).map(([reason, count]) => `${reason}: ${figure(count)}`);
  return reasons.length === 0 ? '0' : `${figure(totalSkipped(skipped))} (${reasons.join('; ')})`;
}

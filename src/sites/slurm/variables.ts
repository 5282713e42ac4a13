import { quote } from '../shell/shell-text.ts';
import type { Launch } from '../site.ts';

/**
 * Shell text that hides the driver's own array, name and directory from a job. A script is left the id by which
 * `scancel` names it alone, since the last task of an array has the whole array's number.
 */
export function describeJob({ name, batchScript }: Launch): string {
  const ownId = '${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}';
  return `${batchScript ? `export GRIDLARK_SLURM_ID="${ownId}"` : ''}
unset SLURM_ARRAY_JOB_ID ${['ID', 'COUNT', 'MIN', 'MAX', 'STEP'].map((end) => `SLURM_ARRAY_TASK_${end}`).join(' ')}
export SLURM_JOB_NAME=${quote(name)} SLURM_SUBMIT_DIR="$PWD"`;
}

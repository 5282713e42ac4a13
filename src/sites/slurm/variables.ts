import { quote } from '../shell/shell-text.ts';
import type { Launch } from '../site.ts';

const OF_THE_NODE = '(CUDA|ROCR)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|HOSTNAME';
const FOR_A_COMMAND = new RegExp(`^((SLURMD?|SBATCH|SRUN|SALLOC)_.*|${OF_THE_NODE})$`);
const FOR_A_SCRIPT = new RegExp(
  `^(SLURM_(CONF|CONF_SERVER|CLUSTERS|JWT)|ENVIRONMENT|${OF_THE_NODE})$`,
);

/** A script keeps its submitter's settings for `srun` and `sbatch`. The broker has taken out those of any other job. */
export function jobVariables({ batchScript }: Launch): RegExp {
  return batchScript ? FOR_A_SCRIPT : FOR_A_COMMAND;
}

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

/** A job's place in the order of submission, as the `position` column has it. */

const TASK_BITS = 30n;
export const LAST_POSITION = 2n ** 63n - 1n;

/** The position just before a submission's first job. */
export function positionBefore(submissionId: number): bigint {
  const position = (BigInt(submissionId) << TASK_BITS) - 1n;
  return position < LAST_POSITION ? position : LAST_POSITION;
}

/** The position of a job, or of an array's last task. */
export function positionOf(id: string): bigint {
  const [submissionId = 0, task] = id.split('.').map(Number);
  const end = positionBefore(submissionId + 1);
  return task === undefined || end === LAST_POSITION
    ? end
    : positionBefore(submissionId) + 1n + BigInt(task);
}

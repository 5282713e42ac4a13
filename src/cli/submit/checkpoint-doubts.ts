import type { JobDescription } from '../../api/schemas.ts';
import { formatSeconds } from '../../model/units.ts';

type Work = Partial<
  Pick<JobDescription, 'signal' | 'continues' | 'limitSeconds' | 'inputs' | 'outputs'>
>;

/** Why a job's warning or its continuation may not do what its user means. */
export function checkpointDoubts({
  signal,
  continues,
  limitSeconds,
  inputs,
  outputs,
}: Work): string[] {
  const doubts = [];
  if ((signal ?? continues) && limitSeconds === undefined)
    doubts.push(
      "the job has no time limit, so it is warned or continued only at a pool's own, if there is one",
    );
  if (signal && limitSeconds !== undefined && signal.secondsBefore >= limitSeconds)
    doubts.push(
      `the job's only warning comes as it starts, since its limit of ${formatSeconds(limitSeconds)} is within ${formatSeconds(signal.secondsBefore)}`,
    );
  if (continues && inputs?.length && !outputs?.length)
    doubts.push(
      'the job declares no output, so at a site that does not share its directory each attempt starts from nothing; declare its checkpoint as an output',
    );
  return doubts;
}

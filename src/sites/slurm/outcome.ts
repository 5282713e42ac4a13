/** How a job ended, by Slurm's account and by its own. */
import { SECOND_MS } from '../../model/units.ts';
import type { Attempt } from '../remote/attempt.ts';
import { reportOf } from '../remote/job-scripts.ts';
import type { Records } from '../remote/look.ts';
import type { EndReport } from '../site.ts';
import type { QueuedJob } from './queue.ts';

/** How far a node's clock may be behind the controller's. */
const CLOCK_SLACK_MS = 5 * SECOND_MS;

/** Slurm's account. */
export type Outcome = Pick<QueuedJob, 'state' | 'endMs' | 'reason'>;

export const formatOutcome = ({ state, endMs, reason }: Outcome) =>
  [state, endMs, reason].join('|').slice(0, 200);

export function parseOutcome(text: string): Outcome | undefined {
  const [state, end, reason = ''] = text.split('|');
  return state ? { state, endMs: Number(end), reason } : undefined;
}

/** Of several jobs for one attempt, all but the first to run find its claim taken, and exit 0. */
export const outcomeAmong = (jobs: readonly QueuedJob[]): Outcome | undefined =>
  jobs
    .filter(({ startMs, endMs, state }) => state !== 'CANCELLED' || endMs > startMs)
    .find(({ state }) => state !== 'COMPLETED') ??
  jobs.find(({ state }) => state === 'COMPLETED') ??
  jobs[0];

/** How a job ended, if Slurm was the cause. */
export function endedBySlurm({ state, reason }: Outcome): EndReport | undefined {
  if (state === 'OUT_OF_MEMORY') return { how: 'failed', detail: 'it ran out of memory' };
  if (state === 'TIMEOUT') return { how: 'limit', detail: "it reached Slurm's time limit" };
  if (state === 'DEADLINE' || reason === 'BadConstraints')
    return { how: 'failed', detail: `Slurm cannot run it: ${reason}` };
  if (state === 'COMPLETED' || state === 'FAILED') return undefined;
  return { how: 'lost', detail: `Slurm ended it as ${state}` };
}

/** The end of a job that has run and left Slurm, unless its exit record may yet show and say more. */
export function endAfterRun(
  { launch, stopping }: Attempt,
  { ending, fault }: Records,
  outcome: Outcome | undefined,
): EndReport | undefined {
  const own = ending && reportOf(ending, launch, fault);
  // A controller that was down, or slow, may put an end to a job that had finished long before.
  const finishedFirst =
    ending && !ending.cause && outcome && ending.siteAtMs + CLOCK_SLACK_MS < outcome.endMs;
  const ignored = finishedFirst && outcome.state !== 'OUT_OF_MEMORY';
  const slurms = outcome && !ignored ? endedBySlurm(outcome) : undefined;
  if (own?.how === 'limit' || own?.how === 'stopped') return own;
  if (stopping && (slurms ?? (!own || own.how === 'lost'))) return { ...own, how: 'stopped' };
  if (slurms?.how === 'limit' && launch.limitMs === undefined)
    return { ...own, ...slurms, how: 'failed' };
  if (slurms) return { ...own, ...slurms };
  // The wrapper exits with a status once it has written its record. This one was killed.
  if (!own && outcome?.state === 'FAILED' && /Signal|JobLaunchFailure/.test(outcome.reason))
    return { how: 'lost', detail: 'the process that watched the job was killed' };
  return own;
}

/** The end of a job whose exit record has not shown in all the time that NFS may hide it. */
export function endWithoutRecord(outcome: Outcome | undefined): EndReport {
  if (outcome?.state === 'COMPLETED') return { how: 'exited', exitCode: 0 };
  return outcome
    ? { how: 'failed', detail: 'Slurm says that it failed, and its exit record is missing' }
    : { how: 'lost', detail: 'it left Slurm with no record of its end' };
}

/** The end of a job that has left Slurm, if it proves never to have claimed its attempt. */
export function endWithoutRun(outcome: Outcome): EndReport {
  const slurms = endedBySlurm(outcome);
  if (slurms?.how === 'lost') return slurms;
  if (slurms?.how === 'failed') return { ...slurms, how: 'refused' };
  const detail = "it could not begin; do the compute nodes see the site's workdir?";
  return { how: 'site-fault', detail };
}

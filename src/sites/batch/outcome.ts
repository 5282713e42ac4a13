/** Decides how an attempt ended, from the batch system's outcome and the job's own exit record. */
import { SECOND_MS } from '../../model/units.ts';
import type { ShellAttempt } from '../shell/attempt.ts';
import { reportOf } from '../shell/job-scripts.ts';
import type { Records } from '../shell/poll.ts';
import type { EndReport } from '../site.ts';
import type { BatchJob, Dialect, EndCause, Outcome } from './dialect.ts';

/** How far a node's clock may be behind the controller's. */
const CLOCK_SLACK_MS = 5 * SECOND_MS;

export const formatOutcome = ({ state, endMs, reason }: Outcome) =>
  [state, endMs, reason].join('|').slice(0, 200);

export function parseOutcome(text: string): Outcome | undefined {
  const [state, end, reason = ''] = text.split('|');
  return state ? { state, endMs: Number(end), reason } : undefined;
}

/** The outcome that counts, of several jobs for one attempt. All but the first to run find the claim taken, and exit 0. */
export function outcomeAmong(dialect: Dialect, jobs: readonly BatchJob[]): Outcome | undefined {
  const ran = jobs.filter((job) => !job.cancelledWhilePending);
  return ran.find((job) => dialect.causeOf(job) !== 'succeeded') ?? ran[0] ?? jobs[0];
}

/** How a job ended, if the batch system was the cause. */
export function endedBySystem(dialect: Dialect, outcome: Outcome): EndReport | undefined {
  const { name } = dialect;
  const reports: Partial<Record<EndCause, EndReport>> = {
    'out-of-memory': { how: 'failed', detail: 'it ran out of memory' },
    'time-limit': { how: 'limit', detail: `it reached ${name}'s time limit` },
    unrunnable: { how: 'failed', detail: `${name} cannot run it: ${outcome.reason}` },
    interrupted: { how: 'lost', detail: `${name} ended it as ${outcome.state}` },
  };
  return reports[dialect.causeOf(outcome)];
}

/** The end of a job that has run and left the queue, unless its exit record may yet show and say more. */
export function endAfterRun(
  dialect: Dialect,
  { launch, stopping }: ShellAttempt,
  { ending, fault }: Records,
  outcome: Outcome | undefined,
): EndReport | undefined {
  const own = ending && reportOf(ending, launch, fault);
  // A controller that was down, or slow, may record its own end for a job that had finished long before.
  const finishedFirst =
    ending && !ending.cause && outcome && ending.siteAtMs + CLOCK_SLACK_MS < outcome.endMs;
  const cause = outcome && dialect.causeOf(outcome);
  const ignored = finishedFirst && cause !== 'out-of-memory';
  const imposed = outcome && !ignored ? endedBySystem(dialect, outcome) : undefined;
  if (own?.how === 'limit' || own?.how === 'stopped') return own;
  if (stopping && (imposed ?? (!own || own.how === 'lost'))) return { ...own, how: 'stopped' };
  if (imposed?.how === 'limit' && launch.limitMs === undefined)
    return { ...own, ...imposed, how: 'failed' };
  if (imposed) return { ...own, ...imposed };
  // A wrapper that was not killed writes its record before it exits.
  if (!own && cause === 'killed')
    return { how: 'lost', detail: 'the process that watched the job was killed' };
  return own;
}

/** The end of a job whose exit record has not shown in all the time that NFS may hide it. */
export function endWithoutRecord(dialect: Dialect, outcome: Outcome | undefined): EndReport {
  if (outcome && dialect.causeOf(outcome) === 'succeeded') return { how: 'exited', exitCode: 0 };
  return outcome
    ? {
        how: 'failed',
        detail: `${dialect.name} says that it failed, and its exit record is missing`,
      }
    : { how: 'lost', detail: `it left ${dialect.name} with no record of its end` };
}

/** The end of a job that has left the queue, if it proves never to have claimed its attempt. */
export function endWithoutRun(dialect: Dialect, outcome: Outcome): EndReport {
  const imposed = endedBySystem(dialect, outcome);
  if (imposed?.how === 'lost') return imposed;
  if (imposed?.how === 'failed') return { ...imposed, how: 'refused' };
  const detail = "it could not begin; do the compute nodes see the site's workdir?";
  return { how: 'site-fault', detail };
}

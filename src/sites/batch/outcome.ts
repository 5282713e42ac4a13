import { SECOND_MS } from '../../model/units.ts';
import type { ShellAttempt } from '../shell/attempt.ts';
import { reportOf } from '../shell/wrapper.ts';
import type { Records } from '../shell/poll.ts';
import type { EndReport } from '../site.ts';
import { hasEnded, type BatchJob, type Dialect, type EndCause, type Outcome } from './dialect.ts';

/** How far a node's clock may be behind the controller's. */
const CLOCK_SLACK_MS = 5 * SECOND_MS;

/** Whether the exit record says all. Wrappers that record no identity are older, and noticed no want of memory. */
export function needsNoOutcome({ ending, batchJob }: Records): boolean {
  if (ending?.cause) return ending.cause !== 'signal';
  return ending?.isDoubtful === false && batchJob !== undefined;
}

/** Remembers the batch system's outcome for each attempt, and decides from it and the exit record how the attempt ended. */
export class Outcomes {
  private readonly known = new WeakMap<ShellAttempt, Outcome>();

  constructor(private readonly dialect: Dialect) {}

  /** Notes the outcome once all the attempt's jobs have ended. Returns the line to store, unless the exit record says as much. */
  note(attempt: ShellAttempt, records: Records, jobs: readonly BatchJob[]): string | undefined {
    if (!jobs.every(hasEnded) || this.known.has(attempt)) return undefined;
    const [state, end, reason = ''] = records.outcome.split('|');
    const outcome = state ? { state, endMs: Number(end), reason } : this.choose(jobs, records);
    if (!outcome) return undefined;
    this.known.set(attempt, outcome);
    if (records.outcome || (records.ending && !this.imposedEnd(outcome))) return undefined;
    return [outcome.state, outcome.endMs, outcome.reason].join('|').slice(0, 200);
  }

  /** How a job ended, if the batch system was the cause. */
  imposedEnd(outcome: Outcome): EndReport | undefined {
    const { name } = this.dialect;
    const reports: Partial<Record<EndCause, EndReport>> = {
      'out-of-memory': { how: 'failed', detail: 'it ran out of memory' },
      'time-limit': { how: 'limit', detail: `it reached ${name}'s time limit` },
      unrunnable: { how: 'failed', detail: `${name} cannot run it: ${outcome.reason}` },
      interrupted: { how: 'lost', detail: `${name} ended it as ${outcome.state}` },
    };
    return reports[this.dialect.causeOf(outcome)];
  }

  /** The end of a job that has run and left the queue, unless its exit record may yet show and say more. */
  afterRun(attempt: ShellAttempt, { ending, fault }: Records): EndReport | undefined {
    const { launch, stopping } = attempt;
    const outcome = this.known.get(attempt);
    const own = ending && reportOf(ending, launch, fault);
    // A controller that was down, or slow, may record its own end for a job that had finished long before.
    const finishedFirst =
      ending && !ending.cause && outcome && ending.siteAtMs + CLOCK_SLACK_MS < outcome.endMs;
    const cause = outcome && this.dialect.causeOf(outcome);
    const ignored = finishedFirst && cause !== 'out-of-memory';
    const imposed = outcome && !ignored ? this.imposedEnd(outcome) : undefined;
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
  withoutRecord(attempt: ShellAttempt): EndReport {
    const { name } = this.dialect;
    const outcome = this.known.get(attempt);
    if (!outcome) return { how: 'lost', detail: `it left ${name} with no record of its end` };
    if (this.dialect.causeOf(outcome) === 'succeeded') return { how: 'exited', exitCode: 0 };
    return { how: 'failed', detail: `${name} says that it failed, and its exit record is missing` };
  }

  /** The end of a job that has an outcome, if it proves never to have claimed its attempt. */
  withoutRun(attempt: ShellAttempt): EndReport | undefined {
    const outcome = this.known.get(attempt);
    if (!outcome) return undefined;
    const imposed = this.imposedEnd(outcome);
    if (imposed?.how === 'lost') return imposed;
    if (imposed?.how === 'failed') return { ...imposed, how: 'refused' };
    const detail = "it could not begin; do the compute nodes see the site's workdir?";
    return { how: 'site-fault', detail };
  }

  /** The job that counts, of several for one attempt. All but the first to run find the claim taken, and exit 0. */
  private choose(listed: readonly BatchJob[], { suspendedMs }: Records): Outcome | undefined {
    // A job that was preempted by being suspended has gone on unharmed.
    const jobs = listed.map((job) =>
      job.preemptedState && suspendedMs === 0 ? { ...job, state: job.preemptedState } : job,
    );
    const ran = jobs.filter((job) => !job.cancelledWhilePending);
    return ran.find((job) => this.dialect.causeOf(job) !== 'succeeded') ?? ran[0] ?? jobs[0];
  }
}

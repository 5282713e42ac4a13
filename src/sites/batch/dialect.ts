import type { Poll } from '../shell/poll.ts';
import type { ShellHooks } from '../shell/shell-site.ts';
import type { Launch, SiteReport } from '../site.ts';

/**
 * One batch system's commands, and how to read their output. A script runs each command as
 * `call COMMAND...`, which leaves the output in `$said` or prints a `failure` line.
 */
export interface Dialect<Job extends BatchJob = BatchJob> extends ShellHooks {
  /** For messages. */
  readonly name: string;
  /** What it sets for a job. A submitter inside an allocation has stale values, which are left out. */
  jobVariables(launch: Launch): RegExp;
  /** The most tasks to submit as one array; 1 for no arrays. */
  readonly largestArray: number;
  /** Shell text for a job's index in its array, from 0. It is 0 outside an array. */
  readonly taskIndex: string;
  /** Submits `script`, a file and its argument as shell text, to run once for each index. The job's name must show `tag`. */
  submitScript(launch: Launch, tag: string, indexes: readonly number[], script: string): string;
  /** The id of a task that was just submitted, if the reply shows it. */
  readSubmitted(
    lines: Poll['lines'],
    indexes: readonly number[],
    index: number,
  ): string | undefined;
  /** `ifPending` are to be cancelled only if they have not begun. */
  cancelScript(ids: readonly string[], ifPending: readonly string[]): string;
  /** Sends `STOP_SIGNAL` to the wrappers of running jobs, and to no other process. */
  stopScript(ids: readonly string[]): string;
  /**
   * Lists the account's jobs, with those that ended lately if it can, in one query. If `full`, one more asks what
   * `describe` needs, and up to `spare` more ask what seldom changes. The first report asks all that it must.
   */
  questions(full: boolean, spare: number): Questions;
  /** The account's jobs whose tags begin with `prefix`, named by those, with one entry for each task. */
  readJobs(poll: Poll, prefix: string): (Job & { readonly index: number })[];
  describe(poll: Poll): Omit<SiteReport, 'seesProbe'>;
  /** @param launch what was being submitted, if that is what failed. */
  readFailure(status: string, output: string, launch?: Launch): Failure;
  /** Set if a pending job can never start. */
  neverStarts(job: Job, launch: Launch): Refusal | undefined;
  causeOf(outcome: Outcome): EndCause;
}

export interface Questions {
  readonly script: string;
  /** How many queries it makes, at most. */
  readonly count: number;
}

/** How a job ended, in the batch system's words and by its clock. It is stored in the attempt's directory. */
export interface Outcome {
  readonly state: string;
  readonly endMs: number;
  /** Why it waits, or why it ended. */
  readonly reason: string;
}

export interface BatchJob extends Outcome {
  readonly id: string;
  readonly name: string;
  /** `exiting` needs no cancel. `other` is any other live state, such as suspended. */
  readonly phase: 'pending' | 'running' | 'exiting' | 'other' | 'ended';
  /** It is pending, and `reason` is worth showing. */
  readonly hasReason: boolean;
  readonly cancelledWhilePending: boolean;
  /** Set if it was preempted and `state` does not say so, as on Slurm 22.05 for a job that exits in its grace time. */
  readonly preemptedState?: string;
}

/** The wrapper `succeeded`, `failed` or was `killed`. Each of the rest is the batch system's own act. */
export type EndCause =
  'succeeded' | 'failed' | 'killed' | 'out-of-memory' | 'time-limit' | 'unrunnable' | 'interrupted';

/** `refused` if the job is the cause, `unstarted` if it would now be submitted differently, and otherwise `site-fault`. */
type Refusal = 'refused' | 'unstarted' | 'site-fault';

/** Why a command failed. After `no-answer`, it may have taken effect. */
export interface Failure {
  readonly kind: 'no-answer' | 'queue-full' | 'array-too-large' | Refusal;
  readonly message: string;
}

export const isPending = ({ phase }: BatchJob) => phase === 'pending';

export const hasEnded = ({ phase }: BatchJob) => phase === 'ended';

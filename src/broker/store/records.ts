import type { Outcome } from '../../engine/policy.ts';
import type { DeadlinePromise, JobSpec, JobState } from '../../model/job.ts';

/** Stored as JSON, so these names are part of the format. The budget is one task's share. */
export type Needs = Pick<
  JobSpec,
  | 'cpus'
  | 'memoryBytes'
  | 'gpus'
  | 'features'
  | 'limitMs'
  | 'priority'
  | 'deadlineMs'
  | 'budget'
  | 'site'
  | 'restartable'
>;

/** What a counter-offer replaced. */
export type AskedTerms = Pick<Needs, 'deadlineMs' | 'budget'>;

export interface StoredPromise extends DeadlinePromise {
  readonly atSubmission: boolean;
}

export type Environment = Readonly<Record<string, string>>;

export interface Submission {
  readonly name: string;
  readonly user: string;
  readonly command: readonly string[];
  readonly directory: string;
  readonly environmentId: number;
  readonly after: readonly string[];
  readonly maxRunning: number | null;
  readonly batch: string | null;
  readonly batchKey: string | null;
}

export interface JobRecord extends Submission {
  readonly id: string;
  readonly submissionId: number;
  readonly task: number | null;
  readonly needs: Needs;
  readonly state: JobState;
  readonly reason: string | null;
  readonly submittedMs: number;
  readonly finishedMs: number | null;
  readonly promise: StoredPromise | null;
  readonly asked: AskedTerms | null;
  readonly reservation: StoredReservation | null;
  readonly cost: number;
  /** The number of the latest attempt; 0 before the first. */
  readonly attempt: number;
  readonly revision: number;
}

export interface PoolName {
  readonly site: string;
  readonly pool: string;
}

export interface StoredReservation extends PoolName {
  readonly startMs: number;
}

export interface StoredRationale {
  readonly policy: string;
  readonly reason?: string;
  readonly scores?: readonly (PoolName & { readonly score: number })[];
}

export interface NewAttempt extends PoolName {
  readonly jobId: string;
  readonly number: number;
  readonly tag: string;
  readonly gpuSlots: readonly number[];
  readonly price: number;
  readonly rationale: StoredRationale;
  readonly startedMs: number;
}

export type StopOutcome = Extract<Outcome, 'cancelled' | 'requeued'>;

export interface AttemptEnd {
  readonly startedMs: number;
  readonly endedMs: number | null;
  readonly outcome: Outcome | null;
  readonly exitCode: number | null;
}

export interface AttemptRecord extends NewAttempt, AttemptEnd {
  readonly stopAs: StopOutcome | null;
}

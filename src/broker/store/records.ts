import type { Outcome } from '../../engine/policy.ts';
import type { Needs } from '../../job-options/stored.ts';
import type { Awaiting } from '../../model/dependencies.ts';
import type { SweepRow } from '../../model/sweep.ts';
import type { SiteKind } from '../../model/grid.ts';
import {
  isFinal,
  type DeadlinePromise,
  type JobSpec,
  type JobState,
  type OnRefusal,
  type Work,
} from '../../model/job.ts';
import type { SbatchOptions } from '../../sbatch/options.ts';
import type { Surroundings } from '../work/surroundings.ts';
import type { BatchIdentity, SiteReport, StagedFiles, Usage } from '../../sites/site.ts';

/** What a counter-offer replaced. */
export type AskedTerms = Pick<Needs, 'deadlineMs' | 'budget'>;

export function termsOf({ deadlineMs, budget }: Needs): AskedTerms {
  return { deadlineMs, budget };
}

export interface StoredPromise extends DeadlinePromise {
  readonly atSubmission: boolean;
}

/** What was promised or stated about one deadline of a job, and how the job stood when that ceased to apply. */
export interface Statement {
  readonly deadlineMs: number;
  readonly promise: DeadlinePromise | null;
  readonly chance: number | null;
  readonly state: JobState;
  /** Null while it applies. */
  readonly finishedMs: number | null;
}

export type Environment = Readonly<Record<string, string>>;

/** Paths within the job's directory. */
export interface DeclaredFiles {
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  /** Set for a forwarded job, whose sender says which paths are patterns. */
  readonly outputPatterns?: StagedFiles['outputPatterns'];
  /** What one task has to carry in, as measured at submission. */
  readonly inputBytes: number;
}

export type ReceivedOffer = NonNullable<JobSpec['offers']>[number];

/** Where work comes from, which decides where it may go. */
export interface Source {
  readonly user: string;
  /** A member's id, or null for the owner. */
  readonly member: string | null;
  readonly directory: string;
  readonly files: DeclaredFiles | null;
  readonly offers: readonly ReceivedOffer[] | null;
  /** The tag under which a partner sent the job. */
  readonly forwardedAs: string | null;
}

/** A batch script, as it was at submission. */
export interface Script {
  readonly text: string;
  readonly tasks?: number;
  /** Without them, its options follow from `tasks` and its job's needs. */
  readonly options?: SbatchOptions;
  /** Where it was submitted from, if that is not its job's directory. */
  readonly submitDirectory?: string;
  readonly array?: Readonly<Record<'count' | 'min' | 'max', number> & { step?: number }>;
}

/** The files that a script's streams go to, in Slurm's notation. */
export interface Redirect {
  readonly stdout?: string;
  readonly stderr?: string;
  /** Unset before format 5. */
  readonly append?: boolean;
}

export interface Submission extends Source, Required<Awaiting> {
  readonly redirect: Redirect | null;
  readonly name: string;
  readonly command: readonly string[];
  readonly environmentId: number;
  /** Whether the variables were stated for every site, and not taken from the submitter's shell. */
  readonly sendsEnvironment: 0 | 1;
  readonly umask: number | null;
  readonly maxRunning: number | null;
  readonly batch: string | null;
  readonly batchKey: string | null;
}

/** A submission that has been checked, with all that its jobs are made from. */
export interface NewSubmission extends Omit<Submission, 'environmentId'> {
  readonly needs: Needs;
  readonly asked?: AskedTerms;
  /** The numbers of an array's tasks, and the argument of each. */
  readonly tasks: readonly number[] | undefined;
  readonly arguments: readonly string[] | undefined;
  /** For a sweep, the row of each task. */
  readonly rows: readonly SweepRow[] | undefined;
  readonly script: Script | null;
  /** Apart from the tasks' own arguments. */
  readonly work: Work;
  /** For the work of tasks that have arguments of their own. It is not stored. */
  readonly surroundings?: Surroundings;
  readonly idempotency?: Idempotency;
}

/** What sets one task of a submission apart from the others. */
export type Task = Pick<JobRecord, 'task' | 'argument' | 'row'>;

/** @param index of the task in its array, and 0 for a plain job. */
export function taskAt(
  submission: Partial<Pick<NewSubmission, 'tasks' | 'arguments' | 'rows'>>,
  index: number,
): Task {
  return {
    task: submission.tasks?.[index] ?? null,
    argument: submission.arguments?.[index] ?? null,
    row: submission.rows?.[index] ?? null,
  };
}

export function taskCount({ tasks }: NewSubmission): number {
  return tasks?.length ?? 1;
}

/**
 * - `following`: it waits for its turn in a series.
 * - `pending`: it waits in a site's own queue.
 * - `running`: its command has begun, or is being started.
 * - `delivering`: its command has ended, and its outputs are still at the site, or the site has yet to confirm how it ended.
 */
export type AttemptPhase = 'following' | 'pending' | 'running' | 'delivering';

/** Whether the job is at a site and has not begun. Its user is shown `queued`. */
export function waitsAtSite({ phase }: Pick<JobRecord, 'phase'>): boolean {
  return phase === 'following' || phase === 'pending';
}

export interface JobRecord extends Submission {
  readonly id: string;
  readonly submissionId: number;
  readonly task: number | null;
  readonly argument: string | null;
  readonly row: SweepRow | null;
  /** For a task of a sweep whose name has placeholders. Use `jobName`. */
  readonly taskName: string | null;
  /** For a task of a batch script, the integer that stands for it where no Slurm gives it one. */
  readonly slurmId: number | null;
  /** Null for a job that was stored before format 3. */
  readonly work: Work | null;
  readonly needs: Needs;
  /** For a job that is being taken back from a site's queue, what its user has changed its needs to. */
  readonly nextNeeds: Needs | null;
  readonly state: JobState;
  readonly reason: string | null;
  /** It was cancelled because a failure that it waited for, directly or through others, did not happen. */
  readonly skipped: 0 | 1;
  readonly submittedMs: number;
  readonly finishedMs: number | null;
  readonly promise: StoredPromise | null;
  /** The odds of meeting the deadline that the policy stated when it was given the job. */
  readonly chance: number | null;
  /** What had been stated for the job before each retry, or change of its terms. */
  readonly earlierStatements: readonly Statement[] | null;
  readonly asked: AskedTerms | null;
  readonly reservation: StoredReservation | null;
  /** How far the attempt of a `running` job has come. Null in every other state. */
  readonly phase: AttemptPhase | null;
  /** What the attempt waits for, if its user should know. */
  readonly phaseReason: string | null;
  readonly setbacks: Setbacks | null;
  readonly cost: number;
  /** The number of the latest attempt; 0 before the first. */
  readonly attempt: number;
  readonly revision: number;
}

export function isUnsuccessful({ state }: Pick<JobRecord, 'state'>): boolean {
  return isFinal(state) && state !== 'completed';
}

export function jobName({ taskName, name }: Pick<JobRecord, 'taskName' | 'name'>): string {
  return taskName ?? name;
}

/** The part of a job that the score of promises is made from. */
export type StatedJob = Pick<
  JobRecord,
  'id' | 'needs' | 'promise' | 'chance' | 'earlierStatements' | 'state' | 'finishedMs'
>;

/** The attempts that were repeated since the job was last queued by its user. */
export interface Setbacks {
  readonly faults: number;
  readonly failures: number;
  /** How often it has continued after its limit. */
  readonly timeouts?: number;
  readonly avoid: readonly PoolName[];
  /** The pools that can never run the job. */
  readonly refusals?: readonly (PoolName & { readonly reason: string })[];
}

/** A key that its sender chose, and a digest of what was asked under it. */
export interface Idempotency {
  readonly key: string;
  readonly digest: string;
}

export interface ArrivalRecord {
  readonly id: number;
  /** The first and the last id of its submissions. */
  readonly firstId: number;
  readonly lastId: number;
  readonly onRefusal: OnRefusal;
  /** After a crash, one that is `admitting` is completed, and any other is deleted. */
  readonly phase: 'storing' | 'admitting' | 'pruning';
  /** The jobs that come after this id have yet to be admitted. */
  readonly lastAdmitted: string;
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
  readonly kind: SiteKind;
  /** The job's directory as the site names it; null if the job's files are copied there. */
  readonly directory: string | null;
  readonly limitMs: number | null;
  readonly gpuSlots: readonly number[];
  readonly price: number;
  readonly rationale: StoredRationale;
  readonly startedMs: number;
  readonly offer: TakenOffer | null;
}

/** What a partner had offered for an attempt, as far as it has yet to prove true or false. */
export interface TakenOffer {
  readonly start?: { readonly sentMs: number; readonly offeredMs: number };
  readonly promise?: {
    readonly probability: number;
    readonly deadlineMs: number;
    /** How long the partner expected the job to run. */
    readonly runMs: number;
  };
}

export interface Attempted {
  readonly job: JobRecord;
  readonly attempt: NewAttempt;
}

export type StopOutcome = Extract<Outcome, 'cancelled' | 'requeued'>;

export interface AttemptEnd {
  readonly startedMs: number;
  readonly endedMs: number | null;
  readonly outcome: Outcome | null;
  readonly exitCode: number | null;
  readonly reason: string | null;
  readonly usage: Usage | null;
}

/** What a remote site may still have of an ended attempt: a job that was given up, or only its files. */
export type Leftover = 'job' | 'files';

export interface AttemptRecord extends NewAttempt, AttemptEnd {
  readonly stopAs: StopOutcome | null;
  readonly batchJob: BatchIdentity | null;
}

/** Names a forwarded job: its sender, and the sender's tag. Another member may use the same tag. */
export interface Forward {
  readonly member: string | null;
  readonly tag: string;
}

export interface MemberRecord {
  readonly id: string;
  readonly name: string;
  readonly groups: readonly string[];
  readonly addedMs: number;
}

/** The part of a site's report that is stored. */
export type Discovery = Pick<SiteReport, 'pools' | 'price' | 'seesProbe' | 'rules'>;

/** What came of reading a cluster's past jobs. That is done once. */
export interface HistoryRecord {
  /** Of the site's `history` file. There is none for its accounting. */
  readonly digest?: string;
  /** By pool, how many of the jobs that its model has learnt from were among them. */
  readonly jobsLearnt: Readonly<Record<string, number>>;
  /** For users. */
  readonly note: string;
}

/** Whose waits a site's models have learnt. */
export interface WaitSource {
  readonly identity: string | null;
  readonly history: HistoryRecord | null;
}

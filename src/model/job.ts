import type { Conditions } from './conditions.ts';
import type { Awaiting } from './dependencies.ts';
import type { Stated } from './grants.ts';
import type { PartnerOffer } from './reports.ts';

/**
 * A job is one command and what it needs. It runs inside one pool.
 *
 * - limit: the run time the user asked for. The job is stopped there.
 * - deadline: when the user needs the job finished.
 * - promise: the answer given at submission. `firm` rests on limits and a reservation, `likely` on
 *   a prediction.
 *
 * Times are whole milliseconds on the caller's clock, so that sums are exact.
 */
export interface JobSpec {
  readonly id: string;
  readonly submitMs: number;
  readonly cpus: number;
  readonly name?: string;
  readonly user?: string;
  readonly groups?: readonly string[];
  readonly memoryBytes?: number;
  readonly gpus?: number;
  readonly features?: readonly string[];
  /** How many nodes of a partition the job may spread over. Any number, if unstated. */
  readonly nodes?: number;
  /** The type that its GPUs must have, such as `a100`. */
  readonly gpuType?: string;
  /** How a batch script's tasks lie on nodes. With this, `nodes` is the least number. @internal */
  readonly layout?: Layout;
  readonly limitMs?: number;
  /** 0 to 100, higher first. */
  readonly priority?: number;
  /** A point in time, not a duration. */
  readonly deadlineMs?: number;
  readonly budget?: number;
  /** The only site where the job may run. */
  readonly site?: string;
  /** The site where the job was submitted, and where its input is. */
  readonly origin?: string;
  readonly inputBytes?: number;
  /** More sites that have the job's input already. With this, `origin` may be left out. */
  readonly inputAt?: readonly string[];
  /** Sites, or single pools, where the job cannot run, each with the reason. */
  readonly barred?: readonly {
    readonly site: string;
    readonly pool?: string;
    readonly reason: string;
    /** The job may go there after all if no other pool of the site could ever run it. @internal */
    readonly lastResort?: boolean;
  }[];
  /** In place of pools' own `maxTimeMs`, where the job's partition or QOS allows another time. @internal */
  readonly timeLimits?: readonly {
    readonly site: string;
    readonly pool: string;
    readonly maxTimeMs: number;
  }[];
  /** The quotas and downtimes that it meets at clusters. @internal */
  readonly conditions?: readonly Conditions[];
  /** Pools that have failed the job. They are used only if no other can take it. */
  readonly avoid?: readonly { readonly site: string; readonly pool: string }[];
  /** What partners answered when the job was submitted. */
  readonly offers?: readonly (PartnerOffer & {
    readonly site: string;
    /** The job's deadline when the partner was asked. */
    readonly deadlineMs?: number;
  })[];
  /** Whether the job may be stopped and started again from its beginning. */
  readonly restartable?: boolean;
  /** Jobs, or whole arrays, that have yet to complete and must do so first. */
  readonly after?: readonly string[];
  /** For those of `after` that need only end, or must end without completing. @internal */
  readonly afterKinds?: Awaiting['afterKinds'];
  /** Whether it waits until its user releases it. @internal */
  readonly hold?: boolean;
  /** Whether it is run again if it is stopped at its limit. @internal */
  readonly mayContinue?: boolean;
  /** From TERM to KILL, in place of the engine's own allowance. @internal */
  readonly graceMs?: number;
  readonly array?: ArrayMembership;
  /** What the job runs. Where that is unknown, as in a log, its name stands for the program. @internal */
  readonly work?: Work;
  /** Whether only a firm promise will do for the deadline. @internal */
  readonly firm?: boolean;
}

/** What a batch script asks of its nodes. The job's CPUs, memory and GPUs are its totals on the least number of them. */
export interface Layout {
  /** They share the CPUs equally, and each lies on one node. */
  readonly tasks: number;
  readonly mostNodes: number;
  readonly mostTasksPerNode?: number;
  /** What each node must give alike, however many there are. Anything else goes with the tasks. */
  readonly perNode?: readonly ('memoryBytes' | 'gpus')[];
  /** No other job may share its nodes. */
  readonly exclusive?: boolean;
  /** The features that its nodes must have, as an expression of `sbatch --constraint`. */
  readonly constraint?: string;
  /** Left out where the script's options do not reach Slurm, as at a partner. @internal */
  readonly stated?: Stated;
}

/** Whether the job would run on the wrong hardware if only its totals were honoured. */
export function needsItsNodes({
  gpus,
  gpuType,
  nodes = 1,
  layout,
}: Pick<JobSpec, 'gpus' | 'gpuType' | 'nodes' | 'layout'>): boolean {
  if (gpus && gpuType !== undefined) return true;
  return layout !== undefined && Boolean(nodes > 1 || layout.exclusive || layout.constraint);
}

/** Where a batch script asks to run, in Slurm's words. */
export interface SlurmPlace {
  /** Any of them will do. Each may also be the name of a site or a pool. */
  readonly partitions?: readonly string[];
  readonly account?: string;
  readonly qos?: string;
  /** Any of them will do. Each is a cluster's own name, or its site's. */
  readonly clusters?: readonly string[];
  /** Options that only Slurm can honour, such as `--reservation`. They keep the job from any other kind of site. */
  readonly slurmOnly?: readonly string[];
}

/** What a job runs. A user's earlier runs of the same program are the evidence for its run time. */
export interface Work {
  /** Identifies the program, with the script in place of an interpreter. */
  readonly program: string;
  /** The program as messages name it, such as `train.py`. */
  readonly label: string;
  /** Equal for two jobs only if they are the same command: in arguments, edition, variables and rough sizes. */
  readonly variant: string;
  /**
   * Words that change when a file is edited. The first is for the program's scripts, and may be empty. Then comes
   * `path:text`, as two digests, for each configuration file that the command names.
   */
  readonly edition?: string;
  /** Changes with the environment variables that the command or its script names. */
  readonly variables?: string;
  /** Equal for two commands that differ only in the values of their arguments and variables. */
  readonly shape?: string;
  /** The sizes of those values that are numbers, in order. */
  readonly numbers?: readonly number[];
  /** The bytes of the declared inputs, and then of the files that each word names. 0 stands for none. */
  readonly sizes?: readonly number[];
  /** The largest task number in its array, unless the tasks have arguments of their own. */
  readonly lastTask?: number;
  /** Whether the task's number is among the arguments, so that each task is a command of its own. */
  readonly namesTask?: boolean;
}

/** Equal for jobs that run the same program. */
export function programKeyOf({ work, name }: { work: Work | undefined; name: string }): string {
  return work?.program ?? name;
}

export interface ArrayMembership {
  /** Shares its name space with job ids. */
  readonly id: string;
  readonly maxRunning?: number;
  /** The task's number, once it has arrived at a broker. */
  readonly task?: number;
}

/** A batch script travels in its job's arguments, which the operating system bounds. */
export const MAX_SCRIPT_BYTES = 512 * 1024;

export const DEFAULT_PRIORITY = 50;
export const TOP_PRIORITY = 100;

export const JOB_STATES = [
  'queued',
  'running',
  'completed',
  'failed',
  'timeout',
  'cancelled',
  'rejected',
  'lost',
] as const;

export type JobState = (typeof JOB_STATES)[number];

export type FinalState = Exclude<JobState, 'queued' | 'running'>;

export function isFinal(state: JobState): state is FinalState {
  return state !== 'queued' && state !== 'running';
}

export const PROMISE_KINDS = ['firm', 'likely'] as const;

export type PromiseKind = (typeof PROMISE_KINDS)[number];

export interface DeadlinePromise {
  readonly kind: PromiseKind;
  readonly probability: number;
}

/** What becomes of a job whose deadline or budget is refused, when there is nobody to ask. */
export const ON_REFUSAL = ['best-effort', 'accept', 'withdraw'] as const;

export type OnRefusal = (typeof ON_REFUSAL)[number];

/** Whether the job asks for anything that could be refused. */
export function hasTerms({ deadlineMs, budget }: Pick<JobSpec, 'deadlineMs' | 'budget'>): boolean {
  return deadlineMs !== undefined || budget !== undefined;
}

export const FIRM: DeadlinePromise = { kind: 'firm', probability: 1 };

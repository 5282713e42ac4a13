import type { ClusterRules } from '../model/cluster-rules.ts';
import type { PoolSpec } from '../model/grid.ts';
import type { JobSpec, SlurmPlace } from '../model/job.ts';
import { allowanceMs } from '../model/overheads.ts';
import type { ClusterFacts, PartitionedJob } from '../model/partitions.ts';
import type { PartnerOffer, QueueReport } from '../model/reports.ts';
import type { Resources } from '../model/resources.ts';
import type { FileName, SiteLetter } from '../sbatch/file-names.ts';
import type { DeclaredPath } from './files/patterns.ts';

/**
 * How the broker runs commands somewhere.
 *
 * Every attempt has a tag, which the broker records before it acts. A site runs a tag at most once,
 * whatever crashes, and can say afterwards what became of it. Calls return at once, and each `start`
 * or `recover` is answered by one `onEnd`. A site that cannot be reached keeps trying and ends
 * nothing: how long to wait for it is the broker's decision.
 */
export interface Site {
  /** Prepares for jobs that are about to come, so that the first need not wait. */
  warmUp?(): void;
  start(launch: Launch): void;
  /**
   * Starts a series, with tags as in `series.ts`. Followers that have not begun within `SERIES_MS` end
   * as `unstarted`. By then every follower has been reported, all at once and with the ends
   * of the jobs before it. The same holds after `recover`.
   */
  startSeries?(leader: Launch, followers: readonly Launch[]): void;
  /** Picks up an attempt that an earlier broker recorded at `recordedMs`. It never starts one. */
  recover(launch: Launch, recordedMs: number): void;
  /** Resolves once each recovered attempt is reported or known to go on, or the site has failed to answer. */
  caughtUp(): Promise<void>;
  /** The attempt's end is on the broker's disk. Resolves once the site has dropped all it has of it. */
  forget(tag: string): Promise<void>;
  /** Asks the job to end, and kills it after the grace. */
  stop(tag: string): void;
  /** Stops an attempt that the broker has written off. None of its outputs is brought back. */
  abandon(tag: string): void;
  /** Takes an attempt back if it has not begun, which ends it as `unstarted`. Otherwise it runs on. */
  withdraw?(tag: string): void;
  /** Brings the attempt's log files up to date. Resolves, with no error, also if it could not. */
  fetchLogs?(tag: string): Promise<void>;
  /** What the site would do with a job; nothing, if it does not answer promptly. Never rejects. */
  offer?(request: OfferRequest): Promise<PartnerOffer | undefined>;
  /**
   * Reads the last weeks of a cluster's accounting, beside the polls. Call it after a report. It rejects if the
   * site or its accounting did not answer, and a later try may then succeed.
   */
  readAccounting?(): Promise<Accounting>;
  /** What `doctor` should know of the site's own rules. Call it after a report. */
  review?(): Promise<Review>;
  /** Has a cluster's rules read again soon, since a user takes them to have changed. */
  rereadRules?(): void;
  /** Closes the driver. Its jobs run on. */
  close(): void;
}

export interface SiteListener {
  /** The command has begun. It is called only for a follower, or where a site has its own queue. */
  onBegin(tag: string, startedMs: number): void;
  /** Why the site's own queue is holding the attempt. */
  onPending(tag: string, reason: string): void;
  /** What a batch system calls the attempt, whenever that changes. It comes before `onBegin` and `onEnd`. */
  onBatchJob?(tag: string, batchJob: BatchIdentity): void;
  /** The command has ended and holds no CPUs, but the site has yet to confirm how it ended. */
  onRelease?(tag: string): void;
  /**
   * The command has ended as `report` says, and its outputs or logs cannot be written here for now. The
   * site keeps them and tries again, until `onEnd`. `reason` says where they are, and what is in the way.
   */
  onUndelivered(tag: string, report: EndReport, reason: string): void;
  onEnd(tag: string, report: EndReport): void;
  /** The site's state, once every period, after the calls about attempts from the same poll. */
  onReport(site: string, report: SiteReport): void;
  /** A poll or a transfer failed. `problem` gives the cause and, where it is known, the remedy. */
  onTrouble(site: string, problem: string): void;
}

/** All that a site needs to run one attempt. */
export interface Launch {
  readonly tag: string;
  readonly site: string;
  readonly pool: string;
  readonly name: string;
  /** Shared by the tasks of one array. */
  readonly arrayId?: string;
  readonly command: readonly string[];
  /** Where the job runs, as the site names it; with `files`, the submitter's directory. */
  readonly directory: string;
  /** If set, the job runs in a scratch directory of the site's, and these are copied. */
  readonly files?: StagedFiles;
  /**
   * On this machine, all of the job's environment. Elsewhere it is added to the account's. A
   * follower's is added to that of the job before it.
   */
  readonly environment: Readonly<Record<string, string>>;
  /** The names in `environment` that the user set for this job. A site that might drop one must refuse the job. */
  readonly ownVariables?: readonly string[];
  /** The submitter's umask. Without it, the job has the site's. A follower has its leader's. */
  readonly umask?: number;
  /** Memory is 0 where the job did not ask for any. */
  readonly needs: Resources &
    Pick<JobSpec, 'gpuType' | 'layout'> & {
      readonly nodes: number;
      readonly features: readonly string[];
    };
  /** Set for a batch script. */
  readonly batchScript?: {
    readonly place: SlurmPlace;
    /** Whether the account's login scripts run first, at a site that has no setup. `environment` overrides them. */
    readonly logsIn?: boolean;
    /** For `sbatch`, by long name: its tasks, nodes, memory, GPUs and constraint, and what only Slurm knows. */
    readonly options: Readonly<Record<string, string | true>>;
  };
  /** Which of the pool's GPUs are the job's, counting from 0. */
  readonly gpuSlots: readonly number[];
  /** The time limit, which the site enforces with or without a broker. */
  readonly limitMs: number | undefined;
  /** The limit as the user gave it, before the pool's speed and the budget are applied. */
  readonly askedLimitMs?: number;
  /** A signal for the job, so long before `limitMs`, or as soon as it may if the limit is shorter. */
  readonly warning?: { readonly signal: string; readonly beforeMs: number };
  /** The time from TERM to KILL, if the user has set it. */
  readonly askedGraceMs?: number;
  /** For a partner, which orders its queue by them. */
  readonly priority?: number;
  readonly deadlineMs?: number;
  /** Log files on the broker's machine. They are complete by the time of `onEnd`. */
  readonly stdoutPath: string;
  readonly stderrPath: string;
}

/** An attempt's time between TERM and KILL, which is what the engine reserves for that. */
export function graceOf(launch: Launch, defaultMs: number): number {
  const { askedGraceMs, askedLimitMs: limitMs, deadlineMs } = launch;
  return askedGraceMs ?? allowanceMs(defaultMs, { limitMs, deadlineMs });
}

/** Each path is relative, has no `..`, and names a file or a whole directory. */
export interface StagedFiles {
  readonly inputs: readonly StagedInput[];
  /** Brought back to `Launch.directory` before `onEnd`. */
  readonly outputs: readonly string[];
  /** Those of `outputs` that are patterns. */
  readonly outputPatterns?: readonly Required<DeclaredPath>[];
  readonly streams?: readonly CarriedStream[];
  /** Where to write the names that come back. */
  readonly outputListPath?: string;
}

export interface StagedInput extends DeclaredPath {
  readonly directory: string;
  /** The job runs without it if it is not there. */
  readonly isOptional?: boolean;
  /** For the outputs of earlier attempts: the paths that those left, if that is known. No others are sent. */
  readonly left?: () => Promise<ReadonlySet<string> | undefined>;
  /** Where `left` is not known, files that have not changed since then are left out. */
  readonly changedSinceMs?: number;
}

/** A log that is also written to a file in `Launch.directory`, before `onEnd`. */
export interface CarriedStream {
  readonly stream: 'stdout' | 'stderr';
  readonly name: FileName;
  /** For the gaps in the name. A batch system's own id and node take the place of these. */
  readonly known: Readonly<Record<SiteLetter, string>>;
  readonly append: boolean;
}

/** An attempt as a batch system knows it. */
export interface BatchIdentity {
  /** Until the job begins, it may name a task of an array, as in `123_4`. Then it is the integer that the job sees. */
  readonly id: string;
  /** The first of its nodes, once it has begun. */
  readonly node?: string;
  /** Those that it was given and can use, on all its nodes. */
  readonly cpus?: number;
}

export const ENDINGS = [
  'exited',
  'limit',
  'stopped',
  'unstarted',
  'site-fault',
  'refused',
  'failed',
  'lost',
] as const;

export interface EndReport {
  /**
   * - `exited`: by itself.
   * - `limit`, `stopped`: the site ended it, at its limit or because `stop` was called.
   * - `unstarted`: it never began and now never can, so another attempt is safe.
   * - `site-fault`: as `unstarted`, for a cause that would stop any job there until it is repaired, such
   *   as a `setup` that fails, a full quota or a refused account.
   * - `refused`: as `unstarted`, because this pool can never run this job. Another pool may.
   * - `failed`: for a reason that would recur at any site, such as a missing input or output.
   * - `lost`: it may have run, and its result is unknown.
   */
  readonly how: (typeof ENDINGS)[number];
  readonly exitCode?: number;
  readonly detail?: string;
  /** On the broker's clock. */
  readonly startedMs?: number;
  readonly endedMs?: number;
  /** For how long between those a batch system had the job suspended. */
  readonly suspendedMs?: number;
  readonly usage?: Usage;
  /** The site has outputs that could not be brought back, so `forget` is not called. `detail` says where. */
  readonly keep?: boolean;
}

/** What all the processes of an attempt used. What a site could not measure is left out, and never guessed. */
export interface Usage {
  readonly cpuSeconds?: number;
  readonly peakMemoryBytes?: number;
}

export const UNSTARTED: EndReport = { how: 'unstarted' };

/** Whether the command is certain never to have begun. */
export function neverBegan({ how }: EndReport): boolean {
  return how === 'unstarted' || how === 'site-fault' || how === 'refused';
}

/** The end of a job that reaches its limit during `setup`. Its command never began, so it has not timed out. */
export const SLOW_SETUP: EndReport = {
  how: 'site-fault',
  detail: "the site's setup or login scripts had not finished by the job's limit",
};

export interface SiteReport {
  /** The share of the site's CPUs that is in use, by anyone, from 0 to 1. */
  readonly load: number;
  /** Whether the site sees the broker's probe file, and so shares the file system that holds it. */
  readonly seesProbe: boolean;
  /** The pools that the site has, where it can tell. Nodes that are down still count. */
  readonly pools?: readonly PoolSpec[];
  /** Per CPU-hour, where the site names one. */
  readonly price?: number;
  /** By pool, for a site with a queue of its own. A pool left out takes no jobs at present. */
  readonly queues?: Readonly<Record<string, QueueReport>>;
  readonly cluster?: ClusterFacts;
  readonly rules?: ClusterRules;
  /** Tells the cluster or partner behind the site's name from any other. */
  readonly identity?: string;
  /**
   * By tag, the attempts whose commands this poll found running, and for how long, by the site's
   * clock. Only these can be found to have stalled.
   */
  readonly runTimesMs?: ReadonlyMap<string, number>;
  /** How long the next report may take to come, where that is not `reportEvery`. */
  readonly periodMs?: number;
}

export function hidesOthers(report: SiteReport | undefined): boolean {
  return Object.values(report?.queues ?? {}).some((queue) => queue.hidesOthers);
}

/** Everyone's jobs, or why the cluster does not give them. */
export type Accounting = { readonly jobs: readonly PartitionedJob[] } | { readonly whyNot: string };

export interface Review {
  readonly notes: readonly string[];
  /** What must be corrected. */
  readonly faults: readonly string[];
  /** Why no pool would start a tiny job at present, though nothing is wrong. */
  readonly notNow?: string;
  /** For each pool that takes ordinary jobs, the least that it takes. */
  readonly tinyJobs: ReadonlyMap<string, Launch['needs']>;
}

export interface OfferRequest {
  readonly needs: Launch['needs'];
  readonly limitMs: number | undefined;
  readonly priority: number | undefined;
  readonly deadlineInMs: number | undefined;
}

/** What every site but this machine is given. */
export interface RemoteOptions {
  /** A private directory of the broker's, for sockets and files in transit. */
  readonly stateDirectory: string;
  /** A file of the broker's, named `probe-` and 32 random hex digits. The name identifies the broker. */
  readonly probePath: string;
  /** Between TERM and KILL, at most. */
  readonly graceMs: number;
  readonly reportEveryMs: number;
}

import {
  DEFAULT_PRIORITY,
  type ArrayMembership,
  type DeadlinePromise,
  type JobSpec,
  type Work,
} from '../../model/job.ts';
import type { Resources } from '../../model/resources.ts';
import { MINUTE_MS } from '../../model/units.ts';
import type { NodeRequest } from '../nodes/request.ts';
import type { Job, Reservation, Run, StartOptions } from '../policy.ts';
import type { PoolState } from './pool.ts';
import type { WaitForecast } from '../waits/forecast.ts';

/** The estimated run time of a job with no limit. It doubles each time the job runs past it. */
const FIRST_GUESS_MS = 10 * MINUTE_MS;

const NONE: readonly never[] = [];

/** The engine's record of a job. Fields are copied one by one, so that a log's run time never reaches a policy. */
export class Entry implements Job {
  readonly id: string;
  readonly name: string;
  readonly user: string;
  readonly groups: readonly string[];
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly gpus: number;
  readonly features: readonly string[];
  readonly submitMs: number;
  readonly limitMs: number;
  readonly estimateMs: number;
  readonly priority: number;
  readonly site: string | undefined;
  readonly origin: string | undefined;
  readonly inputBytes: number;
  readonly inputAt: Job['inputAt'];
  readonly barred: NonNullable<JobSpec['barred']>;
  readonly timeLimits: NonNullable<JobSpec['timeLimits']>;
  readonly conditions: NonNullable<JobSpec['conditions']>;
  readonly offers: Job['offers'];
  readonly restartable: boolean;
  after: readonly string[];
  afterKinds: JobSpec['afterKinds'];
  readonly hold: boolean;
  readonly mayContinue: boolean;
  readonly graceMs: number | undefined;
  readonly array: ArrayMembership | undefined;
  readonly work: Work | undefined;
  readonly firm: boolean;

  deadlineMs: number;
  dueMs: number;
  budget: number;
  /** The pools that pass every filter. */
  eligible: readonly PoolState[] = NONE;
  pools: readonly PoolState[] = NONE;
  /** Pools where an attempt failed. */
  avoided: readonly PoolState[] = NONE;
  /** Pools that it was withdrawn from. */
  withdrawnFrom: readonly PoolState[] = NONE;
  phase: Job['phase'] = 'held';
  promise: DeadlinePromise | undefined = undefined;
  chance: number | undefined = undefined;
  reservation: ActiveReservation | undefined = undefined;
  assignment: Assignment | undefined = undefined;
  /** The sort key in a pool's queue. It is kept after the job starts, so that `Queue.next` can continue from it. */
  rank = 0;
  turn = 0;
  run: ActiveRun | undefined = undefined;
  /** In a series, the run whose CPUs this job will take over. */
  leader: ActiveRun | undefined = undefined;

  /** @param sequence the order of arrival, which breaks every tie. */
  constructor(
    spec: JobSpec,
    readonly sequence: number,
    readonly request: NodeRequest | undefined,
  ) {
    this.id = spec.id;
    this.name = spec.name ?? '';
    this.user = spec.user ?? '';
    this.groups = spec.groups ?? NONE;
    this.cpus = spec.cpus;
    this.memoryBytes = spec.memoryBytes ?? 0;
    this.gpus = spec.gpus ?? 0;
    this.features = spec.features ?? NONE;
    this.submitMs = spec.submitMs;
    this.limitMs = spec.limitMs ?? Infinity;
    this.estimateMs = this.limitMs < Infinity ? this.limitMs : FIRST_GUESS_MS;
    this.priority = spec.priority ?? DEFAULT_PRIORITY;
    this.deadlineMs = this.dueMs = spec.deadlineMs ?? Infinity;
    this.budget = spec.budget ?? Infinity;
    this.site = spec.site;
    this.origin = spec.origin;
    this.inputBytes = spec.inputBytes ?? 0;
    this.inputAt = spec.inputAt;
    this.barred = spec.barred ?? NONE;
    this.timeLimits = spec.timeLimits ?? NONE;
    this.conditions = spec.conditions ?? NONE;
    this.offers = spec.offers ?? NONE;
    this.restartable = spec.restartable ?? false;
    this.after = spec.after ?? NONE;
    this.afterKinds = spec.afterKinds;
    this.hold = spec.hold ?? false;
    this.mayContinue = spec.mayContinue ?? false;
    this.graceMs = spec.graceMs;
    this.array = spec.array;
    this.work = spec.work;
    this.firm = spec.firm ?? false;
  }
}

export interface ActiveReservation extends Reservation {
  readonly job: Entry;
  readonly pool: PoolState;
  readonly endMs: number;
  held: Resources;
}

interface Assignment {
  readonly pool: PoolState;
  readonly options: StartOptions | undefined;
}

export interface ActiveRun extends Run {
  readonly job: Entry;
  readonly pool: PoolState;
  held: Resources;
  startMs: number;
  firmEndMs: number;
  expectedEndMs: number;
  pending: boolean;
  /** Its wait in a foreign queue as forecast when it was handed over, and the usual one by that forecast. */
  wait: WaitForecast | undefined;
  expectedWaitMs: number;
  /** The runs that have ended on its CPUs since `startMs`. The runs of a series share this. */
  ended: { runs: number; ranMs: number };
  stopping: boolean;
  /** Its command has ended and its CPUs are free, but the job has yet to end. */
  released: boolean;
}

/** Throws for a job that the engine did not make, since that is a bug in the policy and not a proposal to refuse. */
export function asEntry(job: Job): Entry {
  if (job instanceof Entry) return job;
  throw new TypeError('this job did not come from the engine');
}

export function assignedOptions({ assignment }: Entry, pool: PoolState): StartOptions | undefined {
  return assignment?.pool === pool ? assignment.options : undefined;
}

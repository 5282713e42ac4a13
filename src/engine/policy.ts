/**
 * The contract between the engine and a policy.
 * A policy reads a `View` and proposes through a `Round`. The engine checks each proposal against capacity,
 * access and existing promises, and applies it at once or answers with a `Refusal`. A policy must be
 * deterministic: it has no clock but `nowMs`, and no randomness but its seed.
 */
import type { SiteSpec } from '../model/grid.ts';
import type { ArrayMembership, DeadlinePromise, FinalState, JobSpec, Work } from '../model/job.ts';
import type { Json } from '../model/json.ts';
import type { Resources } from '../model/resources.ts';
import type { Insight } from '../model/results.ts';
import type { Snapshot } from './containers/snapshot.ts';
import type { Claim } from './nodes/first-room.ts';
import type { NodeRequest } from './nodes/request.ts';
import type { Draw } from './state/quotas.ts';
import type { Timeline } from './reservations/timeline.ts';

export interface Policy {
  /** The order of `View.queue`; ties go to the earlier arrival. By default, highest priority first. */
  readonly order?: (a: Job, b: Job) => number;
  /** Whether the policy sends a job with a deadline to the cheapest safe site. Forecasts then do the same. @internal */
  readonly prefersCheaper?: boolean;
  /** Whether identical jobs at the head of the queue may run in a series, with no round between them. @internal */
  readonly allowsSeries?: boolean;
  /**
   * Called after each instant's events, and at any time asked for with `wakeAt`. It is called again at once if
   * the engine has made room by putting the jobs that it started on other nodes.
   */
  decide(round: Round): void;
  /** What the policy would do with these jobs if they arrived now. Must change nothing. */
  quote?(jobs: readonly Job[], view: View): Quote;
  /**
   * The job's predicted run time at speed 1, given that it has already run for `ranMs` at that speed. Without
   * this, forecasts use `Job.estimateMs`.
   */
  predictMs?(job: Job, ranMs?: number): number;
  /** The earlier runs that the prediction rests on, in words. Undefined if there are none. @internal */
  evidenceFor?(job: Job, ranMs?: number): string | undefined;
  /**
   * A new instance that decides for the copied jobs as this one would for the originals. Forecasts run it
   * ahead, so nothing that it does may change this one. `createPolicy` gives a default. @internal
   */
  copyForForecast?: (copied: Copied) => Policy | undefined;
  /** Whether a copy would draw other numbers, so that running it ahead would show nothing. @internal */
  drawsRandomNumbers?: boolean;
  /** Why a job is still waiting. Must change nothing. */
  explain?(job: Job, view: View): Rationale | undefined;
  /** A job has arrived, or come back after a restart. It is not yet in the queue, or in a pool. */
  onArrival?(job: Job, view: View): void;
  /** A run has ended, or a waiting job has left. Only here does a policy learn a job's real run time. */
  onEnd?(ending: Ending, view: View): void;
  onCapacity?(pool: Pool, view: View): void;
  /**
   * Does the slow work that `Round.request` asked for. It may run on another thread, on another instance of
   * the policy, so the result must depend on the input and the policy's settings alone.
   */
  work?(input: Json): Json;
  onAnswer?(requestId: number, result: Json, view: View): void;
  /** The policy's past choices and the progress of its searches, for reports. Must change nothing. @internal */
  insight?(): Insight;
  /** With this, a broker takes back a new likely promise that its forecast contradicts, and says so here. @internal */
  onWithheld?(job: Job): void;
  /** The state to keep across a restart. Leave out jobs, which the engine is given again. */
  save?(): Json;
  restore?(saved: Json): void;
}

/** The jobs and pools of a copy of the engine. @internal */
export interface Copied {
  /** Its queues are still empty. */
  readonly view: View;
  /** Each copy by its original, in order of arrival. A copy of a deep queue has only the front. */
  readonly jobs: ReadonlyMap<Job, Job>;
  poolOf(original: Pool): Pool;
}

/**
 * What a pool may be given at present.
 * - `open`: starts and reservations.
 * - `on-trial`: starts, and no new reservations. It has failed, and may fail again.
 * - `paused`: nothing new. It is expected back soon, so its reservations stand.
 * - `closed`: nothing, and its reservations are lost.
 */
export type Availability = 'open' | 'on-trial' | 'paused' | 'closed';

/** What a job asks of a pool. */
export interface Demand extends Resources {
  /** On a pool of speed 1: the limit, or a guess for a job that has none. */
  readonly estimateMs: number;
  /** The pools that pass every filter, less any that the job avoids. */
  readonly pools: readonly Pool[];
  /** What it asks of nodes. Absent where totals say all, as they do in a grid that states no nodes. @internal */
  readonly request?: NodeRequest | undefined;
}

/** A job as a policy sees it. It has no run time. An unstated bound is `Infinity`. */
export interface Job extends Demand {
  readonly id: string;
  readonly name: string;
  readonly user: string;
  readonly submitMs: number;
  /** The order of arrival. @internal */
  readonly sequence: number;
  readonly limitMs: number;
  readonly priority: number;
  readonly deadlineMs: number;
  /** When the job must finish: its deadline, or earlier if a job that depends on it needs that. */
  readonly dueMs: number;
  /** The part of the budget that is left to spend. */
  readonly budget: number;
  readonly origin: string | undefined;
  readonly inputBytes: number;
  /** @internal */
  readonly inputAt: JobSpec['inputAt'];
  /** @internal */
  readonly offers: NonNullable<JobSpec['offers']>;
  readonly restartable: boolean;
  readonly after: readonly string[];
  readonly array: ArrayMembership | undefined;
  /** @internal */
  readonly work: Work | undefined;
  /** Whether only a firm promise will do. @internal */
  readonly firm: boolean;
  /** Whether it waits until its user releases it. @internal */
  readonly hold: boolean;

  /** `held` jobs wait for their user, for a dependency, or for their turn in an array or a series. */
  readonly phase: 'held' | 'queued' | 'assigned' | 'running' | 'ended';
  readonly promise: DeadlinePromise | undefined;
  /** The odds of meeting the deadline that the policy stated, whether or not it promised. @internal */
  readonly chance: number | undefined;
  readonly reservation: Reservation | undefined;
  readonly run: Run | undefined;
}

export interface Pool {
  readonly name: string;
  /** `site/pool`, for messages. */
  readonly label: string;
  /** The position in the grid, and in `View.pools` unless the policy reorders that. */
  readonly index: number;
  readonly site: SiteSpec;
  readonly speed: number;
  /** The list price of a CPU-hour. */
  readonly price: number;
  /** The pool with all its machines up. */
  readonly size: Resources;
  /** What the pool has at present, which is less than its full size while machines are down. */
  readonly capacity: Resources;
  /** In all. It may lie on several nodes, or be reserved, so only `View.canStart` says whether a job can start. */
  readonly free: Resources;
  /** A pool that is paused or closed has no capacity. @internal */
  readonly availability: Availability;
  /** When it was last paused. @internal */
  readonly pausedMs: number;
  /** The pool's runs, in order of expected end. */
  readonly running: Iterable<Run>;
  /** The jobs assigned to this pool. The engine starts them in order, as room appears. */
  readonly assigned: Queue;
  /** The time it takes the job's input to get here. The job holds its CPUs meanwhile. */
  transferMs(job: Job): number;
  /** From a start here to the job's end: any wait in a foreign queue, the transfer, and the estimate over the speed. */
  expectedMs(job: Job): number;
  /** How long the job is expected to hold its CPUs: `expectedMs` without the wait. It never changes. @internal */
  holdMs(job: Job): number;
  /** The time that is allowed for remote access to the site, for each job. @internal */
  readonly overheadMs: number;
  /** How much longer than their commands runs have lately held their CPUs. @internal */
  readonly usualOverheadMs: number;
  /** How long jobs have lately taken to begin in a foreign queue that had room, or 0 for any other pool. @internal */
  readonly usualLaunchMs: number;
  /**
   * The expected wait in a foreign queue (one that Slurm or a partner manages), or 0 for any other pool.
   * It counts from the handover, which by default is now. @internal
   */
  foreignWaitMs(job: Job, handover?: Handover): number;
  /** Whether the engine would hand the job over though there is no room, since ours that hold it are pending. @internal */
  canBackfill(job: Job, handover: Handover): boolean;
  /** What to add to the wait, for its uncertainty, when pools are compared for a job with a deadline. @internal */
  waitMarginMs(job: Job, handover?: Handover): number;
  /** The chance that the wait is no longer than `slackMs`. @internal */
  chanceWithin(job: Job, slackMs: number, handover?: Handover): number;
  /** When the command of one of this pool's runs began, or should begin. @internal */
  beginMs(run: Run): number;
  /** What a job holds here, at the least: more than it asks for, if it gets whole nodes. @internal */
  heldBy(need: Resources): Resources;
  /** The CPUs that a job pays for here. @internal */
  chargedCpus(job: Job): number;
  /** How many such jobs the nodes can run at once, where that is not plain from the totals. @internal */
  mostAtOnce(job: Job): number;
  /** What the job would take of each quota that it counts against here. @internal */
  drawsOf(job: Job): readonly Draw[];
  /** The rule of the site's that would delay the job most, in words, were it handed over at that time. @internal */
  ruleInTheWay(job: Job, atMs: number): string | undefined;
  /** Whether what is free now would do, node by node. It is a test that `Queue.next` can take. @internal */
  fitsNow(demand: Demand): boolean;
  /** Whether a job that started now could go on beside the one that the room is for. @internal */
  fitsBeside(demand: Demand, room: Room): boolean;
  /** As `expectedTimeline`, with other ends. @internal */
  timelineUntil(endMsOf: (run: Run) => number): Timeline;
  expectedCost(job: Job, price?: number): number;
  /** The longest run here that the job's budget pays for. @internal */
  affordableMs(job: Job): number;
  /** The part of the pool that a job takes up, from 0 to 1: its share of whatever it needs most of. */
  shareOf(job: Job): number;
  /** How long the running and assigned jobs would take if they could fill the pool perfectly. */
  backlogMs(nowMs: number): number;
  /** When the running jobs are expected to leave room for a need, and what else is free by then. */
  firstRoom(need: Resources, nowMs: number): Room | undefined;
  /** Free capacity from now on, by the expected ends of the running jobs. The caller may change it. */
  expectedTimeline(nowMs: number): Timeline;
}

export interface Room {
  readonly atMs: number;
  readonly spare: Resources;
  /** The same node by node, where that matters. @internal */
  readonly claim?: Claim | undefined;
  /** What the waiting job will take of its quotas. @internal */
  readonly draws?: readonly Draw[] | undefined;
}

/** When a job is sent to a foreign queue, and how many CPUs our other jobs leave free there by then. */
export interface Handover {
  readonly atMs: number;
  readonly freeCpus: number;
}

/** Jobs in order. It is safe to start or assign jobs while walking it. */
export interface Queue extends Iterable<Job> {
  readonly size: number;
  /**
   * The first job behind `after` (or from the start) that passes `test`. If a demand passes the test, so must
   * any that asks for less or may use more pools: the queue skips many jobs at once by testing their least
   * demand.
   */
  next(after?: Job, test?: (demand: Demand) => boolean): Job | undefined;
  /** @internal */
  snapshot(): Snapshot<Job>;
}

interface Reservations extends Iterable<Reservation> {
  readonly size: number;
  /** @internal */
  snapshot(): Snapshot<Reservation>;
  /** The first `count` reservations. @internal */
  front(count: number): Reservation[];
}

export interface View {
  readonly nowMs: number;
  /** As `Policy.prefersCheaper`. @internal */
  readonly prefersCheaper: boolean;
  readonly pools: readonly Pool[];
  /** Jobs that are ready to run and assigned to no pool. */
  readonly queue: Queue;
  /** All reservations, in order of start. */
  readonly reservations: Reservations;
  /** Any job that has arrived and not ended. */
  job(id: string): Job | undefined;
  /** The unfinished jobs that an entry of `Job.after` stands for: one job, or the tasks of an array. */
  jobsNamed(id: string): Iterable<Job>;
  canStart(job: Job, pool: Pool): boolean;
  /** Whether the job could be given a reservation in this pool, if there were room and time. */
  canReserve(job: Job, pool: Pool): boolean;
  /** The longest that the job can hold CPUs in this pool, and so the length of a reservation. */
  firmMs(job: Job, pool: Pool): number;
  /** When the reservation of a new firm promise must end. It leaves room for one slow launch. @internal */
  lastFirmEndMs(job: Job): number;
  /** The capacity that is certain to be free, given running jobs' limits and reservations. The caller may change it. */
  firmTimeline(pool: Pool): Timeline;
  /** Of the soonest `mostRead` reservations, those that hold room in the pool at this time. @internal */
  reservedAt(pool: Pool, timeMs: number, mostRead: number): Reservation[];
  /** The jobs with reservations that depend on these, directly or not. It stops once there are more than `most`. @internal */
  reservedDependants(jobs: readonly Job[], most: number): Job[];
  /** The time by which the job or array with this id is certain to have ended. @internal */
  certainEndMs(id: string): number;
}

export interface Round extends View {
  /** Jobs submitted since the last round, held ones included. */
  readonly arrivals: readonly Job[];
  /** Jobs that have stopped being held since the last round. @internal */
  readonly readied: readonly Job[];
  /** Firmly promised jobs whose reservation was lost, or whose pool was paused, since the last round. @internal */
  readonly unbacked: readonly Job[];
  /**
   * Calls `reserveSome` to repair the reservations of firm promises. Until it returns true, in this round or
   * a later one, only jobs with due reservations start, nothing else is reserved, and the engine asks for
   * another round at once. @internal
   */
  putPromisesFirst(reserveSome: () => boolean): void;
  /** A job that starts where it was assigned keeps the options of its assignment, unless given others. */
  start(job: Job, pool: Pool, options?: StartOptions): Refusal | undefined;
  /**
   * @param nodes those that a timeline found for the job, or a waiting job's that it should leave alone. It
   * gets others if it must. @internal
   */
  start(
    job: Job,
    pool: Pool,
    options: StartOptions | undefined,
    nodes: Resources | Claim | undefined,
  ): Refusal | undefined;
  /** Puts a ready job in a pool's queue ahead of its start, or moves it to another pool's. */
  assign(job: Job, pool: Pool, options?: StartOptions): Refusal | undefined;
  /** Takes an assigned job back into the grid's queue. */
  recall(job: Job): Refusal | undefined;
  /** Stops a restartable job. It returns to the queue once its site confirms. */
  stop(job: Job): Refusal | undefined;
  /**
   * Makes or moves reservations, all or none. The reservation of a firm promise must end by its deadline. The
   * engine refuses whatever would delay a reservation, and starts the job itself when the time comes.
   */
  reserve(reservations: readonly Reservation[]): Refusal | undefined;
  /** Promises that the job will meet its deadline. A firm promise needs a reservation first. */
  promise(job: Job, promise: DeadlinePromise): Refusal | undefined;
  /** Records the odds of a deadline that gets no promise. @internal */
  stateChance(job: Job, chance: number): void;
  /** Sorts the queue again. `Policy.order` may change its answers only just before this is called. */
  reorder(): void;
  /** Asks for a round at that time or earlier. The request lasts until the next round. */
  wakeAt(timeMs: number): void;
  /** Asks for slow work. The returned id comes back with the result, in `Policy.onAnswer`. */
  request(input: Json): number;
}

export interface Rationale {
  readonly reason?: string;
  /** The policy's score for each pool that it weighed. The reason says what they measure. */
  readonly scores?: ReadonlyMap<Pool, number>;
}

export interface StartOptions extends Rationale {
  /** An agreed price for a CPU-hour, in place of the list price. */
  readonly price?: number;
  /** The place in a pool's queue, lowest first. Equal ranks keep the order of assignment. */
  readonly rank?: number;
}

export interface Refusal {
  /** The name of the check that refused. */
  readonly by: string;
  readonly reason: string;
  /** Whether waiting could help. */
  readonly temporary: boolean;
}

export interface Reservation {
  readonly job: Job;
  readonly pool: Pool;
  readonly startMs: number;
  /** What the job will hold, with its nodes. A policy may name those that a timeline found. @internal */
  readonly held?: Resources | undefined;
}

/** One attempt at a job. */
export interface Run {
  readonly job: Job;
  readonly pool: Pool;
  /** What it holds, with its nodes. @internal */
  readonly held: Resources;
  /** When the job took its CPUs. Its command begins `transferMs` later. */
  readonly startMs: number;
  readonly transferMs: number;
  /**
   * Whether it still waits in a foreign queue, where it was sent at `startMs`. Its times move when it begins.
   * @internal
   */
  readonly pending: boolean;
  /** The run time at which the command is stopped, for its limit or its budget. */
  readonly allowedMs: number;
  /** By when the CPUs are certain to be free again. */
  readonly firmEndMs: number;
  /** When the run is expected to end. It is moved later whenever the job runs past it. */
  readonly expectedEndMs: number;
  readonly price: number;
  readonly rationale: Rationale | undefined;
}

/** A `requeued` job waits again, to start from its beginning. */
export type Outcome = FinalState | 'requeued';

export interface Ending {
  readonly job: Job;
  readonly outcome: Outcome;
  /** Absent if the job left without running. */
  readonly run: Run | undefined;
  readonly ranMs: number;
  readonly cost: number;
}

/** The answer to "what if I submitted these?". */
export interface Quote {
  readonly promise?: DeadlinePromise;
  /** Why the deadline or the budget cannot be met. */
  readonly refusal?: Refusal;
  /** Why nobody can tell when the job ends, so that its deadline is neither promised nor refused. @internal */
  readonly openEnd?: string;
  /** The odds of meeting the deadline, whether or not they are enough for a promise. @internal */
  readonly chance?: number;
  /** What the run times rest on, such as "your limit". @internal */
  readonly basis?: string;
  readonly forecast?: {
    readonly pool: Pool;
    readonly startMs: number;
    readonly finishMs: number;
    readonly cost: number;
  };
}

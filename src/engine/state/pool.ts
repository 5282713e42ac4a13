import type { Conditions, Quota } from '../../model/conditions.ts';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import type { Overheads } from '../../model/overheads.ts';
import { debit, fitsWithin, tallyOf, type Resources } from '../../model/resources.ts';
import { formatDuration, HOUR_MS, SECOND_MS, wholeMs } from '../../model/units.ts';
import { firstRoomOnNodes } from '../nodes/first-room.ts';
import { PoolNodes, type Fit } from '../nodes/fit.ts';
import { NodeUse } from '../nodes/node-use.ts';
import { PoolTimeline } from '../nodes/pool-timeline.ts';
import { Entry, type ActiveReservation, type ActiveRun } from './entry.ts';
import { canBackfill } from './foreign-backfill.ts';
import { ForeignQueue } from './foreign-queue.ts';
import type { Availability, Demand, Handover, Job, Pool, Room, Run } from '../policy.ts';
import { UsualDelay } from './usual-delay.ts';
import { JobQueue } from './queue.ts';
import { describeQuota, drawOn, USER_CAP, type Draw, type QuotaUse } from './quotas.ts';
import { RunningList } from './running.ts';
import { Timeline } from '../reservations/timeline.ts';

/** Until it has been measured, a run's turnaround is taken to be this share of what is allowed for it. */
const USUAL_SHARE_OF_OVERHEAD = 0.05;

const NONE: readonly never[] = [];

/** What all pools have in common. */
interface Shared {
  readonly nowMs: number;
  readonly overheads: Overheads;
  readonly quotaUse: QuotaUse;
}

type Need = Resources & Pick<Demand, 'request'>;

export function costOf(price: number, cpus: number, ranMs: number): number {
  return price === 0 ? 0 : (price * cpus * ranMs) / HOUR_MS;
}

/** One pool: its capacity, runs and assigned jobs, and what a job would take there in time and money. */
export class PoolState implements Pool {
  readonly name: string;
  readonly label: string;
  readonly speed: number;
  readonly price: number;
  readonly overheadMs: number;
  /** How much longer than its command a run holds its CPUs, not counting any wait in a foreign queue. */
  readonly turnaround: UsualDelay;
  readonly foreign: ForeignQueue | undefined;
  /** The limits that filters read, copied from the specs. Specs vary in shape, which makes reading them slow in V8. */
  readonly rules: Pick<SiteSpec, 'allow'> &
    Pick<PoolSpec, 'maxTimeMs' | 'maxCpusPerUser' | 'totalsOnly'>;

  readonly nodeUse = new NodeUse();
  readonly quotaUse: QuotaUse;

  readonly size: Resources;
  capacity: Resources;
  /** Frozen, like `capacity`, because policies are given these objects and the engine's checks rely on them. */
  free: Resources;
  availability: Availability = 'open';
  pausedMs = -Infinity;
  resumedMs = -Infinity;
  readonly running = new RunningList();
  readonly assigned = new JobQueue((a, b) => a.rank - b.rank || a.turn - b.turn);
  private assignedMs = 0;
  /** No run is expected to end before this. */
  private soonestEndMs = Infinity;

  constructor(
    readonly spec: PoolSpec,
    readonly site: SiteSpec,
    readonly index: number,
    private readonly clock: Shared,
    readonly nodes = new PoolNodes(spec, site),
  ) {
    this.quotaUse = clock.quotaUse;
    this.name = spec.name;
    this.label = `${site.name}/${spec.name}`;
    this.speed = spec.speed ?? 1;
    this.price = spec.price ?? site.price ?? 0;
    this.overheadMs = wholeMs(site.overheadMs ?? 0);
    const mostMs = this.overheadMs + clock.overheads.launchMs;
    this.turnaround = new UsualDelay(USUAL_SHARE_OF_OVERHEAD * this.overheadMs, mostMs);
    this.foreign = site.foreignQueue ? new ForeignQueue(this, clock) : undefined;
    const { maxTimeMs, maxCpusPerUser, totalsOnly } = spec;
    this.rules = { allow: site.allow, maxTimeMs, maxCpusPerUser, totalsOnly };
    const size = {
      cpus: spec.cpus,
      memoryBytes: spec.memoryBytes ?? Infinity,
      gpus: spec.gpus ?? 0,
    };
    this.size = this.capacity = this.free = Object.freeze(size);
  }

  /** The capacity that reservations can count on. A paused pool keeps its full size. */
  get firmCapacity(): Resources {
    return this.availability === 'paused' ? this.size : this.capacity;
  }

  /** Whether the job can be in this pool's queue: the pool is up, or the job's reservation stands here. */
  mayQueue(job: Job): boolean {
    return fitsWithin(job, job.reservation?.pool === this ? this.firmCapacity : this.capacity);
  }

  get usualOverheadMs(): number {
    return Math.round(this.turnaround.ms);
  }

  get usualLaunchMs(): number {
    return Math.round(this.foreign?.launch.ms ?? 0);
  }

  get handoverNow(): Handover {
    return { atMs: this.clock.nowMs, freeCpus: this.free.cpus };
  }

  fitOf({ request }: Need): Fit | undefined {
    return request && this.nodes.fitOf(request);
  }

  heldBy(need: Need): Resources {
    return this.fitOf(need)?.held ?? need;
  }

  chargedCpus(job: Job, givenCpus?: number): number {
    const fit = this.fitOf(job);
    if (givenCpus !== undefined) return fit?.chargedFor(givenCpus) ?? givenCpus;
    return fit?.chargedCpus ?? job.cpus;
  }

  mostAtOnce(job: Job): number {
    return this.fitOf(job)?.mostAtOnce ?? Infinity;
  }

  /** What the job would hold if it started now, if there is room. */
  roomFor(need: Need): Resources | undefined {
    if (!fitsWithin(need, this.free)) return undefined;
    const fit = this.fitOf(need);
    if (!fit) return need;
    const held = fit.needsPlacing ? this.nodeUse.place(fit) : fit.held;
    return held && fit.isPossible && fitsWithin(held, this.free) ? held : undefined;
  }

  /** What a job holds that runs whether or not there is room. If no nodes have any, that is only an amount. */
  forcedRoomFor(job: Job): Resources {
    const fit = this.fitOf(job);
    return (fit?.needsPlacing && this.nodeUse.place(fit)) || this.heldBy(job);
  }

  fitsNow(demand: Demand): boolean {
    return this.roomFor(demand) !== undefined;
  }

  fitsBeside(demand: Demand, { atMs, spare, claim, draws }: Room): boolean {
    const fit = this.fitOf(demand);
    if (!fitsWithin(fit?.held ?? demand, spare)) return false;
    if (draws && demand instanceof Entry && !this.leavesQuotas(demand, draws, atMs)) return false;
    return !claim || !fit?.needsPlacing || claim.allows(fit, this.nodeUse.now);
  }

  transferMs({ origin, inputBytes, inputAt }: Job): number {
    const { name, bytesPerSecond } = this.site;
    if (bytesPerSecond === undefined || origin === name) return 0;
    if (inputAt ? inputAt.includes(name) : origin === undefined) return 0;
    return wholeMs((inputBytes / bytesPerSecond) * SECOND_MS);
  }

  runMs(job: Job): number {
    return wholeMs(job.estimateMs / this.speed);
  }

  holdMs(job: Job): number {
    return this.overheadMs + this.transferMs(job) + this.runMs(job);
  }

  expectedMs(job: Job): number {
    return this.foreignWaitMs(job) + this.holdMs(job);
  }

  foreignWaitMs(job: Job, handover?: Handover): number {
    return this.foreign?.waitMs(job, handover ?? this.handoverNow) ?? 0;
  }

  canBackfill(job: Job, { atMs, freeCpus }: Handover): boolean {
    return atMs <= this.clock.nowMs && canBackfill(job, this, freeCpus);
  }

  waitMarginMs(job: Job, handover?: Handover): number {
    return this.foreign?.marginMs(job, handover ?? this.handoverNow) ?? 0;
  }

  chanceWithin(job: Job, slackMs: number, handover = this.handoverNow): number {
    return this.foreign?.chanceWithin(job, slackMs, handover) ?? Number(slackMs >= 0);
  }

  beginMs(run: Run): number {
    return run.pending && this.foreign
      ? this.foreign.expectedBeginMs(run as ActiveRun)
      : run.startMs + run.transferMs;
  }

  expectedCost(job: Job, price = this.price): number {
    return costOf(price, this.chargedCpus(job), this.runMs(job));
  }

  /** The job's limit in this pool: longer on a slow pool, and never shorter on a fast one. */
  enforcedLimitMs(job: Job): number {
    return wholeMs(job.limitMs / Math.min(1, this.speed));
  }

  /** The longest that the pool lets the job run. */
  maxTimeMs({ timeLimits }: Entry): number {
    const own = timeLimits.find(({ site, pool }) => site === this.site.name && pool === this.name);
    return own?.maxTimeMs ?? this.rules.maxTimeMs ?? Infinity;
  }

  budgetCoversLimit(job: Job, price = this.price): boolean {
    return this.affordableMs(job, price) >= this.enforcedLimitMs(job);
  }

  /** The run time that the job's budget pays for. */
  affordableMs(job: Job, price = this.price): number {
    if (price === 0) return Infinity;
    // The 1e-6 keeps a budget that is exactly enough from being rounded down to too little.
    return Math.floor((job.budget / (price * this.chargedCpus(job))) * HOUR_MS + 1e-6);
  }

  shareOf(job: Job): number {
    const { size } = this;
    const { cpus, memoryBytes, gpus } = this.heldBy(job);
    let least = 1 / this.mostAtOnce(job);
    for (const { quota, amount } of this.siteDrawsOf(job))
      least = Math.max(least, amount / quota.most);
    return Math.min(
      1,
      Math.max(cpus / size.cpus, memoryBytes / size.memoryBytes, gpus && gpus / size.gpus, least),
    );
  }

  backlogMs(nowMs: number): number {
    let backlogMs = this.assignedMs;
    this.running.forEach(
      (run) => (backlogMs += this.shareOf(run.job) * Math.max(0, run.expectedEndMs - nowMs)),
    );
    return backlogMs;
  }

  addAssigned(job: Entry): void {
    this.assigned.add(job);
    this.assignedMs += this.shareOf(job) * this.holdMs(job);
  }

  removeAssigned(job: Entry): void {
    this.assigned.delete(job);
    // An empty queue is reset to 0, so that rounding errors do not build up.
    this.assignedMs =
      this.assigned.size === 0 ? 0 : this.assignedMs - this.shareOf(job) * this.holdMs(job);
  }

  hasRoomFor(job: Job): boolean {
    return this.roomFor(job) !== undefined && this.withinQuotas(job);
  }

  /** Whether the very nodes of a reservation are free. */
  hasRoomForReserved({ job, held }: ActiveReservation): boolean {
    return fitsWithin(held, this.free) && this.nodeUse.isFree(held) && this.withinQuotas(job);
  }

  conditionsOf(job: Job): Conditions | undefined {
    if (!(job instanceof Entry) || job.conditions.length === 0) return undefined;
    return job.conditions.find(
      ({ site, pool, longestMs }) =>
        site === this.site.name && pool === this.name && job.limitMs <= longestMs,
    );
  }

  drawsOf(job: Job): readonly Draw[] {
    const [ofSite, most] = [this.siteDrawsOf(job), this.rules.maxCpusPerUser];
    if (most === undefined) return ofSite;
    const id = `${this.index} ${job.user}`;
    return [...ofSite, drawOn({ id, name: USER_CAP, of: 'cpus', most }, this.heldBy(job))];
  }

  withinQuotas(job: Job): boolean {
    return !this.fullQuota(job);
  }

  /** The first quota that other jobs leave too little of. */
  fullQuota(job: Job): Quota | undefined {
    for (const { quota, amount } of this.drawsOf(job))
      if (amount > this.quotaUse.left(quota)) return quota;
    return undefined;
  }

  /** A quota that the job would pass by itself. It does not hold the job here, so that the site gives its own answer. */
  tooSmallQuota(job: Job): Quota | undefined {
    const isPassed = (quota: Quota) => drawOn(quota, this.heldBy(job)).amount > quota.most;
    return this.conditionsOf(job)?.quotas.find(isPassed);
  }

  ruleInTheWay(job: Job, atMs: number): string | undefined {
    const downtime = this.foreign?.downtimeFor(job, atMs);
    if (downtime)
      return `its limit reaches into the reservation ${downtime.name}, which ends in ${formatDuration(downtime.endMs - this.clock.nowMs)}`;
    const share = atMs > this.clock.nowMs ? this.shareOf(job) : Infinity;
    const tightest = this.siteDrawsOf(job).find(
      ({ quota, amount }) => amount / quota.most >= share,
    );
    const quota = this.tooSmallQuota(job) ?? tightest?.quota;
    return quota && describeQuota(quota);
  }

  firstRoom(need: Resources, nowMs: number): Room | undefined {
    const fit = this.fitOf(need);
    const room = fit?.needsPlacing
      ? firstRoomOnNodes(this, fit, nowMs)
      : this.running.firstRoom(fit?.held ?? need, this.free, nowMs);
    const draws = need instanceof Entry ? this.drawsOf(need) : NONE;
    if (!room || draws.length === 0) return room;
    const atMs = Math.max(...draws.map((draw) => this.quotaUse.firstRoomMs(draw)));
    if (atMs <= room.atMs) return { ...room, draws };
    if (atMs === Infinity) return undefined;
    const spare = this.running.freeBy(atMs, this.free);
    debit(spare, this.heldBy(need));
    return { atMs, spare, draws };
  }

  expectedTimeline(nowMs: number): Timeline {
    return this.timelineUntil((run) => Math.max(nowMs, run.expectedEndMs));
  }

  timelineUntil(endMsOf: (run: Run) => number): Timeline {
    const timeline = new PoolTimeline(this, Timeline.constant(this.free));
    const ends = [...this.running].map((run) => ({ run, atMs: endMsOf(run) }));
    // Sorted, so that each end only appends a step to the timeline.
    for (const { run, atMs } of ends.sort((a, b) => a.atMs - b.atMs)) timeline.endRun(run, atMs);
    return timeline;
  }

  /** Puts a run on other nodes. The ledger is the caller's to keep. */
  move(run: ActiveRun, held: Resources): void {
    this.running.delete(run);
    this.count(run, -1);
    run.held = held;
    this.list(run);
    this.count(run, 1);
  }

  occupy(run: ActiveRun): void {
    this.list(run);
    this.count(run, 1);
    if (run.pending) this.foreign?.addPending(run);
  }

  vacate(run: ActiveRun): void {
    this.running.delete(run);
    this.count(run, -1);
    this.foreign?.removePending(run);
  }

  /** Sets the capacity. Running jobs stay, so `free` can be negative until enough of them end. */
  resize(capacity: Resources): void {
    const free = tallyOf(capacity);
    for (const run of this.running) debit(free, run.held);
    this.capacity = Object.freeze(tallyOf(capacity));
    this.free = Object.freeze(free);
  }

  /** Moves the expected end of each run that has passed it: to its limit, or else to twice its age. */
  extendOutlived(nowMs: number): void {
    if (this.foreign)
      for (const run of this.foreign.pending)
        this.expectEnd(run, this.beginMs(run) + Math.max(1, this.runMs(run.job)));
    if (nowMs < this.soonestEndMs) return;
    const { running } = this;
    for (let run = running.first; run && run.expectedEndMs <= nowMs; run = running.first) {
      const bounded = run.firmEndMs > nowMs && run.job.limitMs < Infinity;
      this.expectEnd(run, bounded ? run.firmEndMs : nowMs + Math.max(1, nowMs - run.startMs));
    }
    this.soonestEndMs = this.running.first?.expectedEndMs ?? Infinity;
  }

  /** Takes over all but the jobs from the same pool of another engine. */
  copyFrom(original: PoolState): void {
    this.availability = original.availability;
    this.pausedMs = original.pausedMs;
    this.resumedMs = original.resumedMs;
    this.turnaround.ms = original.turnaround.ms;
    this.resize(original.capacity);
    if (original.foreign) this.foreign?.copyFrom(original.foreign);
  }

  /** Takes over the sum for the assigned jobs, since a sum made afresh could round differently and break a tie. */
  copyBacklogFrom(original: PoolState): void {
    this.assignedMs = original.assignedMs;
  }

  private siteDrawsOf(job: Job): readonly Draw[] {
    const draws = this.conditionsOf(job)?.quotas.map((quota) => drawOn(quota, this.heldBy(job)));
    return draws?.filter(({ quota, amount }) => amount > 0 && amount <= quota.most) ?? NONE;
  }

  /** Whether a job that still ran at that time would leave enough for those draws. */
  private leavesQuotas(job: Job, draws: readonly Draw[], atMs: number): boolean {
    return this.drawsOf(job).every(({ quota, amount }) => {
      const awaited = draws.find((draw) => draw.quota.id === quota.id);
      return !awaited || amount + awaited.amount <= this.quotaUse.leftBy(quota, atMs);
    });
  }

  private expectEnd(run: ActiveRun, endMs: number): void {
    if (endMs === run.expectedEndMs) return;
    this.running.delete(run);
    this.nodeUse.moveEnd(run, endMs);
    run.expectedEndMs = endMs;
    this.list(run);
  }

  private list(run: ActiveRun): void {
    this.running.add(run);
    this.soonestEndMs = Math.min(this.soonestEndMs, run.expectedEndMs);
  }

  private count(run: ActiveRun, sign: 1 | -1): void {
    const { cpus, memoryBytes, gpus } = run.held;
    if (sign > 0) this.nodeUse.add(run);
    else this.nodeUse.remove(run);
    const { free } = this;
    this.free = Object.freeze({
      cpus: free.cpus - sign * cpus,
      memoryBytes: free.memoryBytes - sign * memoryBytes,
      gpus: free.gpus - sign * gpus,
    });
    for (const draw of this.drawsOf(run.job))
      if (sign > 0) this.quotaUse.add(run, draw);
      else this.quotaUse.remove(run, draw);
  }
}

export function asPoolState(pool: Pool): PoolState {
  if (pool instanceof PoolState) return pool;
  throw new TypeError('this pool did not come from the engine');
}

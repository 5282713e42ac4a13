import type { DeadlinePromise } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import type { Resources } from '../../model/resources.ts';
import { Claim } from '../nodes/first-room.ts';
import { asEntry, assignedOptions, type Entry, type ActiveReservation } from './entry.ts';
import {
  never,
  notYet,
  overBudget,
  whyIneligible,
  whyNoRoom,
  withinBudget,
} from '../refusals/filters.ts';
import type { Job, Pool, Queue, Refusal, Reservation, Round, StartOptions } from '../policy.ts';
import { asPoolState, type PoolState } from './pool.ts';
import { startReserved } from './starts.ts';
import type { State } from './state.ts';
import type { Timeline } from '../reservations/timeline.ts';

const WOULD_BREAK_PROMISE = notYet('promise', 'it would delay a job that holds a reservation');

const PROMISES_FIRST = notYet('promise', 'firm promises are being given new reservations first');

/** The `Round` that policies are given. It checks each proposal before it changes the state. */
export class CheckedRound implements Round {
  readonly pools: readonly Pool[];
  readonly queue: Queue;
  readonly reservations: Round['reservations'];
  arrivals: Entry[] = [];
  wakeMs = Infinity;
  requests = 0;

  constructor(
    private readonly state: State,
    readonly prefersCheaper: boolean,
  ) {
    this.pools = [...state.pools];
    this.queue = state.queue;
    this.reservations = state.ledger.reservations;
  }

  get nowMs(): number {
    return this.state.nowMs;
  }

  get readied(): readonly Job[] {
    return this.state.readied;
  }

  get unbacked(): readonly Job[] {
    return this.state.unbacked;
  }

  job(id: string): Job | undefined {
    return this.state.jobs.get(id);
  }

  jobsNamed(id: string): Iterable<Job> {
    return this.state.dependencies.jobsNamed(id);
  }

  canStart(job: Job, pool: Pool): boolean {
    const place = asPoolState(pool);
    return (
      place.hasRoomFor(job) &&
      isReady(job) &&
      (job.pools.length === this.state.pools.length || job.pools.includes(pool)) &&
      this.keepsReservations(asEntry(job), place, place.price)
    );
  }

  canReserve(job: Job, pool: Pool): boolean {
    return !this.state.promisesFirst && !whyNeverReservable(asEntry(job), asPoolState(pool));
  }

  firmMs(job: Job, pool: Pool): number {
    return this.state.firmMs(asEntry(job), asPoolState(pool));
  }

  lastFirmEndMs(job: Job): number {
    return job.deadlineMs - this.state.overheads.launchMs + this.state.launchMs(job);
  }

  firmTimeline(pool: Pool): Timeline {
    return this.state.ledger.timeline(asPoolState(pool)).copy();
  }

  reservedAt(pool: Pool, timeMs: number, mostRead: number): Reservation[] {
    return this.state.ledger.reservedAt(asPoolState(pool), timeMs, mostRead);
  }

  reservedDependants(jobs: readonly Job[], most: number): Job[] {
    return this.state.ledger.reservedDependants(jobs.map(asEntry), most);
  }

  certainEndMs(id: string): number {
    return this.state.ledger.certainEndMs(id);
  }

  /** Why the job cannot start in this pool now, if it cannot. `start` and `explain` share it. */
  whyNotNow(job: Entry, pool: PoolState, price = pool.price): Refusal | undefined {
    return (
      whyIneligible(job, pool) ??
      whyNoRoom(job, pool) ??
      (this.state.promisesFirst ? PROMISES_FIRST : undefined) ??
      (this.keepsReservations(job, pool, price) ? undefined : WOULD_BREAK_PROMISE)
    );
  }

  start(
    job: Job,
    pool: Pool,
    stated?: StartOptions,
    nodes?: Resources | Claim,
  ): Refusal | undefined {
    const entry = this.entryOf(job);
    const place = asPoolState(pool);
    const options = stated ?? assignedOptions(entry, place);
    const refusal =
      whyNotReady(entry) ??
      whyBadPrice(entry, place, options) ??
      this.whyNotNow(entry, place, options?.price);
    if (refusal) return refusal;
    const held = this.state.roomFor(entry, place, options?.price, nodes)!;
    if (nodes instanceof Claim) nodes.add(held);
    this.state.start(entry, place, options, undefined, held);
    return undefined;
  }

  assign(job: Job, pool: Pool, options?: StartOptions): Refusal | undefined {
    const [entry, place] = [this.entryOf(job), asPoolState(pool)];
    const refusal =
      whyNotReady(entry) ?? whyIneligible(entry, place) ?? whyBadPrice(entry, place, options);
    if (refusal) return refusal;
    if (!Number.isFinite(options?.rank ?? 0))
      return never('terms', 'the rank is not a finite number');
    if (!place.mayQueue(job)) return notYet('room', 'too much of the pool is down');
    this.state.assign(entry, place, options);
    return undefined;
  }

  recall(job: Job): Refusal | undefined {
    if (job.phase !== 'assigned') return never('phase', `the job is ${job.phase}`);
    this.state.enqueue(this.entryOf(job));
    return undefined;
  }

  stop(job: Job): Refusal | undefined {
    const entry = this.entryOf(job);
    const { run } = entry;
    if (!run || run.stopping)
      return never('phase', 'the job is not running, or is already stopping');
    if (!job.restartable) return never('restartable', 'the job is not marked restartable');
    if (
      job.promise?.kind === 'firm' ||
      this.state.dependencies.dependantsOf(entry).some((d) => d.reservation)
    ) {
      return never('promise', 'a firm promise rests on this run');
    }
    run.stopping = true;
    this.state.ledger.onChange(entry);
    this.state.decisions.push({ type: 'stop', run });
    return undefined;
  }

  reserve(proposed: readonly Reservation[]): Refusal | undefined {
    if (this.state.promisesFirst) return PROMISES_FIRST;
    const reservations = proposed.map(({ job, pool, startMs, held }): ActiveReservation => {
      const [entry, place] = [this.entryOf(job), asPoolState(pool)];
      return {
        job: entry,
        pool: place,
        startMs,
        endMs: startMs + this.state.firmMs(entry, place),
        held: held ?? entry,
      };
    });
    for (const reservation of reservations) {
      const refusal = this.whyUnreservable(reservation);
      if (refusal) return refusal;
    }
    const refusal = this.state.ledger.replace(reservations, this.nowMs);
    if (refusal) return refusal;
    const { decisions } = this.state;
    for (const reservation of reservations)
      decisions.push({ type: 'reserve', job: reservation.job, reservation });
    return undefined;
  }

  promise(job: Job, { kind, probability }: DeadlinePromise): Refusal | undefined {
    const entry = this.entryOf(job);
    if (job.deadlineMs === Infinity) return never('promise', 'the job has no deadline');
    if (job.promise) return never('promise', 'the job already has its promise');
    const openEnd = this.state.dependencies.openEnds.why(entry);
    if (openEnd) return notYet('promise', openEnd);
    if (!(probability > 0 && probability <= 1))
      return never('terms', 'a probability is above 0 and at most 1');
    if (kind === 'firm') {
      const { reservation } = entry;
      const refusal = reservation
        ? whyLate(job, reservation.endMs)
        : never('promise', 'a firm promise needs a reservation');
      if (refusal) return refusal;
    }
    entry.promise = { kind, probability };
    entry.chance = probability;
    this.state.decisions.push({ type: 'promise', job, promise: entry.promise });
    return undefined;
  }

  stateChance(job: Job, chance: number): void {
    const entry = this.entryOf(job);
    if (!this.state.dependencies.openEnds.why(entry)) entry.chance = chance;
  }

  putPromisesFirst(reserveSome: () => boolean): void {
    const { state } = this;
    state.repairing = false;
    state.repairing = state.postponing || !reserveSome();
    // Postponed reservations start now, since promises with less slack have had their chance at the room.
    if (state.postponedMs === state.nowMs) startReserved(state);
  }

  reorder(): void {
    this.state.queue.sort();
  }

  wakeAt(timeMs: number): void {
    if (timeMs < this.wakeMs) this.wakeMs = Math.max(Math.ceil(timeMs), this.nowMs + 1);
  }

  request(input: Json): number {
    const requestId = ++this.requests;
    this.state.decisions.push({ type: 'work', requestId, input });
    return requestId;
  }

  private keepsReservations(job: Entry, pool: PoolState, price: number): boolean {
    const { ledger, nowMs, promisesFirst } = this.state;
    if (promisesFirst) return false;
    if (ledger.reservations.size === 0) return true;
    return (
      ledger.allowsStart(job, pool, nowMs, nowMs + this.state.firmMs(job, pool, price)) &&
      this.state.roomFor(job, pool, price) !== undefined
    );
  }

  private whyUnreservable({ job, pool, startMs, endMs }: ActiveReservation): Refusal | undefined {
    if (job.run || job.phase === 'ended') return never('phase', `job ${job.id} is not waiting`);
    if (!Number.isInteger(startMs) || startMs < this.nowMs) {
      return never('terms', 'a reservation starts on a whole millisecond, now or later');
    }
    const refusal = whyNeverReservable(job, pool);
    return refusal ?? (job.promise?.kind === 'firm' ? whyLate(job, endMs) : undefined);
  }

  /** The engine's record of a job. Throws for the jobs of a quote, which have not arrived. */
  private entryOf(job: Job): Entry {
    if (job.phase === 'ended' || this.state.jobs.get(job.id) === job) return asEntry(job);
    throw new TypeError(`job ${job.id} is not in the engine`);
  }
}

function isReady({ phase }: Job): boolean {
  return phase === 'queued' || phase === 'assigned';
}

function whyNotReady(job: Job): Refusal | undefined {
  if (isReady(job)) return undefined;
  return { by: 'phase', reason: `the job is ${job.phase}`, temporary: job.phase === 'held' };
}

function whyBadPrice(
  job: Entry,
  pool: PoolState,
  options: StartOptions | undefined,
): Refusal | undefined {
  const price = options?.price;
  if (price === undefined) return undefined;
  if (!(price >= 0 && price < Infinity))
    return never('terms', 'the price is not a number from 0 up');
  const cost = pool.expectedCost(job, price);
  return price > pool.price && !withinBudget(cost, job.budget)
    ? overBudget(cost, job.budget)
    : undefined;
}

function whyNeverReservable(job: Entry, pool: PoolState): Refusal | undefined {
  if (job.limitMs === Infinity) return never('promise', `job ${job.id} has no limit`);
  if (job.hold || job.mayContinue) return notYet('promise', `the end of job ${job.id} is open`);
  // A follower may still run until its leader's firm end, so its reservation must be in that pool and end no sooner.
  const { leader } = job;
  if (leader && (leader.pool !== pool || job.limitMs < leader.job.limitMs))
    return notYet('promise', `job ${job.id} is about to run in ${leader.pool.label}`);
  if (pool.foreign) return never('promise', `the queue of ${pool.label} is not ours`);
  if (pool.availability !== 'open')
    return notYet('promise', `${pool.label} takes no new reservations for now`);
  if (!pool.budgetCoversLimit(job)) {
    return never('budget', `the budget of job ${job.id} could run out before its limit`);
  }
  // The ledger counts only resources, so it cannot guarantee a start under a cap on running jobs.
  if (job.array?.maxRunning !== undefined || pool.spec.maxCpusPerUser !== undefined) {
    return never('promise', `a cap on running jobs could hold job ${job.id} back`);
  }
  return whyIneligible(job, pool);
}

function whyLate(job: Job, endMs: number): Refusal | undefined {
  return endMs > job.deadlineMs
    ? never('deadline', `job ${job.id} could end after its deadline`)
    : undefined;
}

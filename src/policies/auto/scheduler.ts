import type { Predictor } from '../../engine/forecast/forecast.ts';
import { OrderedSet } from '../../engine/containers/ordered-set.ts';
import type { Job, Pool, Round } from '../../engine/policy.ts';
import { debit, fitsWithin } from '../../model/resources.ts';
import { MOST_HOPEFUL, type Admissions } from '../promising/admissions.ts';
import { soonestReservations, startReservedEarly } from '../promising/early.ts';
import type { Plan } from '../promising/plan.ts';
import { planForOverdue, replan, replanAround } from '../promising/planning.ts';
import { cheapestSafeFirst } from '../promising/thrift.ts';
import { fitsSomewhereNow, shadowOf } from '../shared/backfill.ts';
import { isOutpaced, poolsUp } from '../shared/forecast.ts';
import { isFull, type Shadow } from '../shared/gap.ts';
import { comparePools } from '../shared/placement.ts';
import { FairOrder } from './fair-order.ts';
import type { Temper } from './temper.ts';

/** Moving reservations to let a job start is a replan, so each step of a round tries it only so often. */
const REPLANS = 2;
/** How many jobs that seem to fit may fail to start before a round gives up. It bounds work on a deep queue. */
const MOST_MISSES = 200;

interface Parts {
  readonly fairness: number;
  readonly temper: Temper;
  readonly admissions: Admissions;
  readonly predictMs: Predictor;
  /** Says why a job is started. */
  readonly explain: (why: string) => string;
}

/** Starts jobs under one strategy. The live policy and the learner's replays both run this. */
export class Scheduler {
  readonly order: FairOrder;
  /** Jobs that have not started, oldest first. */
  private readonly waiting = new OrderedSet<Job>();

  private replansLeft = 0;

  constructor(private readonly parts: Parts) {
    this.order = new FairOrder(parts.temper.strategy, parts.fairness, parts.predictMs);
  }

  someoneIsOverdue(): boolean {
    const oldest = this.waiting.first;
    return oldest !== undefined && oldest.submitMs <= this.parts.temper.overdueHorizonMs;
  }

  onArrival(job: Job): void {
    this.order.add(job);
    this.waiting.add(job);
  }

  onEnd(job: Job): void {
    if (job.phase !== 'ended') {
      this.waiting.add(job);
      return;
    }
    this.order.delete(job);
    this.waiting.delete(job);
  }

  /** Call it once the round's arrivals have been admitted. */
  dispatch(round: Round): void {
    if (this.order.adopt(this.parts.temper.strategy)) round.reorder();
    this.startHopeful(round);
    const overdue = this.protectOverdue(round);
    const unreached = this.startInOrder(round, overdue);
    if (isKeptOut(overdue) || isKeptOut(unreached)) startReservedEarly(round);
    this.parts.temper.idle.observe(round);
  }

  /** A job that may yet meet its deadline, and has nothing to guarantee it, goes as soon as it can. */
  private startHopeful(round: Round): void {
    const { admissions } = this.parts;
    const ready: Job[] = [];
    let seen = 0;
    for (const job of isFull(round) ? [] : admissions.hopeful.ready) {
      if (++seen > MOST_HOPEFUL) break;
      // A task that can have no reservation is never tried for one, which is when others give up hope.
      const isCapped = job.array?.maxRunning !== undefined;
      if (isCapped && !job.promise && job.dueMs <= round.nowMs) admissions.hopeful.delete(job);
      else if (job.phase === 'queued' && fitsSomewhereNow(job)) ready.push(job);
    }
    this.replansLeft = REPLANS;
    // Smallest first saves the most deadlines. Without a limit, a job's size is too much of a guess for that.
    const dueMs = (job: Job) => (job.limitMs === Infinity ? job.dueMs : -Infinity);
    for (const job of ready.sort((a, b) => dueMs(a) - dueMs(b) || this.order.compare(a, b))) {
      if (job.promise || !this.isOutranked(job, round))
        this.tryToStart(round, job, 'its deadline has no reservation behind it', true);
    }
  }

  /** Starts or reserves for jobs that have waited too long. Returns one that must be guarded in another way. */
  private protectOverdue(round: Round): Job | undefined {
    const { temper } = this.parts;
    let seen = 0;
    for (const job of this.waiting) {
      if (job.run) this.waiting.delete(job);
      else if (job.submitMs > temper.overdueHorizonMs || ++seen > MOST_MISSES) break;
      if (temper.overdueAtMs(job) > round.nowMs) continue;
      if (job.phase !== 'queued' || this.isOutranked(job, round) || poolsUp(job).length === 0)
        continue;
      if (this.tryToStart(round, job, 'it had waited long enough', false) || job.reservation)
        continue;
      // Promises go ahead of anything that has no reservation, so where there are any, it needs one too.
      const plan = round.reservations.size > 0 ? planForOverdue(job, round, temper) : undefined;
      if (!plan || round.reserve(plan.changes)) return job;
    }
    return undefined;
  }

  /** Returns the job at which it gave up, if it did. */
  private startInOrder(round: Round, overdue: Job | undefined): Job | undefined {
    const { queue, nowMs } = round;
    const { temper, predictMs } = this.parts;
    if (isFull(round) || !queue.next(undefined, fitsSomewhereNow)) return undefined;
    let shadow: Shadow | undefined = overdue && shadowOf(round, overdue);
    let guarding = shadow !== undefined || !temper.strategy.guardHead;
    // A job that is merely next may be passed on a prediction. An overdue one is passed only on a limit.
    const lengthMs = (job: Job, pool: Pool) =>
      overdue
        ? pool.expectedMs(job)
        : pool.foreignWaitMs(job) +
          pool.overheadMs +
          pool.transferMs(job) +
          predictMs(job) / pool.speed;
    const outlasts = (job: Job, pool: Pool) =>
      pool === shadow?.pool && nowMs + lengthMs(job, pool) > shadow.atMs;

    const starts = (job: Job): boolean => {
      const allowed = (pool: Pool) =>
        pool.free.cpus - job.cpus >= temper.headroom(job, pool) &&
        (!outlasts(job, pool) || fitsWithin(job, shadow!.spare));
      const pool = this.tryToStart(
        round,
        job,
        'it was the first in order that fitted',
        true,
        allowed,
      );
      if (pool && outlasts(job, pool)) debit(shadow!.spare, job);
      return pool !== undefined;
    };

    this.replansLeft = REPLANS;
    let misses = 0;
    const next = (after?: Job) => queue.next(after, guarding ? fitsSomewhereNow : undefined);
    for (let job = next(); job; job = next(job)) {
      if (starts(job)) continue;
      if (++misses === MOST_MISSES) {
        // Reservations may be what kept all those out. Unvisited, they would leave the pool idle until due.
        for (const { job: reserved } of soonestReservations(round))
          if (reserved.phase === 'queued' && fitsSomewhereNow(reserved)) starts(reserved);
        return job;
      }
      if (guarding || job.reservation || fitsSomewhereNow(job)) continue;
      shadow = shadowOf(round, job);
      guarding = shadow !== undefined;
    }
    return undefined;
  }

  /** Returns the pool where the job started, if it did. */
  private tryToStart(
    round: Round,
    job: Job,
    why: string,
    mayReplan: boolean,
    allowed?: (pool: Pool) => boolean,
  ): Pool | undefined {
    const open = this.parts.admissions.thrift.poolsFor(job, round);
    const free = open.filter(
      (pool) =>
        fitsWithin(job, pool.free) &&
        (allowed?.(pool) ?? true) &&
        !isOutpaced(job, pool, open, round, round.queue.size - 1),
    );
    if (free.length === 0) return undefined;
    const tightest = this.parts.temper.strategy.placement === 'tightest';
    free.sort(
      (a, b) =>
        (tightest && (a.expectedMs(job) - b.expectedMs(job) || a.free.cpus - b.free.cpus)) ||
        comparePools(job, a, b),
    );
    const pools = cheapestSafeFirst(job, free, round);
    const pool =
      pools.find((candidate) => round.canStart(job, candidate)) ??
      (mayReplan ? pools.find((candidate) => this.clearTheWay(round, job, candidate)) : undefined);
    return pool && !round.start(job, pool, { reason: this.parts.explain(why) }) ? pool : undefined;
  }

  /** Moves reservations, each within its deadline, so that the job can start now. */
  private clearTheWay(round: Round, job: Job, pool: Pool): boolean {
    if (pool.site.foreignQueue || this.replansLeft-- <= 0) return false;
    const fill = (draft: Plan, moved: Job[]) =>
      draft.pin(job, pool, round.nowMs) && draft.placeAll([], moved);
    const isExposed = job.promise?.kind === 'firm' && !job.reservation;
    const plan = isExposed
      ? replanAround(job, round, fill)
      : replan(round, this.parts.temper, [], fill);
    return (
      plan !== undefined &&
      !round.reserve(plan.changes.filter((change) => change.job !== job || job.reservation))
    );
  }

  private isOutranked(job: Job, { queue }: Round): boolean {
    return (queue.next()?.priority ?? 0) > job.priority;
  }
}

/** Whether a job that could not start has room, and is of a kind that may wait for every reservation. */
function isKeptOut(job: Job | undefined): boolean {
  if (!job || job.run) return false;
  return (job.limitMs === Infinity || job.array !== undefined) && fitsSomewhereNow(job);
}

import { holdMs } from '../../engine/forecast/expected-run.ts';
import type { Claim } from '../../engine/nodes/first-room.ts';
import type { Job, Pool, Room, Round } from '../../engine/policy.ts';
import type { Admissions } from '../promising/admissions.ts';
import { isAssured } from '../promising/assured-jobs.ts';
import { proposeDisplacing } from '../promising/displace.ts';
import { cheapestSafeFirst } from '../promising/price-limits.ts';
import type { Proposal } from '../promising/proposal.ts';
import { MOST_MOVED, rearrange, rearrangeAround } from '../promising/propose.ts';
import { comparedMs, comparePools } from '../shared/placement.ts';
import { isSoonerElsewhere } from '../shared/pool-estimates.ts';
import type { WaitLimits } from './wait-limits.ts';

/** In each phase of a round, how often moving a few reservations may fail, and how often all may be placed again. */
const TRIES = { displacing: 10, rearranging: 2 };

export interface StarterParts {
  readonly waitLimits: WaitLimits;
  readonly admissions: Admissions;
  /** Says why a job is started. */
  readonly explain?: (why: string) => string;
}

/** Chooses a pool for a job and starts it there, moving reservations if they are in its way. */
export class Starter {
  private triesLeft = { ...TRIES };

  constructor(private readonly parts: StarterParts) {}

  /** Call it before each phase of a round that may move reservations. */
  beginPhase(): void {
    this.triesLeft = { ...TRIES };
  }

  /** Returns the pool where the job started, if it did. */
  tryToStart(
    round: Round,
    job: Job,
    why: string,
    allowed?: (pool: Pool) => boolean,
    claimIn?: (pool: Pool) => Claim | undefined,
  ): Pool | undefined {
    const open = this.parts.admissions.priceLimits.poolsFor(job, round);
    const free = open.filter(
      (pool) =>
        pool.fitsNow(job) &&
        (allowed?.(pool) ?? true) &&
        this.leavesHeldRoom(round, job, pool) &&
        !isSoonerElsewhere(job, pool, open, round, round.queue.size - 1),
    );
    if (free.length === 0) return undefined;
    const tightest = this.parts.waitLimits.strategy.placement === 'tightest';
    free.sort(
      (a, b) =>
        (tightest && (comparedMs(job, a) - comparedMs(job, b) || a.free.cpus - b.free.cpus)) ||
        comparePools(job, a, b),
    );
    const pools = cheapestSafeFirst(job, free, round);
    const pool =
      pools.find((candidate) => round.canStart(job, candidate)) ??
      pools.find((candidate) => this.moveReservationsFor(round, job, candidate));
    if (!pool) return undefined;
    const claim = claimIn?.(pool) ?? (job.request && this.heldRoom(round, job, pool)?.claim);
    return round.start(job, pool, { reason: this.parts.explain?.(why) }, claim) ? undefined : pool;
  }

  /** Whether the job would be over before the assured jobs need the pool, or would fit beside them. */
  private leavesHeldRoom(round: Round, job: Job, pool: Pool): boolean {
    const room = this.heldRoom(round, job, pool);
    return room === undefined || pool.fitsBeside(job, room);
  }

  /** The room of the assured jobs, if the job could still be running when they need it. */
  private heldRoom(round: Round, job: Job, pool: Pool): Room | undefined {
    const { assured } = this.parts.admissions;
    const hold = isAssured(job) && !job.reservation ? undefined : assured.holdAt(round);
    if (!hold?.pools.includes(pool)) return undefined;
    const lengthMs = job.limitMs < Infinity ? holdMs(job, pool, assured.cautiousMs(job)) : Infinity;
    return round.nowMs + lengthMs <= hold.fromMs
      ? undefined
      : pool.firstRoom(hold.job, round.nowMs);
  }

  /** Moves reservations, each within its deadline, so that the job can start now. */
  private moveReservationsFor(round: Round, job: Job, pool: Pool): boolean {
    if (pool.site.foreignQueue) return false;
    const proposal = this.proposalToStart(round, job, pool);
    return (
      proposal !== undefined &&
      !round.reserve(proposal.changes.filter((change) => change.job !== job || job.reservation))
    );
  }

  private proposalToStart(round: Round, job: Job, pool: Pool): Proposal | undefined {
    const { triesLeft } = this;
    const { waitLimits, admissions } = this.parts;
    const { moves } = admissions;
    const fill = (draft: Proposal, moved: Job[]) =>
      draft.pin(job, pool, round.nowMs) && draft.placeAll([], moved);
    if (job.promise?.kind === 'firm' && !job.reservation)
      return triesLeft.rearranging-- > 0 ? rearrangeAround(job, round, fill) : undefined;

    const isOwed =
      (isAssured(job) && !job.reservation) || waitLimits.overdueAtMs(job) <= round.nowMs;
    const preferences = isOwed
      ? { ...admissions.preferences, ...waitLimits.forOlderThan(job) }
      : admissions.preferences;
    const isUrgent = isOwed || admissions.unreserved.has(job);
    if (triesLeft.displacing > 0 && moves.allowsFew(isUrgent)) {
      const proposal = proposeDisplacing(job, pool, round, { preferences, isUrgent, moves });
      if (proposal) return proposal;
      triesLeft.displacing--;
    }
    // Placing all the reservations again is slow, but can find room where moving a few cannot.
    if (!isOwed || triesLeft.rearranging-- <= 0) return undefined;
    const isAffordable = round.reservations.size <= MOST_MOVED || moves.spendOnAll(round);
    return isAffordable ? rearrange(round, preferences, [], fill) : undefined;
  }
}

export function isOutranked(job: Job, { queue }: Round): boolean {
  return (queue.next()?.priority ?? 0) > job.priority;
}

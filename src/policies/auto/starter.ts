import { holdMs } from '../../engine/forecast/expected-run.ts';
import type { Job, Pool, Round } from '../../engine/policy.ts';
import { fitsWithin } from '../../model/resources.ts';
import type { Admissions } from '../promising/admissions.ts';
import { isAssured } from '../promising/assured-jobs.ts';
import { cheapestSafeFirst } from '../promising/price-limits.ts';
import type { Proposal } from '../promising/proposal.ts';
import { MOST_MOVED, rearrange, rearrangeAround } from '../promising/propose.ts';
import { comparePools } from '../shared/placement.ts';
import { isSoonerElsewhere } from '../shared/pool-estimates.ts';
import type { WaitLimits } from './wait-limits.ts';

/** How often each phase of a round may try moving reservations to let a job start, which is slow. */
const REARRANGEMENTS = 2;

export interface StarterParts {
  readonly waitLimits: WaitLimits;
  readonly admissions: Admissions;
  /** Says why a job is started. */
  readonly explain?: (why: string) => string;
}

/** Chooses a pool for a job and starts it there, moving reservations if they are in its way. */
export class Starter {
  private rearrangementsLeft = 0;

  constructor(private readonly parts: StarterParts) {}

  /** Call it before each phase of a round that may move reservations. */
  beginPhase(): void {
    this.rearrangementsLeft = REARRANGEMENTS;
  }

  /** Returns the pool where the job started, if it did. */
  tryToStart(
    round: Round,
    job: Job,
    why: string,
    allowed?: (pool: Pool) => boolean,
  ): Pool | undefined {
    const open = this.parts.admissions.priceLimits.poolsFor(job, round);
    const free = open.filter(
      (pool) =>
        fitsWithin(job, pool.free) &&
        (allowed?.(pool) ?? true) &&
        this.leavesHeldRoom(round, job, pool) &&
        !isSoonerElsewhere(job, pool, open, round, round.queue.size - 1),
    );
    if (free.length === 0) return undefined;
    const tightest = this.parts.waitLimits.strategy.placement === 'tightest';
    free.sort(
      (a, b) =>
        (tightest && (a.expectedMs(job) - b.expectedMs(job) || a.free.cpus - b.free.cpus)) ||
        comparePools(job, a, b),
    );
    const pools = cheapestSafeFirst(job, free, round);
    const pool =
      pools.find((candidate) => round.canStart(job, candidate)) ??
      pools.find((candidate) => this.moveReservationsFor(round, job, candidate));
    if (!pool) return undefined;
    return round.start(job, pool, { reason: this.parts.explain?.(why) }) ? undefined : pool;
  }

  /** Whether the job would be over before the assured jobs need the pool, or would fit beside them. */
  private leavesHeldRoom(round: Round, job: Job, pool: Pool): boolean {
    const { assured } = this.parts.admissions;
    const hold = isAssured(job) && !job.reservation ? undefined : assured.holdAt(round);
    if (!hold?.pools.includes(pool)) return true;
    const lengthMs = job.limitMs < Infinity ? holdMs(job, pool, assured.cautiousMs(job)) : Infinity;
    if (round.nowMs + lengthMs <= hold.fromMs) return true;
    const spare = pool.firstRoom(hold.job, round.nowMs)?.spare;
    return spare === undefined || fitsWithin(job, spare);
  }

  /** Moves reservations, each within its deadline, so that the job can start now. */
  private moveReservationsFor(round: Round, job: Job, pool: Pool): boolean {
    if (pool.site.foreignQueue || this.rearrangementsLeft-- <= 0) return false;
    const proposal = this.proposalToStart(round, job, pool);
    return (
      proposal !== undefined &&
      !round.reserve(proposal.changes.filter((change) => change.job !== job || job.reservation))
    );
  }

  private proposalToStart(round: Round, job: Job, pool: Pool): Proposal | undefined {
    const { waitLimits, admissions } = this.parts;
    const fill = (draft: Proposal, moved: Job[]) =>
      draft.pin(job, pool, round.nowMs) && draft.placeAll([], moved);
    if (job.promise?.kind === 'firm' && !job.reservation) return rearrangeAround(job, round, fill);
    const isOwed =
      (isAssured(job) && !job.reservation) || waitLimits.overdueAtMs(job) <= round.nowMs;
    const isFree = isOwed && round.reservations.size <= MOST_MOVED;
    if (!isFree && !admissions.moves.spend(round)) return undefined;
    const { preferences } = admissions;
    const limits = isOwed ? { ...preferences, ...waitLimits.forOlderThan(job) } : preferences;
    return rearrange(round, limits, [], fill);
  }
}

export function isOutranked(job: Job, { queue }: Round): boolean {
  return (queue.next()?.priority ?? 0) > job.priority;
}

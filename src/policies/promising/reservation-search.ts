import type { Job, View } from '../../engine/policy.ts';
import { submissionIdOf } from '../../model/array.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { MoveBudget } from './move-budget.ts';
import { Proposal, type Preferences } from './proposal.ts';
import { MOST_MOVED, propose, rearrange } from './propose.ts';

/** The most dependencies that are reserved for one promise. They must all be placed in one round. */
const MOST_AWAITED = 20_000;
/** A failed proposal is remembered if it looked at more dependencies than this. */
const FEW_AWAITED = 100;
/**
 * A failure is forgotten after `endsPerJob` ends for each job in it, or after one end and `ms` for a new
 * submission.
 */
const MEMORY = { endsPerJob: 1 / 16, ms: SECOND_MS };

export type Retry = 'retry-in-gap' | 'retry-by-moving';
type Purpose = 'quote' | 'arrival' | Retry;

/**
 * Finds reservations that meet jobs' deadlines. Its work is bounded, so a batch takes time in proportion to
 * its size.
 */
export class ReservationSearch {
  /** By entry of `Job.after`, its earliest end in a failed proposal. */
  private readonly soonestEnds = new Map<string, number>();
  private memory = { madeMs: -Infinity, jobs: 0, ends: 0 };

  constructor(
    private readonly preferences: Preferences,
    private readonly moves: MoveBudget,
  ) {}

  onEnd(): void {
    if (++this.memory.ends >= this.memory.jobs * MEMORY.endsPerJob) this.forget();
  }

  forget(): void {
    if (this.soonestEnds.size > 0) this.soonestEnds.clear();
  }

  /** Proposes reservations in a gap if there is one, or else by moving others within their deadlines. */
  find(jobs: readonly Job[], view: View, purpose: Purpose): Proposal | undefined {
    const { preferences, memory } = this;
    const drafts = purpose === 'quote' ? jobs : [];
    if (isNew(purpose) && memory.ends > 0 && view.nowMs - memory.madeMs > MEMORY.ms) this.forget();
    if (this.soonestEnds.size > 0 && jobs[0]!.after.some((id) => this.soonestEnds.has(id))) {
      const trial = new Proposal(view, preferences, drafts, false).assume(this.soonestEnds);
      if (!trial.placeAll(jobs)) {
        this.remember(trial, jobs[0]!, view, drafts);
        return undefined;
      }
    }

    let last: Proposal | undefined;
    const inGap = propose(view, preferences, drafts, (draft) => {
      last = draft;
      draft.mostAwaited = MOST_AWAITED;
      return draft.placeAll(jobs);
    });
    const mayMove = () =>
      purpose !== 'retry-in-gap' &&
      !last!.isTooLarge &&
      hasRoomInTime(jobs[0]!, view) &&
      this.affordsMoves(view, purpose);
    const byMoving = () =>
      rearrange(view, preferences, drafts, (draft, moved) => draft.placeAll(jobs, moved));
    const proposal = inGap ?? (mayMove() ? byMoving() : undefined);
    if (proposal || last!.awaited <= FEW_AWAITED) return proposal;
    this.memory = { madeMs: view.nowMs, jobs: last!.awaited, ends: 0 };
    this.remember(last!, jobs[0]!, view, drafts);
    return undefined;
  }

  /** A new job may always move a few reservations. A quote spends nothing, so that the submission gets the same answer. */
  private affordsMoves(view: View, purpose: Purpose): boolean {
    const { moves } = this;
    const isQuote = purpose === 'quote';
    const isFree = isNew(purpose) && view.reservations.size <= MOST_MOVED;
    const isPaid = isFree || (isQuote ? moves.allowsAll(view) : moves.spendOnAll(view));
    return isPaid && moves.spendAtInstant(view, isQuote);
  }

  /**
   * Records the ends in a failed proposal, so that the next job of a long chain fails without placing the
   * whole chain.
   */
  private remember(failed: Proposal, job: Job, view: View, drafts: readonly Job[]): void {
    let readyMs = view.nowMs;
    for (const id of job.after) {
      const endMs = failed.knownEndMs(id);
      if (endMs === undefined) continue;
      this.soonestEnds.set(id, endMs);
      readyMs = Math.max(readyMs, endMs);
    }
    if (drafts.length > 0) return;
    const leastMs = Math.min(...job.pools.map((pool) => view.firmMs(job, pool)));
    this.soonestEnds.set(submissionIdOf(job), readyMs + leastMs);
  }
}

function isNew(purpose: Purpose): boolean {
  return purpose === 'quote' || purpose === 'arrival';
}

/** Whether the running jobs leave the job room in time. If they do not, moving reservations is of no use. */
function hasRoomInTime(job: Job, view: View): boolean {
  return job.pools.some(
    (pool) =>
      view.canReserve(job, pool) &&
      (pool.firstRoom(job, view.nowMs)?.atMs ?? Infinity) + view.firmMs(job, pool) <=
        job.deadlineMs,
  );
}

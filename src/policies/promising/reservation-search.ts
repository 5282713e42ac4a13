import type { Job, View } from '../../engine/policy.ts';
import { SECOND_MS } from '../../model/units.ts';
import { Proposal, type Preferences } from './proposal.ts';
import { propose, rearrange } from './propose.ts';

/** How many reservations may be unbooked for the arrivals of one instant. */
const MOVES = { atFirst: 12_000, perSubmission: 10 };
/** The jobs that a promise waits for are all given reservations in one round, so there is a bound on how many. */
const MOST_AWAITED = 20_000;
/** A proposal that fails is remembered if it looked at more jobs that its own wait for. */
const FEW_AWAITED = 100;
/** It is remembered until this share of as many jobs have ended, or for a new submission this long after any has. */
const MEMORY = { endsPerJob: 1 / 16, ms: SECOND_MS };

/** Finds room for jobs by their deadlines, with bounds that keep the cost of a batch in line with its size. */
export class ReservationSearch {
  private instant = { nowMs: -Infinity, movesLeft: 0 };
  /** By entry of `Job.after`: when it would have ended, in a proposal that failed. */
  private readonly soonestEnds = new Map<string, number>();
  private memory = { madeMs: -Infinity, jobs: 0, ends: 0 };

  constructor(private readonly preferences: Preferences) {}

  onEnd(): void {
    if (++this.memory.ends >= this.memory.jobs * MEMORY.endsPerJob) this.forget();
  }

  forget(): void {
    if (this.soonestEnds.size > 0) this.soonestEnds.clear();
  }

  /**
   * In a gap if there is one, else by moving others within their deadlines.
   * @param purpose a quote's jobs have not arrived.
   */
  find(
    jobs: readonly Job[],
    view: View,
    purpose: 'quote' | 'arrival' | 'retry',
  ): Proposal | undefined {
    const { preferences, memory } = this;
    const drafts = purpose === 'quote' ? jobs : [];
    if (purpose !== 'retry' && memory.ends > 0 && view.nowMs - memory.madeMs > MEMORY.ms)
      this.forget();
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
    const proposal =
      inGap ?? (last!.isTooLarge ? undefined : this.findByMoving(jobs, view, drafts));
    if (proposal || last!.awaited <= FEW_AWAITED) return proposal;
    this.memory = { madeMs: view.nowMs, jobs: last!.awaited, ends: 0 };
    this.remember(last!, jobs[0]!, view, drafts);
    return undefined;
  }

  private findByMoving(
    jobs: readonly Job[],
    view: View,
    drafts: readonly Job[],
  ): Proposal | undefined {
    if (!jobs.every((job) => job.pools.some((pool) => view.canReserve(job, pool))))
      return undefined;
    const { nowMs } = view;
    const instant =
      nowMs === this.instant.nowMs ? this.instant : { nowMs, movesLeft: MOVES.atFirst };
    const allowed = instant.movesLeft > 0;
    // A quote uses up nothing, so that the submission gets the same answer.
    const isReal = drafts.length === 0;
    if (isReal) this.instant = { nowMs, movesLeft: instant.movesLeft + MOVES.perSubmission };
    if (!allowed) return undefined;
    return rearrange(view, this.preferences, drafts, (proposal, moved) => {
      if (isReal) this.instant.movesLeft -= moved.length;
      return proposal.placeAll(jobs, moved);
    });
  }

  /** The next job of a long chain then need not place the whole chain, only to fail again. */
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
    this.soonestEnds.set(job.array?.id ?? job.id, readyMs + leastMs);
  }
}

import { isDeepStrictEqual } from 'node:util';
import type { Pool, Run } from '../../engine/policy.ts';
import { SERIES_MS, tagAt } from '../../sites/series.ts';
import { rejectIfUnfit, type Context } from './review.ts';
import { ownVariables } from './environment.ts';
import type { News } from './inbox.ts';
import { CANCELLED } from './outcome.ts';
import type { Attempted, JobRecord, NewAttempt } from '../store/records.ts';

/** A series is meant to take this long, so that most of them end before their time is up. */
const AIM_MS = SERIES_MS * 0.6;
/** Fewer short jobs in a row are no sign of a flood, and would save little. */
const LEAST_JOBS = 10;
const MOST_JOBS = 200;

/**
 * Where jobs take only milliseconds, a commit between each and the next would take most of the time.
 * So they are recorded and handed over several at once. Every method runs within a step.
 */
export class Series {
  /** The run times of each pool's latest jobs: as many as would fill a series. */
  private readonly recent = new Map<Pool, { times: number[]; totalMs: number }>();

  constructor(private readonly context: Context) {}

  onEnd(pool: Pool, ranMs: number): void {
    const recent = this.recent.get(pool) ?? { times: [], totalMs: 0 };
    this.recent.set(pool, recent);
    recent.times.push(ranMs);
    recent.totalMs += ranMs;
    while (recent.totalMs > AIM_MS || recent.times.length > MOST_JOBS)
      recent.totalMs -= recent.times.shift()!;
  }

  /** Takes the followers of a run that has just been started out of the engine's queue. */
  lineUp(run: Run, { job: first, attempt: leader }: Attempted): Attempted[] {
    const { store, engine, fleet, access } = this.context;
    const fitting = this.recent.get(run.pool)?.times.length ?? 0;
    if (fitting < LEAST_JOBS || !mayRepeat(first) || !fleet.driver(leader)?.startSeries) return [];
    // Half its share of what is left, so that the pool's CPUs run out of work together.
    const length = Math.min(fitting, (engine.size * run.pool.shareOf(run.job)) / 2);
    const followers = [];
    for (let place = 1; place < length; place++) {
      const candidate = engine.followers.candidate(run);
      const job = candidate && store.job(candidate.id);
      if (
        job?.environmentId !== first.environmentId ||
        job.umask !== first.umask ||
        !isDeepStrictEqual(ownVariables(job), ownVariables(first)) ||
        !mayRepeat(job)
      )
        break;
      engine.followers.lineUp(job.id, leader.jobId);
      const attempt = {
        ...leader,
        jobId: job.id,
        number: job.attempt + 1,
        tag: tagAt(leader.tag, place),
        directory: access.directoryAt(run.pool.site, job),
        rationale: { ...leader.rationale, reason: `it followed job ${leader.jobId}, in a series` },
      };
      followers.push({ job, attempt });
    }
    return followers;
  }

  /** The first news of a follower: it has had its turn, or never will. That of other jobs changes nothing. */
  takeNews(attempt: NewAttempt, { end }: News, nowMs: number): 'handed back' | undefined {
    const { store, engine } = this.context;
    const { jobId: id, number } = attempt;
    if (!engine.followers.has(id)) return undefined;
    if (end?.how !== 'unstarted') {
      const reserved = engine.job(id)!.reservation !== undefined;
      engine.followers.onBegin(id);
      if (reserved) store.updateJob(id, { reservation: null });
      // Until it ends its record keeps its leader's start, so that a restart gives it the same firm end.
      if (!end) store.updateJob(id, { phase: 'running', phaseReason: null, nextNeeds: null });
      return undefined;
    }
    const { stopAs } = store.attempts.latest({ id, attempt: number })!;
    // Its user never asked for this attempt, and is not shown it.
    store.attempts.remove(attempt);
    store.updateJob(id, { state: 'queued', attempt: number - 1, phase: null, phaseReason: null });
    engine.followers.onHandBack(id);
    if (stopAs === 'cancelled') {
      engine.onEnd(id, 'cancelled', nowMs);
      store.endQueued(id, 'cancelled', CANCELLED, nowMs);
    } else {
      rejectIfUnfit(id, this.context, nowMs);
    }
    return 'handed back';
  }
}

/**
 * Whether a job may join a series. A fault loses a whole series, so its jobs must be allowed to run again.
 * A batch script chooses its own variables, and a follower has its leader's.
 */
function mayRepeat({ needs }: JobRecord): boolean {
  return needs.requeue !== false && !needs.layout;
}

/** Why a job waits, or ran where it did. */
import type { JobExplanation } from '../../api/schemas.ts';
import { isPool, nameOf } from '../attempts/launch.ts';
import type { BrokerParts } from '../broker.ts';
import { specOf } from '../engine-specs.ts';
import { waitsAtSite, type AttemptRecord, type JobRecord } from '../store/records.ts';
import { jobStatus, presentAttempt, shownReason, shownState } from './job-views.ts';

const STILL_ARRIVING = 'the broker is still working through its request';

/** A policy's account may begin with a plain cause. Its strategy and its scores follow a semicolon. */
const PLAIN_CAUSE = /^(its?|no pool|the site) [^;]*/;

export function jobExplanation(job: JobRecord, parts: BrokerParts): JobExplanation {
  const view = parts.forecasts.now();
  const status = jobStatus(job, parts.store, view);
  const { expectedStartAt, expectedFinishAt, basis, deadline, atRisk, riskReason, lateSeconds } =
    status;
  const pool = status.state === 'queued' ? view.expected(job.id)?.pool : undefined;
  return {
    ...reasonsFor(job, parts),
    expectedStartAt,
    expectedFinishAt,
    expectedSite: pool?.site.name ?? null,
    expectedPool: pool?.name ?? null,
    basis,
    deadline,
    atRisk,
    riskReason,
    lateSeconds,
  };
}

function reasonsFor(
  job: JobRecord,
  { store, scheduler: { engine }, access, clock }: BrokerParts,
): Pick<JobExplanation, 'id' | 'state' | 'summary' | 'reason' | 'pools'> {
  const { id, state } = job;
  if (state === 'queued') {
    if (!engine.job(id))
      return { id, state, summary: STILL_ARRIVING, reason: STILL_ARRIVING, pools: [] };
    const { summary, reason, pools } = engine.explain(id, clock.now());
    return {
      id,
      state,
      summary: job.reason && !job.needs.hold ? job.reason : summary,
      reason: [job.reason, reason].filter(Boolean).join('; '),
      pools: pools.map(({ pool, refusal = null, score = null }) => ({
        ...nameOf(pool),
        chosen: false,
        refusal,
        score,
      })),
    };
  }
  const attempt = presentAttempt(job, store);
  const why = attempt?.rationale.reason;
  const placement =
    attempt &&
    `placed in ${attempt.site}/${attempt.pool} by ${attempt.rationale.policy}${why ? `: ${why}` : ''}`;
  const refusals = engine.filter(specOf({ ...job, cost: 0 }, access.of(job)));
  return {
    id,
    state: shownState(job),
    summary: attempt ? summaryOfAttempt(job, attempt) : (job.reason ?? `it is ${state}`),
    reason: [shownReason(job, attempt), placement].filter(Boolean).join('; '),
    pools: engine.pools.map((pool) => {
      const chosen = attempt !== undefined && isPool(attempt, pool);
      return {
        ...nameOf(pool),
        chosen,
        refusal: (chosen ? null : refusals[pool.index]) ?? null,
        score: attempt?.rationale.scores?.find((scored) => isPool(scored, pool))?.score ?? null,
      };
    }),
  };
}

function summaryOfAttempt(job: JobRecord, attempt: AttemptRecord): string {
  const place = `${attempt.site}/${attempt.pool}`;
  const reason = job.phaseReason ?? job.reason;
  if (waitsAtSite(job))
    return `it is waiting in the queue of ${place}${reason ? `: ${reason}` : ''}`;
  if (reason && job.state === 'running') return `it is held up in ${place}: ${reason}`;
  if (reason) return `it did not complete in ${place}: ${reason}`;
  const cause = PLAIN_CAUSE.exec(attempt.rationale.reason ?? '')?.[0];
  return `it was placed in ${place}${cause ? `: ${cause}` : ''}`;
}

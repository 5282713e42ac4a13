import { OWN_USER, type ListedJob } from '../../model/reports.ts';
import type { EndReport } from '../site.ts';
import type { PartnerAttempt } from './attempt.ts';

/** Our own jobs at a partner, which lists none itself. */
export class Listing {
  private readonly byTag = new Map<string, { pool: string; job: ListedJob }>();

  onNews(attempt: PartnerAttempt, end: EndReport | undefined): void {
    const { launch, startedMs, sinceMs } = attempt;
    const { tag, pool, needs, limitMs } = launch;
    // Once an attempt has begun, the broker's record has that time in place of the handover.
    if (startedMs === undefined) attempt.sentMs ??= sinceMs;
    const submitMs = attempt.sentMs;
    if (submitMs === undefined) return;
    const startMs = startedMs === undefined ? undefined : Math.max(submitMs, startedMs);
    const endMs = end && Math.max(startMs ?? submitMs, end.endedMs ?? Date.now());
    const job = { id: tag, user: OWN_USER, cpus: needs.cpus, limitMs, submitMs, startMs, endMs };
    this.byTag.set(tag, { pool, job });
  }

  /** By pool. A job that has ended is listed this once more. */
  take(): Map<string, ListedJob[]> {
    const byPool = new Map<string, ListedJob[]>();
    for (const [tag, { pool, job }] of this.byTag) {
      if (!byPool.get(pool)?.push(job)) byPool.set(pool, [job]);
      if (job.endMs !== undefined) this.byTag.delete(tag);
    }
    return byPool;
  }
}

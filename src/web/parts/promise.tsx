import type { JobRow } from '../../api/dashboard.ts';
import { lateText, overdueText, promiseText, standingText } from '../../api/job-text.ts';
import { useOverview } from '../link/status.ts';
import { Badge } from './badge.tsx';

export function PromiseCell({ job }: { job: JobRow }) {
  const nowMs = Date.parse(useOverview().at);
  const standing = standingText(job, nowMs);
  if (!standing) return promiseText(job);
  const isLate = lateText(job) ?? overdueText(job, nowMs);
  return <Badge tone={isLate ? 'bad' : 'warn'} glyph="▲" text={standing} />;
}

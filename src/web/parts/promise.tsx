import type { JobRow } from '../../api/dashboard.ts';
import { lateText, promiseText } from '../../api/job-text.ts';
import { Badge } from './badge.tsx';

export function PromiseCell({ job }: { job: JobRow }) {
  const late = lateText(job);
  if (late) return <Badge tone="bad" glyph="▲" text={late} />;
  return job.atRisk ? <Badge tone="warn" glyph="▲" text="at risk" /> : promiseText(job);
}

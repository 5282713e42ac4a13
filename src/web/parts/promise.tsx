import type { JobRow } from '../../api/dashboard.ts';
import { promiseText } from '../../api/job-text.ts';
import { Badge } from './badge.tsx';

export function PromiseCell({ job }: { job: JobRow }) {
  return job.atRisk ? <Badge tone="warn" glyph="▲" text="at risk" /> : promiseText(job);
}

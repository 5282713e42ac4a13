import type { JobSheet } from '../../../api/dashboard.ts';
import { lateText, overdueText } from '../../../api/job-text.ts';
import { plural } from '../../../model/words.ts';
import { shorten } from '../../../report/charts/format.ts';
import { useLive } from '../../hooks/use-live.ts';
import { jobHref } from '../../hooks/use-route.ts';
import { useOverview } from '../../link/status.ts';
import { Badge, StateBadge } from '../../parts/badge.tsx';
import { Page } from '../../parts/page.tsx';
import { Problem } from '../../parts/problem.tsx';
import { sentence, total } from '../../words.ts';
import { JobList } from '../jobs/job-list.tsx';
import { Actions } from './actions.tsx';
import { Attempts } from './attempts.tsx';
import { Details } from './details.tsx';
import { Explanation } from './explanation.tsx';
import { Logs } from './logs.tsx';

export function JobView({ id }: { id: string }) {
  const { data: job, error } = useLive<JobSheet>(`dashboard/jobs/${id}`);
  const overdue = useOverdue(job);
  return (
    <Page
      title={job ? `Job ${job.id}: ${shorten(job.name, 80)}` : `Job ${id}`}
      lead={job && <StateLine job={job} />}
      actions={job && <Actions job={job} />}
    >
      <Problem text={error} />
      {job?.riskReason && (
        <p className="notice warn">
          <b>The promise is {overdue ? 'broken' : 'at risk'}.</b> {sentence(job.riskReason)}
        </p>
      )}
      {job?.tasks && <JobList array={job.id} />}
      {job && (
        <div className="columns">
          <div className="stack">
            {!job.tasks && job.attempt > 0 && <Logs key={job.attempt} job={job} />}
            <Explanation job={job} />
            {job.attempts.length > 0 && <Attempts attempts={job.attempts} />}
          </div>
          <Details job={job} />
        </div>
      )}
    </Page>
  );
}

function useOverdue(job: JobSheet | undefined) {
  const nowMs = Date.parse(useOverview().at);
  return job && overdueText(job, nowMs);
}

function StateLine({ job }: { job: JobSheet }) {
  const [array = '', task] = job.id.split('.');
  const late = useOverdue(job) ?? lateText(job);
  return (
    <span className="standing">
      <span role="status">
        <StateBadge {...job} />
      </span>
      {late && <Badge tone="bad" glyph="▲" text={late} />}
      {job.tasks && <span>An array of {plural(total(job.tasks), 'task')}.</span>}
      {task && (
        <span>
          A task of <a href={jobHref(array)}>array {array}</a>.
        </span>
      )}
      {job.reason && <span>{sentence(job.reason)}</span>}
    </span>
  );
}

import type { JobRow } from '../../../api/dashboard.ts';
import { formatNumber } from '../../../report/charts/format.ts';
import { StateBadge } from '../../parts/badge.tsx';
import { JobLink } from '../../parts/job-link.tsx';
import { PromiseCell } from '../../parts/promise.tsx';
import { Table } from '../../parts/table.tsx';
import { When } from '../../parts/when.tsx';
import { placeOf } from '../../words.ts';

interface Props {
  readonly jobs: readonly JobRow[];
  /** How many there are in all. */
  readonly of: number;
  readonly brief?: boolean;
}

export function PlanTable({ jobs, of, brief }: Props) {
  return (
    <>
      <Table
        rows={jobs}
        keyOf={({ id }) => id}
        columns={[
          { name: 'Job', kind: 'fill', cell: (job) => <JobLink job={job} /> },
          { name: 'State', cell: ({ state }) => <StateBadge state={state} /> },
          !brief && { name: 'Pool', kind: 'extra', cell: placeOf },
          !brief && { name: 'CPUs', kind: 'number extra', cell: ({ cpus }) => cpus },
          {
            name: 'Start',
            kind: 'extra',
            cell: (job) => <When at={job.startedAt ?? job.expectedStartAt} />,
          },
          { name: 'Finish', cell: (job) => <When at={job.expectedFinishAt} /> },
          { name: 'Deadline', kind: 'extra', cell: (job) => <When at={job.deadline} /> },
          { name: 'Promise', kind: 'extra', cell: (job) => <PromiseCell job={job} /> },
        ]}
      />
      {of > jobs.length && (
        <p className="muted small">
          And {formatNumber(of - jobs.length)} more, under <a href="#/jobs">Jobs</a>.
        </p>
      )}
    </>
  );
}

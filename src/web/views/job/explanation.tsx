import type { JobSheet } from '../../../api/dashboard.ts';
import { fitText } from '../../../api/job-text.ts';
import type { JobExplanation } from '../../../api/schemas.ts';
import { formatNumber } from '../../../report/charts/format.ts';
import { EVERY_EVENT, useLive, WHEN_JOBS_CHANGE } from '../../hooks/use-live.ts';
import { Badge } from '../../parts/badge.tsx';
import { Card } from '../../parts/card.tsx';
import { Problem } from '../../parts/problem.tsx';
import { Table } from '../../parts/table.tsx';
import { placeOf, sentence } from '../../words.ts';

export function Explanation({ job }: { job: JobSheet }) {
  const waiting = job.state === 'queued';
  const { data, error } = useLive<JobExplanation>(
    `api/v1/jobs/${job.sample ?? job.id}/explanation`,
    waiting && !job.tasks ? EVERY_EVENT : WHEN_JOBS_CHANGE,
  );
  const title = waiting ? 'Why it is waiting' : job.site ? 'Why this pool' : 'Why it did not run';
  return (
    <Card title={title} aside={data && data.id !== job.id && `Task ${data.id}`}>
      <Problem text={error} />
      {data && (
        <>
          <p>{sentence(data.reason)}</p>
          {data.expectedSite !== null && (
            <p>It should run in {placeOf({ site: data.expectedSite, pool: data.expectedPool })}.</p>
          )}
          <Table
            rows={data.pools}
            keyOf={(_, index) => index}
            columns={[
              { name: 'Pool', cell: placeOf },
              data.pools.some(({ score }) => score !== null) && {
                name: 'Score',
                kind: 'number',
                cell: ({ score }) => score !== null && formatNumber(score),
              },
              { name: 'Verdict', kind: 'prose', cell: (pool) => verdict(pool, data) },
            ]}
          />
        </>
      )}
    </Card>
  );
}

function verdict(
  { chosen, refusal }: JobExplanation['pools'][number],
  explanation: JobExplanation,
) {
  if (refusal) return `${refusal.temporary ? 'Not yet' : 'Never'}: ${refusal.reason}`;
  return chosen ? <Badge tone="good" glyph="✓" text="chosen" /> : sentence(fitText(explanation));
}

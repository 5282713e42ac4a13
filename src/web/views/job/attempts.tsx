import { batchJobText } from '../../../api/job-text.ts';
import type { JobDetail } from '../../../api/schemas.ts';
import { Card } from '../../parts/card.tsx';
import { Table } from '../../parts/table.tsx';
import { RunTime, When } from '../../parts/when.tsx';
import { placeOf } from '../../words.ts';

export function Attempts({ attempts }: Pick<JobDetail, 'attempts'>) {
  return (
    <Card title="Attempts">
      <Table
        rows={attempts}
        keyOf={({ number }) => number}
        columns={[
          { name: 'No.', cell: ({ number }) => number },
          {
            name: 'Pool',
            cell: (attempt) => [placeOf(attempt), batchJobText(attempt)].filter(Boolean).join(', '),
          },
          { name: 'Started', kind: 'extra', cell: ({ startedAt }) => <When at={startedAt} /> },
          { name: 'Ran for', cell: (attempt) => <RunTime {...attempt} /> },
          {
            name: 'Outcome',
            kind: 'prose',
            cell: ({ outcome, reason }) =>
              [outcome ?? 'under way', reason].filter(Boolean).join(': '),
          },
        ]}
      />
    </Card>
  );
}

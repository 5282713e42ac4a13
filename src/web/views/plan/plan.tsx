import { useState } from 'react';
import type { Plan } from '../../../api/dashboard.ts';
import { DAY_MS, formatDuration, HOUR_MS, MINUTE_MS } from '../../../model/units.ts';
import { ganttChart } from '../../../report/charts/gantt.ts';
import { useLive } from '../../hooks/use-live.ts';
import { useOverview } from '../../link/status.ts';
import { Card } from '../../parts/card.tsx';
import { Choice } from '../../parts/choice.tsx';
import { Empty } from '../../parts/empty.tsx';
import { Figure } from '../../parts/figure.tsx';
import { Page } from '../../parts/page.tsx';
import { Problem } from '../../parts/problem.tsx';
import { PlanTable } from './plan-table.tsx';
import { timelineOf } from './timeline.ts';

const HORIZONS = [
  { value: undefined, text: 'Fit' },
  ...[10 * MINUTE_MS, HOUR_MS, 6 * HOUR_MS, DAY_MS, 7 * DAY_MS].map((ms) => ({
    value: ms,
    text: formatDuration(ms),
  })),
];

export function PlanView() {
  const { at, counts } = useOverview();
  const [aheadMs, setAheadMs] = useState<number>();
  const { data, error } = useLive<Plan>('dashboard/plan');
  const timeline = data && timelineOf(data, Date.parse(at), aheadMs);
  const jobs = data ? [...data.running, ...data.waiting] : [];
  const unfinished = counts.running + counts.queued;
  return (
    <Page
      title="Plan"
      lead="Where and when each job should run, going by predicted run times."
      actions={
        <Choice label="Look ahead" options={HORIZONS} value={aheadMs} onChange={setAheadMs} />
      }
    >
      <Problem text={error} />
      {timeline && (
        <Card title="Timeline" aside={unfinished > jobs.length && 'The first jobs to start'}>
          {timeline.bars.length > 0 ? (
            <Figure
              label="Jobs over time in each pool, with their deadlines. The table below has the same plan."
              draw={(size) => ganttChart(timeline, size)}
            />
          ) : (
            <Empty>
              Nothing is planned. <a href="#/submit">Submit a job</a>
            </Empty>
          )}
        </Card>
      )}
      {jobs.length > 0 && (
        <Card title="Running, and next to start">
          <PlanTable jobs={jobs} of={unfinished} />
        </Card>
      )}
    </Page>
  );
}

import type { Plan } from '../../../api/dashboard.ts';
import { plural } from '../../../model/words.ts';
import { useLive } from '../../hooks/use-live.ts';
import { useOverview } from '../../link/status.ts';
import { Card } from '../../parts/card.tsx';
import { Empty } from '../../parts/empty.tsx';
import { Page } from '../../parts/page.tsx';
import { Problem } from '../../parts/problem.tsx';
import { PlanTable } from '../plan/plan-table.tsx';
import { Risks } from './risks.tsx';
import { Sites } from './sites.tsx';
import { Tiles } from './tiles.tsx';

export function OverviewView() {
  const { sites, policy, isOwner } = useOverview();
  const whose = isOwner ? '' : ' The jobs here are your own, and the load is everyone’s.';
  return (
    <Page
      title="Overview"
      lead={`${plural(sites.length, 'site')}, under the policy ${policy}.${whose}`}
    >
      <Tiles />
      <div className="columns">
        <Queue />
        <div className="stack">
          <Risks />
          <Sites />
        </div>
      </div>
    </Page>
  );
}

function Queue() {
  const { counts } = useOverview();
  const { data, error } = useLive<Plan>('dashboard/plan?most=6');
  const jobs = data && [...data.running, ...data.waiting];
  return (
    <Card title="Queue" aside={<a href="#/plan">See the plan</a>}>
      <Problem text={error} />
      {jobs?.length === 0 && (
        <Empty>
          Nothing is running or waiting. <a href="#/submit">Submit a job</a>
        </Empty>
      )}
      {jobs?.[0] && <PlanTable jobs={jobs} of={counts.running + counts.queued} brief />}
    </Card>
  );
}

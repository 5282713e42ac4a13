import type { Learning } from '../../api/dashboard.ts';
import { SECOND_MS } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { choicesChart } from '../../report/charts/choices.ts';
import { convergenceChart } from '../../report/charts/curves.ts';
import { every, useLive } from '../hooks/use-live.ts';
import { useOverview } from '../link/status.ts';
import { Card } from '../parts/card.tsx';
import { Empty } from '../parts/empty.tsx';
import { Figure } from '../parts/figure.tsx';
import { Page } from '../parts/page.tsx';
import { Problem } from '../parts/problem.tsx';
import { Table } from '../parts/table.tsx';
import { sentence } from '../words.ts';

const REFRESH = every(5 * SECOND_MS);

export function LearnerView() {
  const { policy, isOwner } = useOverview();
  const { data, error } = useLive<Learning>(isOwner ? 'dashboard/learning' : undefined, REFRESH);
  const { choices, search } = data?.insight ?? {};
  return (
    <Page title="Learner" lead={`What the policy ${policy} has learnt from this grid’s own jobs.`}>
      <Problem text={error} />
      {!isOwner && (
        <Card title="For the owner">
          <Empty>
            The policy learns from everyone’s jobs, so only the broker’s owner sees this. The page
            of each of your <a href="#/jobs">jobs</a> says what was chosen for it, and why.
          </Empty>
        </Card>
      )}
      {data && <Lessons lessons={data.lessons} policy={policy} />}
      {choices && (
        <Card title="Choices over time" aside="Since the broker started">
          <Figure
            label="The share of arriving jobs that met each choice, over time."
            draw={(size) => choicesChart(choices, 'calendar', size)}
          />
        </Card>
      )}
      {search && (
        <Card title="Its largest search" aside={`A batch of ${plural(search.jobs, 'job')}`}>
          <Figure
            label="The best cost found by each round, as a share of the first."
            draw={(size) => convergenceChart(search, size)}
          />
        </Card>
      )}
    </Page>
  );
}

function Lessons({ lessons, policy }: Pick<Learning, 'lessons'> & { policy: string }) {
  return (
    <Card title="What it would choose now">
      {!lessons && (
        <Empty>
          The policy <b>{policy}</b> has no learner that chooses between strategies; <b>auto</b> and{' '}
          <b>sla-learn</b> do. See how they would have done here under{' '}
          <a href="#/what-if">What if</a>, and start one with{' '}
          <code>gridlark serve --policy auto</code>.
        </Empty>
      )}
      {lessons?.length === 0 && <Empty>It has met no situation yet. It learns as jobs end.</Empty>}
      {lessons?.[0] && (
        <Table
          rows={lessons}
          keyOf={(_, index) => index}
          columns={[
            { name: 'Situation', kind: 'prose', cell: ({ situation }) => sentence(situation) },
            { name: 'Choice', kind: 'prose', cell: ({ choice }) => sentence(choice) },
            { name: 'Why', kind: 'prose', cell: ({ evidence }) => sentence(evidence) },
          ]}
        />
      )}
    </Card>
  );
}

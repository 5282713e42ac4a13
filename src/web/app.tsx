import { useRoute } from './hooks/use-route.ts';
import { useStatus } from './link/status.ts';
import { Empty } from './parts/empty.tsx';
import { focusHeading, Page } from './parts/page.tsx';
import { TopBar } from './top-bar.tsx';
import { JobView } from './views/job/job.tsx';
import { JobsView } from './views/jobs/jobs.tsx';
import { LearnerView } from './views/learner.tsx';
import { OverviewView } from './views/overview/overview.tsx';
import { PlanView } from './views/plan/plan.tsx';
import { SignedOut } from './views/signed-out.tsx';
import { SubmitView } from './views/submit/submit.tsx';
import { WhatIfView } from './views/what-if/what-if.tsx';

const SECTIONS = [
  { path: '', name: 'Overview', View: OverviewView },
  { path: 'plan', name: 'Plan', View: PlanView },
  { path: 'jobs', name: 'Jobs', View: JobsView },
  { path: 'submit', name: 'Submit', View: SubmitView },
  { path: 'learner', name: 'Learner', View: LearnerView },
  { path: 'what-if', name: 'What if', View: WhatIfView },
];

export function App() {
  const { phase, overview, why } = useStatus();
  const { path } = useRoute();
  return (
    <>
      <button className="skip" onClick={focusHeading}>
        Skip to content
      </button>
      <TopBar sections={overview ? SECTIONS : []} current={path.split('/')[0]} />
      <div role="alert" className="away">
        {phase === 'away' && (
          <p>
            <b>The broker is not answering.</b> Running jobs carry on. This page will catch up by
            itself, so there is no need to reload it. If the broker comes back on another port, run{' '}
            <code>gridlark open</code>.
          </p>
        )}
      </div>
      <main className={phase === 'away' ? 'stale' : undefined}>
        {phase === 'signed-out' && <SignedOut why={why} />}
        {overview && <Routed path={path} />}
      </main>
    </>
  );
}

function Routed({ path }: { path: string }) {
  const id = /^jobs\/(\d+(?:\.\d+)?)$/.exec(path)?.[1];
  if (id) return <JobView key={id} id={id} />;
  const { View = NotFound } = SECTIONS.find((section) => section.path === path) ?? {};
  return <View />;
}

function NotFound() {
  return (
    <Page title="No such page">
      <Empty>
        Go to the <a href="#/">overview</a>.
      </Empty>
    </Page>
  );
}

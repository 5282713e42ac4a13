import { Page } from '../../parts/page.tsx';
import { JobList } from './job-list.tsx';

export function JobsView() {
  return (
    <Page
      title="Jobs"
      actions={
        <a className="button primary" href="#/submit">
          Submit a job
        </a>
      }
    >
      <JobList />
    </Page>
  );
}

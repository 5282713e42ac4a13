import { useState } from 'react';
import type { JobDetail } from '../../../api/schemas.ts';
import { isFinal, JOB_STATES } from '../../../model/job.ts';
import { request } from '../../link/link.ts';
import { CancelDialog } from '../../parts/cancel-dialog.tsx';
import { Confirm, type Closing } from '../../parts/confirm.tsx';
import { focusHeading } from '../../parts/page.tsx';
import { NeedFields } from '../submit/need-fields.tsx';
import { requireNeeds, type Typed } from '../submit/needs.ts';

export function Actions({ job }: { job: JobDetail }) {
  const [asking, setAsking] = useState<'cancel' | 'retry'>();
  const states = JOB_STATES.filter((state) => (job.tasks ? job.tasks[state] : state === job.state));
  function onClose(done: boolean) {
    setAsking(undefined);
    // The button that had the focus is about to go.
    if (done) focusHeading();
  }
  return (
    <>
      {states.some((state) => isFinal(state) && state !== 'completed') && (
        <button onClick={() => setAsking('retry')}>Retry</button>
      )}
      {!states.every(isFinal) && <button onClick={() => setAsking('cancel')}>Cancel</button>}
      {asking === 'cancel' && (
        <CancelDialog job={job} wholeArray={job.tasks !== null} onClose={onClose} />
      )}
      {asking === 'retry' && <RetryDialog job={job} onClose={onClose} />}
    </>
  );
}

function RetryDialog({ job, onClose }: Closing & { job: JobDetail }) {
  const [typed, setTyped] = useState<Typed>({});
  return (
    <Confirm
      question={`Retry job ${job.id}?`}
      yes="Queue it again"
      no="Not now"
      action={() =>
        request('api/v1/jobs/retry', { body: { ids: [job.id], changes: requireNeeds(typed) } })
      }
      onClose={onClose}
    >
      <p>
        {job.tasks ? 'The tasks that did not complete run' : 'It runs'} again from the beginning. A
        field that is left empty stays as it was.
      </p>
      <NeedFields names={['time', 'deadline']} typed={typed} onChange={setTyped} />
    </Confirm>
  );
}

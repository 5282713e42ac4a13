import type { JobRow } from '../../api/dashboard.ts';
import { shorten } from '../../report/charts/format.ts';
import { request } from '../link/link.ts';
import { Confirm, type Closing } from './confirm.tsx';

interface Props extends Closing {
  readonly job: JobRow;
  readonly wholeArray?: boolean;
}

export function CancelDialog({ job, wholeArray, onClose }: Props) {
  return (
    <Confirm
      question={`Cancel job ${job.id}?`}
      yes="Cancel the job"
      no="Keep it"
      harmful
      action={() => request('api/v1/jobs/cancel', { body: { ids: [job.id] } })}
      onClose={onClose}
    >
      <p>
        {wholeArray && 'Every unfinished task of '}
        <b>
          <bdi>{shorten(job.name, 80)}</bdi>
        </b>{' '}
        will be stopped, and any job that waits for it will be cancelled too.
      </p>
    </Confirm>
  );
}

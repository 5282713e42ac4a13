import type { DeadlinePromise } from '../model/job.ts';
import type { Json } from '../model/json.ts';
import type { Job, Reservation, Run } from './policy.ts';

/** What the engine's caller must do, or record. The engine's own state already reflects it. */
export type Decision =
  | { readonly type: 'start'; readonly run: Run }
  /** Stop the run, then report its end as `requeued`. */
  | { readonly type: 'stop'; readonly run: Run }
  /** Cancel a run that waits in a foreign queue. Report its end as `requeued`, or its beginning if that came first. */
  | { readonly type: 'withdraw'; readonly run: Run }
  /** The job will never run, because the job `dependency` ended without completing. */
  | {
      readonly type: 'drop';
      readonly job: Job;
      readonly dependency: string;
      /** The cause is instead that a failure which it waited for, directly or through others, did not happen. @internal */
      readonly skipped?: true;
    }
  | { readonly type: 'promise'; readonly job: Job; readonly promise: DeadlinePromise }
  /** A reservation was made or moved. If `reservation` is undefined, the job lost its reservation to a fault. */
  | { readonly type: 'reserve'; readonly job: Job; readonly reservation: Reservation | undefined }
  /** Pass the input to `Policy.work`, and its result to `Engine.onAnswer`. */
  | { readonly type: 'work'; readonly requestId: number; readonly input: Json };

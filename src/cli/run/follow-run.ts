import type { JobStatus } from '../../api/schemas.ts';
import { complain } from '../output/print.ts';
import { followToEnd } from '../wait/follow.ts';
import { warningOfMisses, type Watch } from '../wait/miss-warnings.ts';
import { Progress } from './progress.ts';
import type { StartedRun } from './start.ts';
import { FailedStarts, stopJobs } from './stop.ts';
import { label } from './summary.ts';

/** What a shell reports for a command that Ctrl-C ended. */
const INTERRUPTED = 130;

export interface Following extends Watch {
  readonly interrupted: Promise<void>;
  /** Whether an interruption cancels the jobs, or only ends this command. */
  readonly onInterruption: 'cancel' | 'leave';
}

/** Shows the run's progress, and returns its jobs once all have ended. */
export async function followRun(
  started: StartedRun,
  { interrupted, onInterruption, ...watch }: Following,
): Promise<JobStatus[]> {
  const { service, batchId, ids, broker } = started;
  // A resumed batch also holds jobs that have since left the file.
  const wanted = new Set(ids);
  const inFile = (job: JobStatus) => wanted.has(job.id.split('.')[0]!);
  const progress = new Progress();
  const failedStarts = new FailedStarts();
  try {
    const warn = (message: string) => progress.warn(message);
    const ended = warningOfMisses(service, { ...watch, label, warn }, () =>
      followToEnd(service, { batch: batchId }, (changed) => {
        progress.update(changed.filter(inFile));
        if (broker === 'own') failedStarts.update(changed);
      }),
    );
    const stopped = Promise.race([
      interrupted.then(
        () => 'stopping the jobs; press Ctrl-C again to leave without waiting for them',
      ),
      failedStarts.givenUp.then(
        (cause) =>
          `stopping, since the next job has nowhere to run: ${cause}. Repair that, and go on with --resume`,
      ),
    ]).then(async (message) => {
      progress.stop();
      if (onInterruption === 'leave') {
        complain('the jobs carry on; follow them again with --attach, or end them with --cancel');
        process.exit(INTERRUPTED);
      }
      complain(message);
      await stopJobs(started, ended);
      return ended;
    });
    return (await Promise.race([ended, stopped])).filter(inFile);
  } finally {
    progress.stop();
  }
}

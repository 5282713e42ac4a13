import { SingleBar } from 'cli-progress';
import { SECOND_MS } from '../../model/units.ts';

/** Works through jobs with a progress bar, which appears only in a terminal and only if the work is long. */
export function withProgressBar<T>(
  work: (onProgress: (done: number, total: number) => void) => T,
): T {
  const bar = new SingleBar({
    format: '{bar} {percentage}% | {value} of {total} jobs',
    clearOnComplete: true,
    linewrap: true,
  });
  const showAt = performance.now() + SECOND_MS / 2;
  try {
    return work((done, total) => {
      if (bar.isActive) bar.update(done);
      else if (performance.now() > showAt) bar.start(total, done);
    });
  } finally {
    bar.stop();
  }
}

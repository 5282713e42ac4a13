import type { JobRow } from '../../api/dashboard.ts';
import { localTime, runTime } from '../../api/job-text.ts';
import { useOverview } from '../link/status.ts';
import { clockTime, relative } from '../words.ts';

/** A time, counted from the broker's own clock. With `exact`, the time of day comes first. */
export function When({ at, exact }: { at: string | null; exact?: boolean }) {
  const nowMs = Date.parse(useOverview().at);
  if (at === null) return null;
  const ms = Date.parse(at);
  const distance = relative(ms - nowMs);
  return (
    <time dateTime={at} title={localTime(at) ?? undefined}>
      {exact ? (
        <>
          {clockTime(ms, nowMs)}{' '}
          <span className="muted" aria-hidden>
            {distance}
          </span>
        </>
      ) : (
        distance
      )}
    </time>
  );
}

/** As the value of a fact, which is left out if there is no such time. */
export const exactly = (at: string | null | undefined) => at && <When at={at} exact />;

/** It grows with the broker's clock until the job ends. */
export function RunTime({ startedAt, finishedAt }: Pick<JobRow, 'startedAt' | 'finishedAt'>) {
  const { at } = useOverview();
  return runTime({ startedAt, finishedAt: finishedAt ?? at });
}

import { useEffect, useMemo, useState } from 'react';
import type { Overview } from '../../api/dashboard.ts';
import { messageOf } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { hasCode, pause } from '../link/http.ts';
import { ask } from '../link/link.ts';
import { getStatus, nextStatus } from '../link/status.ts';

/** After a request, the page waits this many times as long as it took, so that it never keeps the broker busy. */
const PAUSE_FACTOR = 9;
const LONGEST_PAUSE_MS = 30 * SECOND_MS;

/** An answer is stale once this gives another value. */
export type RefreshKey = (overview: Overview) => unknown;

export const EVERY_EVENT: RefreshKey = ({ at }) => at;
export const WHEN_JOBS_CHANGE: RefreshKey = ({ revision, atRisk }) => `${revision} ${atRisk.count}`;
export const NEVER: RefreshKey = () => null;
export const every =
  (ms: number): RefreshKey =>
  ({ at }) =>
    Math.floor(Date.parse(at) / ms);

export interface Live<T> {
  readonly data?: T;
  readonly error?: string;
  /** Whether this still answers an earlier question. */
  readonly outdated: boolean;
}

/**
 * Asks the broker, and again whenever the answer is stale, one request at a time. The last answer stays
 * until the next comes, and while the broker is away. With no path, nothing is asked. Each new
 * body is posted, even if it equals the last.
 */
export function useLive<T>(
  path: string | undefined,
  refreshKey = EVERY_EVENT,
  body?: object,
): Live<T> {
  const question = useMemo(() => ({ path, body }), [path, body]);
  const [answer, setAnswer] = useState<{ question?: object; data?: T; error?: string }>({});

  useEffect(() => {
    const asking = new AbortController();
    const { signal } = asking;
    const wanted = () => !signal.aborted;
    async function keepAsking(from: string) {
      while (wanted()) {
        const seen = getStatus().overview;
        const startMs = performance.now();
        let stale = refreshKey;
        try {
          const data = await ask<T>(from, { body, signal });
          if (wanted()) setAnswer({ question, data });
        } catch (error) {
          if (hasCode(error, 'unreachable')) stale = EVERY_EVENT;
          else if (wanted()) setAnswer({ question, error: messageOf(error) });
        }
        await pause(
          Math.min(LONGEST_PAUSE_MS, PAUSE_FACTOR * (performance.now() - startMs)),
          signal,
        );
        const fresh = (now = getStatus().overview) => !now || (seen && stale(now) === stale(seen));
        while (wanted() && fresh()) await nextStatus();
      }
    }
    if (path !== undefined) void keepAsking(path);
    return () => asking.abort();
  }, [question, refreshKey]);

  return { data: answer.data, error: answer.error, outdated: answer.question !== question };
}

import { useEffect, useMemo, useState } from 'react';
import type { Overview } from '../../api/dashboard.ts';
import { messageOf } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { hasCode, pause } from '../link/http.ts';
import { ask } from '../link/link.ts';
import { getStatus, nextStatus } from '../link/status.ts';

/** An answer earns a rest of this many times what it took, so a page never fills the broker's time. */
const REST = 9;
const LONGEST_REST_MS = 30 * SECOND_MS;

/** An answer is stale once this gives another value. */
export type Cue = (overview: Overview) => unknown;

export const EVERY_EVENT: Cue = ({ at }) => at;
export const WHEN_JOBS_CHANGE: Cue = ({ revision, atRisk }) => `${revision} ${atRisk.count}`;
export const NEVER: Cue = () => null;
export const every =
  (ms: number): Cue =>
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
export function useLive<T>(path: string | undefined, cue = EVERY_EVENT, body?: object): Live<T> {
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
        let stale = cue;
        try {
          const data = await ask<T>(from, { body, signal });
          if (wanted()) setAnswer({ question, data });
        } catch (error) {
          if (hasCode(error, 'unreachable')) stale = EVERY_EVENT;
          else if (wanted()) setAnswer({ question, error: messageOf(error) });
        }
        await pause(Math.min(LONGEST_REST_MS, REST * (performance.now() - startMs)), signal);
        const fresh = (now = getStatus().overview) => !now || (seen && stale(now) === stale(seen));
        while (wanted() && fresh()) await nextStatus();
      }
    }
    if (path !== undefined) void keepAsking(path);
    return () => asking.abort();
  }, [question, cue]);

  return { data: answer.data, error: answer.error, outdated: answer.question !== question };
}

import { useEffect, useState } from 'react';
import type { LogTail } from '../../../api/dashboard.ts';
import { query } from '../../../api/query.ts';
import type { LogQuery } from '../../../api/schemas.ts';
import { messageOf } from '../../../model/errors.ts';
import { hasCode, pause } from '../../link/http.ts';
import { ask } from '../../link/link.ts';
import { LogText } from './log-text.ts';

/** Jobs write straight to files, so the broker has no event to send. */
const POLL_MS = 750;

/** Follows one stream of the latest attempt, and reads it once more when that has ended. */
export function useLog(id: string, stream: LogQuery['stream'], ended: boolean) {
  const [log] = useState(() => new LogText());
  const [view, setView] = useState({ text: '', cut: false });
  const [error, setError] = useState<string>();

  useEffect(() => {
    const reading = new AbortController();
    const { signal } = reading;
    async function follow() {
      while (!signal.aborted) {
        try {
          const path = `dashboard/jobs/${id}/tail${query({ stream, offset: log.offset })}`;
          const tail = await ask<LogTail>(path, { signal });
          if (reading.signal.aborted) return;
          if (log.add(tail)) setView({ text: log.shown, cut: log.cut });
          setError(undefined);
          if (ended) return;
        } catch (failure) {
          if (!hasCode(failure, 'unreachable')) setError(messageOf(failure));
        }
        await pause(POLL_MS, signal);
      }
    }
    void follow();
    return () => reading.abort();
  }, [id, stream, ended, log]);

  return { ...view, error };
}

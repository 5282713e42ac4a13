import { useLayoutEffect, useRef } from 'react';
import type { JobDetail } from '../../../api/schemas.ts';
import { Card } from '../../parts/card.tsx';
import { Problem } from '../../parts/problem.tsx';
import { useLog } from './use-log.ts';

const STREAMS = { stdout: 'Standard output', stderr: 'Standard error' };

export function Logs({ job }: { job: JobDetail }) {
  const ended = job.attempts.at(-1)?.outcome !== null;
  return (
    <Card title="Log" aside={job.attempt > 1 && `Attempt ${job.attempt}`}>
      <Stream id={job.id} stream="stdout" ended={ended} />
      <Stream id={job.id} stream="stderr" ended={ended} />
    </Card>
  );
}

interface Props {
  readonly id: string;
  readonly stream: keyof typeof STREAMS;
  readonly ended: boolean;
}

/** Keeps to the end of the text, unless the reader has scrolled up. */
function Stream({ id, stream, ended }: Props) {
  const { text, cut, error } = useLog(id, stream, ended);
  const pane = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) pane.current?.scrollTo({ top: pane.current.scrollHeight });
  }, [text]);
  return (
    <div className="log">
      <div className="spread muted small">
        <h3>{STREAMS[stream]}</h3>
        {!text && (ended ? 'Empty' : 'Nothing yet')}
        {cut && (
          <span>
            Only the end. For all: <code>gridlark logs {id}</code>
          </span>
        )}
      </div>
      <Problem text={error} />
      {text && (
        <pre
          ref={pane}
          className="code"
          role="log"
          aria-label={STREAMS[stream]}
          // The text is replaced whole, and would be read out whole each time.
          aria-live="off"
          tabIndex={0}
          onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
            atEnd.current = scrollHeight - scrollTop - clientHeight < 8;
          }}
        >
          {text}
        </pre>
      )}
    </div>
  );
}

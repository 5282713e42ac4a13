import { useVirtualizer } from '@tanstack/react-virtual';
import { useEffect, useRef, useState } from 'react';
import type { JobPage, JobRow } from '../../../api/dashboard.ts';
import { isFinal } from '../../../model/job.ts';
import { StateBadge } from '../../parts/badge.tsx';
import { CancelDialog } from '../../parts/cancel-dialog.tsx';
import { JobLink } from '../../parts/job-link.tsx';
import { PromiseCell } from '../../parts/promise.tsx';
import type { Column } from '../../parts/table.tsx';
import { RunTime, When } from '../../parts/when.tsx';
import { placeOf } from '../../words.ts';

const ROW_HEIGHT = 40;
/** Firefox makes nothing taller than 17 million pixels. */
export const MOST_ROWS = 400_000;

const COLUMNS: readonly Column<JobRow>[] = [
  { name: 'Job', cell: (job) => <JobLink job={job} /> },
  { name: 'State', cell: (job) => <StateBadge {...job} /> },
  { name: 'User', kind: 'extra cut', cell: ({ user }) => user },
  { name: 'Pool', kind: 'extra cut', cell: placeOf },
  { name: 'Submitted', kind: 'extra', cell: (job) => <When at={job.submittedAt} /> },
  { name: 'Run time', kind: 'extra', cell: (job) => <RunTime {...job} /> },
  { name: 'Promise', kind: 'extra', cell: (job) => <PromiseCell job={job} /> },
];

interface Props {
  /** The rows that are at hand. Others are drawn as blanks until they come. */
  readonly page: JobPage;
  readonly count: number;
  /** Hears which row is at the top. */
  readonly onScroll: (row: number) => void;
}

/** Draws only the rows in view. */
export function JobRows({ page, count, onScroll }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const [toCancel, setToCancel] = useState<JobRow>();
  const [news, setNews] = useState('');
  const list = useVirtualizer({
    count: Math.min(count, MOST_ROWS),
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 8,
  });
  const top = list.range?.startIndex ?? 0;
  useEffect(() => onScroll(top), [top]);

  function afterDialog(done: boolean) {
    setToCancel(undefined);
    if (!done || !toCancel) return;
    setNews(`Job ${toCancel.id} was cancelled`);
    // Its button is about to go.
    scroller.current?.focus();
  }

  return (
    <>
      <div
        ref={scroller}
        className="job-rows"
        role="table"
        aria-label="Jobs"
        aria-rowcount={count + 1}
        tabIndex={0}
      >
        <div role="row" aria-rowindex={1} className="head">
          {COLUMNS.map(({ name, kind }) => (
            <span key={name} role="columnheader" className={kind}>
              {name}
            </span>
          ))}
          <span role="columnheader" aria-label="Action" />
        </div>
        <div role="rowgroup" style={{ height: list.getTotalSize() }}>
          {list.getVirtualItems().map(({ index, start }) => {
            const job = page.jobs[index - page.offset];
            return (
              <div
                key={job?.id ?? `blank ${index}`}
                role="row"
                aria-rowindex={index + 2}
                style={{ top: start, height: ROW_HEIGHT }}
              >
                {job ? <Cells job={job} onCancel={setToCancel} /> : <span className="blank" />}
              </div>
            );
          })}
        </div>
      </div>
      <p role="status" className="unseen">
        {news}
      </p>
      {toCancel && <CancelDialog job={toCancel} onClose={afterDialog} />}
    </>
  );
}

function Cells({ job, onCancel }: { job: JobRow; onCancel: (job: JobRow) => void }) {
  return (
    <>
      {COLUMNS.map(({ name, kind, cell }) => (
        <span key={name} role="cell" className={kind}>
          {cell(job)}
        </span>
      ))}
      <span role="cell">
        {!isFinal(job.state) && (
          <button
            className="quiet"
            aria-label={`Cancel job ${job.id}`}
            onClick={() => onCancel(job)}
          >
            Cancel
          </button>
        )}
      </span>
    </>
  );
}

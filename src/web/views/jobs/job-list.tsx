import { useEffect, useState } from 'react';
import type { JobPage } from '../../../api/dashboard.ts';
import { query } from '../../../api/query.ts';
import { JOB_STATES } from '../../../model/job.ts';
import { plural } from '../../../model/words.ts';
import { formatNumber } from '../../../report/charts/format.ts';
import { useLive, WHEN_JOBS_CHANGE } from '../../hooks/use-live.ts';
import { useRoute } from '../../hooks/use-route.ts';
import { useDebounced } from '../../hooks/use-debounced.ts';
import { Choice } from '../../parts/choice.tsx';
import { Empty } from '../../parts/empty.tsx';
import { Problem } from '../../parts/problem.tsx';
import { total } from '../../words.ts';
import { JobRows, MOST_ROWS } from './job-rows.tsx';

/** Three blocks of rows are held: the one at the top of the view, and its neighbours. */
const BLOCK = 60;

/** All the caller's jobs, or one array's tasks. The filter is kept in the address, so Back returns to it. */
export function JobList({ array }: { array?: string }) {
  const { path, parameters } = useRoute();
  const state = JOB_STATES.find((known) => known === parameters.get('state'));
  const remembered = parameters.get('search') ?? '';
  const [typed, setTyped] = useState(remembered);
  useEffect(() => setTyped(remembered), [remembered]);
  const search = useDebounced(typed.trim(), 200) || undefined;
  const [block, setBlock] = useState(0);
  const offset = Math.max(0, useDebounced(block, 40) - 1) * BLOCK;
  const { data, error, outdated } = useLive<JobPage>(
    `dashboard/jobs${query({ search, state, array, offset, limit: 3 * BLOCK })}`,
    WHEN_JOBS_CHANGE,
  );
  const count = data ? (state ? data.counts[state] : total(data.counts)) : 0;
  const remember = (chosen: typeof state) =>
    location.replace(`#/${path}${query({ state: chosen, search: typed.trim() || undefined })}`);

  const option = (value: typeof state, name: string, jobs: number) => ({
    value,
    text: (
      <>
        {name} <span className="count">{formatNumber(jobs)}</span>
      </>
    ),
  });
  const states = JOB_STATES.filter((each) => each === state || data?.counts[each]);
  return (
    <section className="card" aria-label={array ? 'Tasks' : 'Jobs'}>
      <div className="filters">
        <input
          type="search"
          aria-label="Search by id, name, user or command"
          placeholder="Search id, name, user or command"
          maxLength={200}
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
          onBlur={() => remember(state)}
        />
        <Choice
          label="State"
          options={[
            option(undefined, 'all', total(data?.counts ?? {})),
            ...states.map((each) => option(each, each, data?.counts[each] ?? 0)),
          ]}
          value={state}
          onChange={remember}
        />
      </div>
      <p role="status" className="unseen">
        {search && !outdated && `${plural(count, 'job')} found`}
      </p>
      <Problem text={error} />
      {data && count === 0 && (
        <Empty>{search || state ? 'No job matches.' : 'No job has been submitted yet.'}</Empty>
      )}
      {data && count > 0 && (
        <JobRows
          key={`${state ?? ''} ${search ?? ''}`}
          page={data}
          count={count}
          onScroll={(row) => setBlock(Math.floor(row / BLOCK))}
        />
      )}
      {count > MOST_ROWS && (
        <p className="muted small">The newest {formatNumber(MOST_ROWS)}. Search to find others.</p>
      )}
    </section>
  );
}

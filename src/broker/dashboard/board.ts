import { setImmediate } from 'node:timers/promises';
import type {
  Counts,
  JobPage,
  JobRow,
  JobSheet,
  Learning,
  Lesson,
  Overview,
  PageQuery,
  Plan,
} from '../../api/dashboard.ts';
import { isFinal, JOB_STATES } from '../../model/job.ts';
import type { Json } from '../../model/json.ts';
import { totalOf } from '../../model/total.ts';
import { requireOwner, type Caller } from '../caller.ts';
import type { Clock } from '../clock.ts';
import type { Desk } from '../desk.ts';
import type { Dispatcher } from '../dispatcher.ts';
import type { Selection, StateCount } from '../store/list-store.ts';
import type { Store } from '../store/store.ts';
import { iso, jobStatus, rankOf } from '../views.ts';
import type { Sight, Watch } from '../watch.ts';

const MOST_AT_RISK = 8;
const MOST_WORDS = 8;
const MOST_COUNTS_KEPT = 100;
/** To sum up an array, every task is read, which takes seconds for a large one. */
const MOST_TASKS_SUMMED = 1000;
const JOBS_BETWEEN_BREAKS = 2000;

export interface BoardOptions {
  readonly store: Store;
  readonly clock: Clock;
  readonly policy: { readonly name: string };
  /** Reads the policy's saved state, if it is one that learns. */
  readonly lessonsIn?: (saved: Json) => Lesson[];
}

/** What the dashboard shows. Each answer is of bounded size, and holds only its caller's jobs. */
export class Board {
  private readonly store: Store;
  /** Every open page asks for the same counts, so they are kept until a job changes. */
  private counted = { revision: -1, bySelection: new Map<string, StateCount[]>() };

  constructor(
    private readonly dispatcher: Dispatcher,
    private readonly watch: Watch,
    private readonly options: BoardOptions,
  ) {
    this.store = options.store;
  }

  overview(desk: Desk): Overview {
    const { user, member } = desk.caller;
    const counts = this.count({ member });
    const sight = this.watch.now();
    const atRisk = this.endangered(desk.caller);
    return {
      at: iso(this.options.clock.now()),
      user,
      isOwner: member === null,
      policy: this.options.policy.name,
      revision: Math.max(0, ...counts.map(({ revision }) => revision)),
      counts: byState(counts),
      sites: desk.sites(),
      atRisk: {
        count: atRisk.length,
        first: this.rows(atRisk.slice(0, MOST_AT_RISK), sight).filter((row) => row.atRisk),
      },
    };
  }

  /** The caller's jobs whose promises are at risk. */
  endangered({ member }: Caller): string[] {
    return this.watch.endangered.filter(
      (id) => member === null || this.store.memberOf(id) === member,
    );
  }

  page({ member }: Caller, { search = '', state, array, offset, limit }: PageQuery): JobPage {
    const words = search.split(/\s+/).filter(Boolean).slice(0, MOST_WORDS);
    const selection = { member, array, words };
    const ids = this.store.lists.ids({ ...selection, state }, offset, limit);
    return {
      counts: byState(this.count(selection)),
      offset,
      jobs: this.rows(ids, this.watch.lastReview()),
    };
  }

  async job(desk: Desk, id: string): Promise<JobSheet> {
    const selection = { member: desk.caller.member, array: id };
    const counts = id.includes('.') ? [] : this.count(selection);
    if (totalOf(counts, ({ jobs }) => jobs) <= MOST_TASKS_SUMMED)
      return { ...(await desk.job(id)), sample: null };
    const { state } = counts.toSorted((a, b) => rankOf(a.state) - rankOf(b.state))[0]!;
    const [sample = ''] = this.store.lists.ids({ ...selection, state }, 0, 1);
    return { ...(await desk.job(sample)), id, sample, tasks: byState(counts), attempts: [] };
  }

  /** At most so many jobs in each part. */
  async plan({ member }: Caller, most: number): Promise<Plan> {
    const { lists } = this.store;
    const sight = this.watch.now();
    const queued = lists.ids({ member, state: 'queued' }).reverse();
    const next = (await inOrderOfStart(queued, sight)).slice(0, most);
    return {
      ended: this.rows(lists.lastChanged({ member }, most), sight).filter(
        ({ state, startedAt }) => isFinal(state) && startedAt !== null,
      ),
      running: this.rows(lists.ids({ member, state: 'running' }, 0, most).reverse(), sight),
      waiting: this.rows(next, sight)
        .filter(({ state }) => state === 'queued')
        .map((row) => {
          const pool = sight.expected(row.id)?.pool;
          return pool ? { ...row, site: pool.site.name, pool: pool.name } : row;
        }),
    };
  }

  learning(caller: Caller): Learning {
    requireOwner(caller, "see what was learnt from everyone's jobs");
    const { policy } = this.dispatcher;
    const { lessonsIn } = this.options;
    return {
      lessons: lessonsIn && policy.save ? lessonsIn(policy.save()) : null,
      insight: policy.insight?.() ?? {},
    };
  }

  private rows(ids: readonly string[], sight: Sight): JobRow[] {
    return ids.map((id) => jobStatus(this.store.job(id)!, this.store, sight));
  }

  private count(selection: Selection): StateCount[] {
    const { lists } = this.store;
    const revision = lists.revision();
    if (revision !== this.counted.revision || this.counted.bySelection.size > MOST_COUNTS_KEPT)
      this.counted = { revision, bySelection: new Map() };
    const key = JSON.stringify([selection.member, selection.array, selection.words ?? []]);
    const counts = this.counted.bySelection.get(key) ?? lists.counts(selection);
    this.counted.bySelection.set(key, counts);
    return counts;
  }
}

/** Takes breaks, so that the broker can work while a deep queue is read. */
async function inOrderOfStart(ids: readonly string[], sight: Sight): Promise<string[]> {
  const starts = [];
  for (const id of ids) {
    starts.push({ id, startMs: sight.expected(id)?.startMs ?? Number.MAX_VALUE });
    if (starts.length % JOBS_BETWEEN_BREAKS === 0) await setImmediate();
  }
  return starts.sort((a, b) => a.startMs - b.startMs).map(({ id }) => id);
}

function byState(counts: readonly StateCount[]): Counts {
  const jobsIn = (state: string) => counts.find((count) => count.state === state)?.jobs ?? 0;
  return Object.fromEntries(JOB_STATES.map((state) => [state, jobsIn(state)])) as Counts;
}

import type {
  Counts,
  JobPage,
  JobRow,
  JobSheet,
  Learning,
  Overview,
  PageQuery,
  Plan,
} from '../../api/dashboard.ts';
import { submissionNumberOf } from '../../model/array.ts';
import { groupBy } from '../../model/group-by.ts';
import { isFinal, JOB_STATES } from '../../model/job.ts';
import { totalOf } from '../../model/total.ts';
import { requireOwner, type Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import type { JobService } from '../job-service.ts';
import { chunksOf, type Sliced } from '../slices.ts';
import type { Selection, StateCount } from '../store/list-store.ts';
import type { Store } from '../store/store.ts';
import { iso, jobStatus, rankOf, secondsOrNull } from '../queries/job-views.ts';
import type { JobForecasts } from '../queries/forecasts.ts';

const MOST_AT_RISK = 8;
const MOST_WORDS = 8;
const MOST_COUNTS_KEPT = 100;
/** The largest array that a page sums up. Every task is read, which takes seconds for a large one. */
const MOST_TASKS_SUMMED = 1000;

/** What the dashboard shows. Each answer is of bounded size, and holds only its caller's jobs. */
export class DashboardQueries {
  private readonly store: Store;
  /** The counts of jobs, kept until a job changes because every open page asks for the same. */
  private counted = { revision: -1, bySelection: new Map<string, Promise<StateCount[]>>() };

  constructor(private readonly parts: BrokerParts) {
    this.store = parts.store;
  }

  async overview(service: JobService): Promise<Overview> {
    const { user, member } = service.caller;
    const counts = await this.count({ member });
    const view = this.parts.forecasts.now();
    const atRisk = this.atRisk(service.caller);
    return {
      at: iso(this.parts.clock.now()),
      user,
      isOwner: member === null,
      policy: this.parts.policy.name,
      revision: Math.max(0, ...counts.map(({ revision }) => revision)),
      counts: byState(counts),
      sites: service.sites(),
      atRisk: {
        count: atRisk.length,
        first: this.rows(atRisk.slice(0, MOST_AT_RISK), view).filter((row) => row.atRisk),
      },
    };
  }

  /** The caller's jobs whose promises are at risk. */
  atRisk({ member }: Caller): string[] {
    const { atRisk } = this.parts.forecasts;
    if (member === null) return atRisk;
    return [...groupBy(atRisk, submissionNumberOf)].flatMap(([submissionId, ids]) =>
      this.store.ownerOf(submissionId)?.member === member ? ids : [],
    );
  }

  async page(
    { member }: Caller,
    { search = '', state, array, offset, limit }: PageQuery,
  ): Promise<JobPage> {
    const words = search.split(/\s+/).filter(Boolean).slice(0, MOST_WORDS);
    const selection = { member, array, words };
    const ids = await this.ids({ ...selection, state }, offset, limit);
    return {
      counts: byState(await this.count(selection)),
      offset,
      jobs: this.rows(ids, this.parts.forecasts.lastReview()),
    };
  }

  async job(service: JobService, id: string): Promise<JobSheet> {
    const selection = { member: service.caller.member, array: id };
    const counts = id.includes('.') ? [] : await this.count(selection);
    if (totalOf(counts, ({ jobs }) => jobs) <= MOST_TASKS_SUMMED)
      return { ...(await service.job(id)), sample: null };
    const { state } = counts.toSorted((a, b) => rankOf(a.state) - rankOf(b.state))[0]!;
    const [sample = ''] = await this.ids({ ...selection, state }, 0, 1);
    const detail = await service.job(sample);
    const late = await this.parts.slicer.run(
      latenessOf(detail.deadline ? this.store.lateness(id) : []),
    );
    const ofOneTask = { batchJobId: null, node: null, attempts: [] };
    return { ...detail, ...late, ...ofOneTask, id, sample, tasks: byState(counts) };
  }

  /** The jobs for the Plan view: ended, running and waiting, at most `most` of each. */
  async plan({ member }: Caller, most: number): Promise<Plan> {
    const { lists } = this.store;
    const view = this.parts.forecasts.now();
    const queued = (await this.ids({ member, state: 'queued' })).reverse();
    const next = await this.parts.slicer.run(firstToStart(queued, most, view));
    const running = await this.ids({ member, state: 'running' }, 0, most);
    return {
      ended: this.rows(lists.lastChanged({ member }, most), view).filter(
        ({ state, startedAt }) => isFinal(state) && startedAt !== null,
      ),
      running: this.rows(running.reverse(), view),
      waiting: this.rows(next, view)
        .filter(({ state }) => state === 'queued')
        .map((row) => {
          const pool = view.expected(row.id)?.pool;
          return pool ? { ...row, site: pool.site.name, pool: pool.name } : row;
        }),
    };
  }

  learning(caller: Caller): Learning {
    requireOwner(caller, "see what was learnt from everyone's jobs");
    const { policy } = this.parts.scheduler;
    const { lessonsIn } = this.parts;
    return {
      lessons: lessonsIn && policy.save ? lessonsIn(policy.save()) : null,
      insight: policy.insight?.() ?? {},
    };
  }

  private rows(ids: readonly string[], view: JobForecasts): JobRow[] {
    return ids
      .flatMap((id) => this.store.job(id) ?? [])
      .map((job) => jobStatus(job, this.store, view));
  }

  private ids(selection: Selection, offset?: number, limit?: number): Promise<string[]> {
    return this.parts.slicer.run(this.store.lists.ids(selection, offset, limit));
  }

  private count(selection: Selection): Promise<StateCount[]> {
    const { lists } = this.store;
    const revision = lists.revision();
    if (revision !== this.counted.revision || this.counted.bySelection.size > MOST_COUNTS_KEPT)
      this.counted = { revision, bySelection: new Map() };
    const key = JSON.stringify([selection.member, selection.array, selection.words ?? []]);
    const counts =
      this.counted.bySelection.get(key) ?? this.parts.slicer.run(lists.counts(selection));
    this.counted.bySelection.set(key, counts);
    return counts;
  }
}

function* firstToStart(ids: readonly string[], most: number, view: JobForecasts): Sliced<string[]> {
  let starts: { id: string; startMs: number }[] = [];
  for (const chunk of chunksOf(ids)) {
    for (const id of chunk) {
      starts.push({ id, startMs: view.expected(id)?.startMs ?? Number.MAX_VALUE });
      yield 1;
    }
    starts = starts.sort((a, b) => a.startMs - b.startMs).slice(0, most);
  }
  return starts.map(({ id }) => id);
}

function* latenessOf(
  pages: ReturnType<Store['lateness']>,
): Sliced<Pick<JobSheet, 'lateTasks' | 'lateSeconds'>> {
  let [lateTasks, lateMs] = [0, 0];
  for (const { tasks, mostMs } of pages) {
    lateTasks += tasks;
    lateMs = Math.max(lateMs, mostMs);
    yield 0;
  }
  return { lateTasks, lateSeconds: secondsOrNull(lateMs) };
}

function byState(counts: readonly StateCount[]): Counts {
  const jobsIn = (state: string) => counts.find((count) => count.state === state)?.jobs ?? 0;
  return Object.fromEntries(JOB_STATES.map((state) => [state, jobsIn(state)])) as Counts;
}

/** What one line of a list says of a job or of a whole array. */
import type { JobStatus } from '../../api/schemas.ts';
import type { JobSummary } from '../../api/summaries.ts';
import { isFinal } from '../../model/job.ts';
import { totalOf } from '../../model/total.ts';
import type { BrokerParts } from '../broker.ts';
import type { Sliced } from '../slices.ts';
import type { TaskGroup } from '../store/summary-store.ts';
import type { JobForecasts } from './forecasts.ts';
import { isoOrNull, jobStatus, rankOf, secondsOrNull } from './job-views.ts';
import { jointExpectation, sampleOf } from './joint-expectation.ts';
import { WorstRisks } from './worst-risks.ts';

/** Undefined if the job has just been removed. */
export function* summaryOf(
  id: string,
  view: JobForecasts,
  parts: BrokerParts,
): Sliced<JobSummary | undefined> {
  const { store } = parts;
  const job = store.job(id);
  if (job) return summaryOfJob(jobStatus(job, store, view));

  const groups: TaskGroup[] = [];
  for (const page of store.summaries.taskGroups(id)) {
    groups.push(...page);
    yield totalOf(page, ({ tasks }) => tasks);
  }
  const [first] = groups.toSorted(
    (a, b) => rankOf(a.state) - rankOf(b.state) || a.firstTask - b.firstTask,
  );
  const leader = first && store.job(`${id}.${first.firstTask}`);
  if (!leader) return undefined;
  const { state } = first;
  const status = jobStatus(leader, store);

  const openIds: string[] = [];
  for (const page of store.summaries.unfinishedIds(id)) {
    openIds.push(...page);
    yield page.length;
  }
  const expected = yield* jointExpectation(openIds, view, store);
  const risk = yield* worstRisk(openIds, view, parts.forecasts.lastReview());
  const totals = totalsOf(groups);
  return {
    ...summaryOfJob(status),
    ...totals,
    id,
    name: leader.name,
    state,
    reason: status.reason && `task ${leader.id}: ${status.reason}`,
    exitCode: null,
    atRisk: risk !== undefined,
    riskReason: risk ? `task ${risk.id}: ${risk.reason}` : null,
    expectedStartAt: state === 'queued' ? isoOrNull(expected?.startMs) : null,
    expectedFinishAt: isoOrNull(expected?.finishMs),
    finishedAt: isFinal(state) ? totals.finishedAt : null,
  };
}

/** The route's schema leaves out the fields that a summary does not have. */
function summaryOfJob(status: JobStatus): JobSummary {
  const sites = status.site === null ? [] : [status.site];
  return { ...status, sites, tasks: null, lateTasks: null, heldTasks: 0, skippedTasks: 0 };
}

function totalsOf(groups: readonly TaskGroup[]) {
  const sum = (field: 'tasks' | 'held' | 'skipped' | 'promised' | 'firm' | 'late') =>
    totalOf(groups, (group) => group[field]);
  const extreme = (pick: typeof Math.min, valueOf: (group: TaskGroup) => number | null) => {
    const values = groups.flatMap((group) => valueOf(group) ?? []);
    return values.length > 0 ? pick(...values) : undefined;
  };
  const tasks: NonNullable<JobSummary['tasks']> = {};
  for (const group of groups) tasks[group.state] = (tasks[group.state] ?? 0) + group.tasks;
  const all = sum('tasks');
  const isPromised = sum('promised') === all;
  return {
    tasks,
    heldTasks: sum('held'),
    skippedTasks: sum('skipped'),
    hold: sum('held') > 0 && sum('held') === tasks.queued,
    skipped: sum('skipped') === all,
    sites: [...new Set(groups.flatMap(({ site }) => site ?? []))].sort(),
    promise: isPromised ? (sum('firm') === all ? 'firm' : 'likely') : null,
    probability: isPromised ? (extreme(Math.min, (group) => group.probability) ?? null) : null,
    lateTasks: sum('late'),
    lateSeconds: sum('late') > 0 ? secondsOrNull(extreme(Math.max, (group) => group.lateMs)) : null,
    startedAt: isoOrNull(
      extreme(Math.min, (group) => (group.state === 'queued' ? null : group.startedMs)),
    ),
    finishedAt: isoOrNull(extreme(Math.max, (group) => group.finishedMs)),
  } satisfies Partial<JobSummary>;
}

/** A sample of the tasks is judged now, and the others as at the last review of promises. */
function* worstRisk(ids: readonly string[], now: JobForecasts, lastReview: JobForecasts) {
  const sample = new Set(sampleOf(ids));
  const risks = new WorstRisks();
  for (const id of ids) {
    risks.add(id, (sample.has(id) ? now : lastReview).risk(id));
    yield 1;
  }
  return risks.all()[0];
}

/** Turns records and engine state into the API's answers. */
import { max, min } from 'simple-statistics';
import type { JobDetail, JobExplanation, JobStatus } from '../api/schemas.ts';
import { together } from '../engine/outlook.ts';
import { DEFAULT_PRIORITY, isFinal, type DeadlinePromise, type JobState } from '../model/job.ts';
import { totalOf } from '../model/total.ts';
import { SECOND_MS } from '../model/units.ts';
import { commandOf } from './command.ts';
import type { Dispatcher } from './dispatcher.ts';
import { pathsOf } from './files.ts';
import { isPool, logPaths, nameOf } from './launch.ts';
import { specOf } from './specs.ts';
import type { AttemptRecord, JobRecord } from './store/records.ts';
import type { Store } from './store/store.ts';
import type { Sight } from './watch.ts';

const MOST_TASKS_FORECAST = 2000;

export const iso = (ms: number) => new Date(ms).toISOString();
export const isoOrNull = (ms: number | null | undefined) =>
  ms === null || ms === undefined ? null : iso(ms);

/** The attempt behind a job's present state. One from before a retry, or one that was requeued, is not. */
export function presentAttempt(job: JobRecord, store: Store): AttemptRecord | undefined {
  const attempt = job.state === 'queued' ? undefined : store.attempts.latest(job);
  if (job.state === 'running') return attempt;
  return attempt?.outcome === job.state && attempt.endedMs === job.finishedMs ? attempt : undefined;
}

function shownState({ state, pending }: JobRecord): JobState {
  return pending === null ? state : 'queued';
}

function shownReason({ reason, pending }: JobRecord, attempt: AttemptRecord | undefined) {
  return pending !== null && attempt ? `in the queue at ${attempt.site}: ${pending}` : reason;
}

export function jobStatus(job: JobRecord, store: Store, sight?: Sight): JobStatus {
  const { needs, asked } = job;
  const expected = sight?.expected(job.id);
  const risk = sight?.risk(job.id);
  const attempt = presentAttempt(job, store);
  const state = shownState(job);
  return {
    id: job.id,
    name: job.name,
    user: job.user,
    state,
    reason: shownReason(job, attempt),
    exitCode: attempt?.exitCode ?? null,
    site: attempt?.site ?? null,
    pool: attempt?.pool ?? null,
    promise: job.promise?.kind ?? null,
    probability: job.promise?.probability ?? null,
    expectedStartAt: state === 'queued' ? isoOrNull(expected?.startMs) : null,
    expectedFinishAt: isoOrNull(expected?.finishMs),
    promisedAtSubmission: job.promise?.atSubmission ?? false,
    atRisk: risk !== undefined,
    riskReason: risk ?? null,
    asked: asked && { deadline: isoOrNull(asked.deadlineMs), budget: asked.budget ?? null },
    command: commandOf(job),
    directory: job.directory,
    inputs: pathsOf(job, 'inputs'),
    outputs: pathsOf(job, 'outputs'),
    cpus: needs.cpus,
    nodes: needs.nodes ?? 1,
    memoryBytes: needs.memoryBytes ?? 0,
    gpus: needs.gpus ?? 0,
    features: [...(needs.features ?? [])],
    limitSeconds: needs.limitMs === undefined ? null : needs.limitMs / SECOND_MS,
    priority: needs.priority ?? DEFAULT_PRIORITY,
    deadline: isoOrNull(needs.deadlineMs),
    budget: needs.budget ?? null,
    restartable: needs.restartable ?? false,
    retries: needs.retries ?? 0,
    requeue: needs.requeue ?? true,
    after: [...job.after],
    submittedAt: iso(job.submittedMs),
    startedAt: state === 'queued' ? null : isoOrNull(attempt?.startedMs),
    finishedAt: isoOrNull(job.finishedMs),
    cost: job.cost,
    attempt: job.attempt,
    revision: job.revision,
  };
}

export function jobDetail(
  job: JobRecord,
  store: Store,
  sight: Sight,
  logDirectory: string,
): JobDetail {
  const attempts = store.attempts.of(job.id).map((attempt) => ({
    number: attempt.number,
    site: attempt.site,
    pool: attempt.pool,
    startedAt: iso(attempt.startedMs),
    finishedAt: isoOrNull(attempt.endedMs),
    outcome: attempt.outcome,
    exitCode: attempt.exitCode,
    reason: attempt.reason,
    ...logPaths(logDirectory, attempt),
  }));
  return { ...jobStatus(job, store, sight), tasks: null, attempts };
}

/** The task that speaks for an array: a running one, else a waiting one, else the first to fall short. */
export function leadingTask(tasks: readonly JobRecord[]): JobRecord {
  return tasks.reduce((leader, task) =>
    rankOf(shownState(task)) < rankOf(shownState(leader)) ? task : leader,
  );
}

export function rankOf(state: JobState): number {
  return state === 'running' ? 0 : state === 'queued' ? 1 : state === 'completed' ? 3 : 2;
}

/** An array's promise is that of its least certain task. */
export function jointPromise(tasks: readonly JobRecord[]): DeadlinePromise | undefined {
  if (tasks.some((task) => !task.promise)) return undefined;
  return {
    kind: tasks.every((task) => task.promise?.kind === 'firm') ? 'firm' : 'likely',
    probability: tasks.reduce((least, task) => Math.min(least, task.promise!.probability), 1),
  };
}

/** For a large array, it goes by evenly spaced tasks that include the first and the last. */
export function jointExpectation(tasks: readonly JobRecord[], sight: Sight) {
  const open = tasks.filter(({ state }) => !isFinal(state));
  const stride = Math.ceil(open.length / MOST_TASKS_FORECAST);
  const sample = open.filter((_, index) => index % stride === 0 || index === open.length - 1);
  const whole = together(sample.map(({ id }) => sight.expected(id)));
  return whole && { ...whole, cost: (whole.cost * open.length) / sample.length };
}

export function arrayDetail(tasks: readonly JobRecord[], store: Store, sight: Sight): JobDetail {
  const leader = leadingTask(tasks);
  const counts: JobDetail['tasks'] = {};
  for (const state of tasks.map(shownState)) counts[state] = (counts[state] ?? 0) + 1;
  const sum = (amount: (task: JobRecord) => number | undefined) =>
    Number(totalOf(tasks, (task) => amount(task) ?? 0).toPrecision(12));
  const starts = tasks.flatMap((task) =>
    task.pending === null ? (presentAttempt(task, store)?.startedMs ?? []) : [],
  );
  const finishes = tasks.flatMap(({ finishedMs }) => finishedMs ?? []);
  const status = jobStatus(leader, store);
  const promise = jointPromise(tasks);
  const expected = jointExpectation(tasks, sight);
  const endangered = tasks.find(({ id }) => sight.risk(id));
  return {
    ...status,
    id: String(leader.submissionId),
    reason: status.reason && `task ${leader.id}: ${status.reason}`,
    promise: promise?.kind ?? null,
    probability: promise?.probability ?? null,
    expectedStartAt: status.state === 'queued' ? isoOrNull(expected?.startMs) : null,
    expectedFinishAt: isoOrNull(expected?.finishMs),
    promisedAtSubmission: tasks.every((task) => task.promise?.atSubmission),
    atRisk: endangered !== undefined,
    riskReason: endangered ? `task ${endangered.id}: ${sight.risk(endangered.id)!}` : null,
    asked: status.asked && {
      ...status.asked,
      budget: status.asked.budget && sum((task) => task.asked?.budget),
    },
    budget: status.budget === null ? null : sum((task) => task.needs.budget),
    cost: sum((task) => task.cost),
    startedAt: starts.length > 0 ? iso(min(starts)) : null,
    finishedAt: isFinal(leader.state) && finishes.length > 0 ? iso(max(finishes)) : null,
    revision: max(tasks.map(({ revision }) => revision)),
    tasks: counts,
    attempts: [],
  };
}

export function jobExplanation(
  job: JobRecord,
  store: Store,
  { engine, access }: Dispatcher,
  nowMs: number,
): JobExplanation {
  const { id, state } = job;
  if (state === 'queued') {
    const { reason, pools } = engine.explain(id, nowMs);
    return {
      id,
      state,
      reason,
      pools: pools.map(({ pool, refusal = null, score = null }) => ({
        ...nameOf(pool),
        chosen: false,
        refusal,
        score,
      })),
    };
  }
  const attempt = presentAttempt(job, store);
  const why = attempt?.rationale.reason;
  const placement =
    attempt &&
    `placed in ${attempt.site}/${attempt.pool} by ${attempt.rationale.policy}${why ? `: ${why}` : ''}`;
  const refusals = engine.filter(specOf({ ...job, cost: 0 }, access.circumstances(job)));
  return {
    id,
    state: shownState(job),
    reason: [shownReason(job, attempt), placement].filter(Boolean).join('; '),
    pools: engine.pools.map((pool) => {
      const chosen = attempt !== undefined && isPool(attempt, pool);
      return {
        ...nameOf(pool),
        chosen,
        refusal: (chosen ? null : refusals[pool.index]) ?? null,
        score: attempt?.rationale.scores?.find((scored) => isPool(scored, pool))?.score ?? null,
      };
    }),
  };
}

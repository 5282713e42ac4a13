/** One job in full, or all the tasks of an array summed up. */
import type { JobDetail } from '../../api/schemas.ts';
import type { Expectation } from '../../engine/forecast/expectation.ts';
import { GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import { total } from '../../model/total.ts';
import { withoutRoundingError } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import { lateMsOf, statedChance } from '../history/statements.ts';
import type { Sliced } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { ArrayOutcomes } from './array-outcomes.ts';
import {
  isoOrNull,
  jobDetail,
  jobStatus,
  presentAttempt,
  rankOf,
  secondsOrNull,
  shownState,
} from './job-views.ts';
import type { JobForecasts } from './forecasts.ts';
import { jointExpectation } from './joint-expectation.ts';
import { WorstRisks } from './worst-risks.ts';

export interface SubmissionView {
  readonly detail: JobDetail;
  readonly expected: Expectation | undefined;
}

/** @param id is canonical, and names a job, a task or an array. */
export function* viewOf(id: string, parts: BrokerParts): Sliced<SubmissionView> {
  const { store, dispatcher, forecasts } = parts;
  // While writes fail there may be no engine to ask, and a job that is stored must still get its receipt.
  const view = dispatcher.failing ? forecasts.lastReview() : forecasts.now();
  const job = store.job(id);
  if (job) return { detail: jobDetail(job, view, parts), expected: view.expected(id) };

  const array = new ArraySum(store, view);
  for (const page of store.pages({ id })) {
    for (const task of page) {
      array.add(task);
      yield 1;
    }
  }
  if (!store.has(id)) throw new GridlarkError('not-found', `job ${id} has just been removed`);
  const expected = yield* jointExpectation(array.openIds, view, store);
  return { detail: array.detail(expected), expected };
}

class ArraySum {
  readonly openIds: string[] = [];
  /** The task whose state is shown for the array, in the order of `rankOf`. */
  private leader: JobRecord | undefined;
  private readonly counts: NonNullable<JobDetail['tasks']> = {};
  private readonly totals = { budget: 0, askedBudget: 0, cost: 0 };
  /** The array's promise, which is that of its least certain task. */
  private promise: JobRecord['promise'] = { kind: 'firm', probability: 1, atSubmission: true };
  /** The least of the tasks' stated odds. */
  private chance: number | null = null;
  private readonly late = { tasks: 0, mostMs: 0 };
  private readonly risks = new WorstRisks();
  private readonly outcomes = new ArrayOutcomes();
  private startedMs: number | undefined;
  private finishedMs: number | undefined;
  private revision = 0;

  constructor(
    private readonly store: Store,
    private readonly view: JobForecasts,
  ) {}

  add(task: JobRecord): void {
    const { id, needs, asked, cost, promise, finishedMs, revision } = task;
    const { counts, totals } = this;
    const state = shownState(task);
    counts[state] = (counts[state] ?? 0) + 1;
    if (!this.leader || rankOf(state) < rankOf(shownState(this.leader))) this.leader = task;
    totals.budget += needs.budget ?? 0;
    totals.askedBudget += asked?.budget ?? 0;
    totals.cost += cost;
    this.revision = Math.max(this.revision, revision);
    this.promise = promise &&
      this.promise && {
        kind: promise.kind === 'firm' ? this.promise.kind : 'likely',
        probability: Math.min(promise.probability, this.promise.probability),
        atSubmission: promise.atSubmission && this.promise.atSubmission,
      };
    const chance = statedChance(task);
    if (chance !== null) this.chance = Math.min(chance, this.chance ?? 1);
    const lateMs = lateMsOf(task);
    if (lateMs !== undefined) {
      this.late.tasks++;
      this.late.mostMs = Math.max(this.late.mostMs, lateMs);
    }

    const attempt = state === 'queued' ? undefined : presentAttempt(task, this.store);
    this.outcomes.add(task, attempt);
    if (attempt) this.startedMs = Math.min(this.startedMs ?? Infinity, attempt.startedMs);
    if (finishedMs !== null) this.finishedMs = Math.max(this.finishedMs ?? 0, finishedMs);
    if (isFinal(state)) return;
    this.openIds.push(id);
    this.risks.add(id, this.view.risk(id));
  }

  detail(expected: Expectation | undefined): JobDetail {
    const { totals, promise } = this;
    const leader = this.leader!;
    const risk = this.risks.of(leader.id);
    const status = jobStatus(leader, this.store);
    const array = this.outcomes.detail(leader);
    return {
      ...status,
      id: String(leader.submissionId),
      name: leader.name,
      row: null,
      hold: array.heldTasks > 0 && array.heldTasks === this.counts.queued,
      skipped: array.skippedTasks === total(Object.values(this.counts)),
      usage: this.outcomes.usage(),
      array,
      reason: status.reason && `task ${leader.id}: ${status.reason}`,
      promise: promise?.kind ?? null,
      probability: promise?.probability ?? null,
      chance: this.chance,
      expectedStartAt: status.state === 'queued' ? isoOrNull(expected?.startMs) : null,
      expectedFinishAt: isoOrNull(expected?.finishMs),
      basis: this.view.basis(this.openIds.at(-1) ?? leader.id) ?? null,
      promisedAtSubmission: promise?.atSubmission ?? false,
      atRisk: risk !== undefined,
      riskReason: risk ? `task ${risk.id}: ${risk.reason}` : null,
      asked: status.asked && {
        ...status.asked,
        budget: status.asked.budget && withoutRoundingError(totals.askedBudget),
      },
      budget: status.budget === null ? null : withoutRoundingError(totals.budget),
      cost: withoutRoundingError(totals.cost),
      startedAt: isoOrNull(this.startedMs),
      finishedAt: isFinal(leader.state) ? isoOrNull(this.finishedMs) : null,
      lateSeconds: secondsOrNull(this.late.mostMs),
      revision: this.revision,
      tasks: this.counts,
      lateTasks: this.late.tasks,
      batchJobId: null,
      node: null,
      attempts: [],
    };
  }
}

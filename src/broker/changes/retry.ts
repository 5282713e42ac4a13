import { RefusalError } from '../../api/refusal-error.ts';
import type { AskedOptions } from '../../job-options/schemas.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { isFinal } from '../../model/job.ts';
import type { BrokerParts } from '../broker.ts';
import type { Lookup } from '../queries/lookup.ts';
import { chunksOf, type Counted, type Sliced } from '../slices.ts';
import { specOf } from '../engine-specs.ts';
import { withStatementClosed } from '../history/statements.ts';
import { needsOf, type Needs } from '../../job-options/stored.ts';
import { requireFit } from '../submission/check.ts';
import { withScriptNeeds } from '../scripts/request.ts';
import type { JobRecord, Script } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { shownState } from '../queries/job-views.ts';

export function isUnsuccessful({ state }: Pick<JobRecord, 'state'>): boolean {
  return isFinal(state) && state !== 'completed';
}

/** Within a step: makes an ended job a queued one, which has yet to be admitted. */
export function resetForRetry(
  job: JobRecord,
  needs: Needs,
  store: Store,
  nowMs: number,
): JobRecord {
  const change = {
    state: 'queued',
    needs,
    reason: null,
    finishedMs: null,
    promise: null,
    asked: null,
    setbacks: null,
    submittedMs: nowMs,
    ...withStatementClosed(job, nowMs),
  } as const;
  store.updateJob(job.id, change);
  if (job.offers) store.dropOffers(job.submissionId);
  return { ...job, ...change, offers: null };
}

/** The tasks of one submission that are to run again. */
interface Retried {
  readonly id: string;
  readonly taskIds: string[];
  readonly script: Script | null;
  /** The new budget, for these tasks together. */
  budget: number | undefined;
  /** Whether the budget was given for the whole array, whose other tasks keep their part of it. */
  sharesBudget: boolean;
}

/** One request to run jobs again. It is checked in full before anything is changed. */
export class Retry {
  private readonly ids = new Set<string>();
  private readonly submissions: Retried[] = [];

  constructor(
    private readonly parts: BrokerParts,
    private readonly changes: AskedOptions,
  ) {}

  /** @param named canonical ids. */
  *check(named: readonly string[], lookup: Lookup): Sliced {
    const { store } = this.parts;
    for (const id of named) {
      if (!store.progressOf([id])[0]?.unsuccessful) {
        throw new GridlarkError(
          'conflict',
          `job ${id} is ${shownState(store.leadingTask(id))}; only a job that ended without completing can be retried`,
        );
      }
      yield 1;
    }
    const whole = new Set(named);
    for (const page of lookup.pages(named)) {
      for (const job of page.filter(isUnsuccessful)) this.add(job, whole);
      yield page.length;
    }
    for (const submission of this.submissions) {
      yield* this.requireDependencies(submission);
      if (submission.sharesBudget) yield* this.leaveBudgetForOthers(submission);
      yield* this.requireFit(submission);
      yield* this.requireFirmPromise(submission);
    }
  }

  /** Within steps. Returns the ids of the jobs that were queued again. */
  *apply(): Counted<string[]> {
    const { scheduler, store } = this.parts;
    for (const submission of this.submissions) {
      yield* scheduler.writeDrops();
      // A new budget for a whole array also covers its other tasks: each keeps what it has spent or still may.
      for (const others of submission.sharesBudget ? this.othersIn(submission) : []) {
        for (const job of others)
          store.updateJob(job.id, { needs: { ...job.needs, budget: budgetKeptBy(job) } });
        yield others.length;
      }
      for (const ids of chunksOf(submission.taskIds)) {
        const jobs = ids.flatMap((id) => store.job(id) ?? []).filter(isUnsuccessful);
        scheduler.admit(
          jobs.map((job) =>
            resetForRetry(job, this.newNeeds(job, submission), store, scheduler.stepMs),
          ),
        );
        yield ids.length;
      }
    }
    return [...this.ids];
  }

  private add(job: JobRecord, named: ReadonlySet<string>): void {
    if (job.forwardedAs !== null)
      throw badInput(`job ${job.id} came from a partner; retry it where it was submitted`);
    if (job.needs.terminal)
      throw badInput(`job ${job.id} was a shell; open another with "gridlark shell"`);
    const id = String(job.submissionId);
    const { budget } = this.changes;
    const sharesBudget = budget !== undefined && named.has(id);
    if (this.submissions.at(-1)?.id !== id) {
      const script = this.parts.store.script(job.submissionId);
      this.submissions.push({ id, taskIds: [], script, budget, sharesBudget });
    }
    this.submissions.at(-1)!.taskIds.push(job.id);
    this.ids.add(job.id);
  }

  private *requireDependencies({ id, taskIds }: Retried): Sliced {
    const { store } = this.parts;
    const progress = store.progressOf(store.job(taskIds[0]!)?.after ?? []);
    for (const dependency of progress.filter((each) => each.unsuccessful)) {
      for (const page of store.pages({ id: dependency.id })) {
        const blocker = page.find((job) => isUnsuccessful(job) && !this.ids.has(job.id));
        if (blocker) {
          throw new GridlarkError(
            'conflict',
            `job ${id} depends on job ${blocker.id}, which is ${blocker.state}; retry that too`,
          );
        }
        yield page.length;
      }
    }
  }

  private *leaveBudgetForOthers(submission: Retried): Sliced {
    for (const others of this.othersIn(submission)) {
      for (const job of others)
        submission.budget = Math.max(0, submission.budget! - (budgetKeptBy(job) ?? 0));
      yield others.length;
    }
  }

  private *requireFit(submission: Retried): Sliced {
    const { scheduler, fleet, access, store } = this.parts;
    for (const id of submission.taskIds) {
      const job = store.job(id);
      if (!job) continue;
      const again = { ...job, needs: this.newNeeds(job, submission), setbacks: null };
      requireFit(specOf(again, access.of(job)), `job ${id}`, scheduler.engine, fleet);
      yield 1;
    }
  }

  /** It cannot count the other jobs of this request, so the scheduler may still reject a job. */
  private *requireFirmPromise(submission: Retried): Sliced {
    const { scheduler, quoter, access, store, clock } = this.parts;
    const job = store.job(submission.taskIds[0]!);
    const needs = job && this.newNeeds(job, submission);
    if (!job || !needs?.firm) return;
    const nowMs = clock.now();
    const again = { ...job, needs, setbacks: null, offers: null, submittedMs: nowMs };
    const awaited = job.after.filter((id) => {
      const { awaited, failed } = scheduler.dependencyStatus([id]);
      return awaited.length > 0 && failed === undefined;
    });
    const spec = { ...specOf(again, access.of(again), awaited), id: 'new' };
    const draft = { spec, tasks: submission.taskIds.length };
    const { answer } = yield* quoter.negotiate(draft, { onRefusal: 'offer' }, nowMs);
    if (answer.refusal === null) return;
    const message = `job ${submission.id} needs a firm promise, and ${answer.refusal}`;
    throw new RefusalError(message, answer.offers, answer.basis);
  }

  private *othersIn({ id }: Retried): Iterable<JobRecord[]> {
    for (const page of this.parts.store.pages({ id }))
      yield page.filter((job) => !this.ids.has(job.id));
  }

  private newNeeds({ needs }: JobRecord, { budget, taskIds, script }: Retried): Needs {
    const changed = needsOf({ ...this.changes, budget }, taskIds.length, needs);
    return withScriptNeeds(changed, script, this.changes, needs);
  }
}

function budgetKeptBy({ state, cost, needs }: JobRecord): number | undefined {
  return isFinal(state) ? cost : needs.budget;
}

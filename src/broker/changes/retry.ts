import { RefusalError } from '../../api/refusal-error.ts';
import type { RetryOptions } from '../../api/schemas.ts';
import type { AskedOptions } from '../../job-options/schemas.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { listSome } from '../../model/words.ts';
import type { BrokerParts } from '../broker.ts';
import type { Lookup } from '../queries/lookup.ts';
import { chunksOf, type Counted, type Sliced } from '../slices.ts';
import { specOf } from '../engine-specs.ts';
import { withStatementClosed } from '../history/statements.ts';
import { needsOf, type Needs } from '../../job-options/stored.ts';
import { requireFit } from '../submission/check.ts';
import { withScriptNeeds } from '../scripts/request.ts';
import { isUnsuccessful, type JobRecord, type Script } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { shownState } from '../queries/job-views.ts';
import { dependenciesOf, waitsByTask } from '../dispatch/dependency-status.ts';
import { DroppedDependants } from './dropped-dependants.ts';
import { budgetLeft, fixOthersBudgets } from './shared-budget.ts';
import { waitAgainFor } from './wait-again.ts';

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
    skipped: 0,
    nextNeeds: null,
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
  readonly changes: AskedOptions;
  /** The new budget, for these tasks together. */
  budget: number | undefined;
  /** Whether the budget was given for the whole array, whose other tasks keep their part of it. */
  sharesBudget: boolean;
}

/** One request to run jobs again. It is checked in full before anything is changed. */
export class Retry {
  private readonly ids = new Set<string>();
  private readonly byId = new Map<string, Retried>();

  constructor(
    private readonly parts: BrokerParts,
    private readonly changes: AskedOptions,
    private readonly options: RetryOptions = {},
  ) {}

  /** In the order of submission, so that each follows its dependencies. */
  private get submissions(): Retried[] {
    return [...this.byId.values()].sort((a, b) => Number(a.id) - Number(b.id));
  }

  /** The ids of the cancelled jobs that could run again along with those named. */
  *dependants(named: readonly string[], lookup: Lookup): Sliced<string[]> {
    yield* this.choose(named, lookup, this.changes);
    return yield* new DroppedDependants(this.ids, this.parts.store).find(lookup.restrict({}));
  }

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
    // The changes were meant for the jobs that were named.
    if (this.options.dependants) yield* this.choose(yield* this.dependants(named, lookup), lookup);
    else yield* this.choose(named, lookup, this.changes);
    if (this.ids.size === 0 && named.length > 0)
      throw new GridlarkError(
        'conflict',
        `nothing in ${listSome(named)} has failed; what did not complete was cancelled`,
      );
    for (const submission of this.submissions) {
      yield* this.requireDependencies(submission);
      if (submission.sharesBudget)
        submission.budget = yield* budgetLeft(
          submission.budget!,
          submission.id,
          this.ids,
          this.parts,
        );
      yield* this.requireFit(submission);
      yield* this.requireFirmPromise(submission);
    }
  }

  /** Within steps. Returns the ids of the jobs that were queued again. */
  *apply(): Counted<string[]> {
    const { scheduler, store } = this.parts;
    for (const submission of this.submissions) {
      yield* scheduler.writeDrops();
      if (submission.sharesBudget) yield* fixOthersBudgets(submission.id, this.ids, this.parts);
      for (const ids of chunksOf(submission.taskIds)) {
        const jobs = ids.flatMap((id) => store.job(id) ?? []).filter(isUnsuccessful);
        scheduler.admit(
          jobs.map((job) =>
            resetForRetry(job, this.newNeeds(job, submission), store, scheduler.stepMs),
          ),
        );
        scheduler.engine.onRetried(submission.id);
        yield ids.length;
      }
    }
    yield* waitAgainFor(new Set([...this.byId.keys()].map(Number)), this.parts);
    return [...this.ids];
  }

  /** @param changes are given for the jobs that the request names, and not for their dependants. */
  private *choose(ids: readonly string[], lookup: Lookup, changes?: AskedOptions): Sliced {
    const named = new Set(ids);
    const isLeft = (job: JobRecord) =>
      changes && this.options.failedOnly && job.state === 'cancelled';
    for (const page of lookup.pages(ids)) {
      for (const job of page.filter(isUnsuccessful))
        if (!isLeft(job) && !this.ids.has(job.id)) this.add(job, named, changes ?? {});
      yield page.length;
    }
  }

  private add(job: JobRecord, named: ReadonlySet<string>, changes: AskedOptions): void {
    if (job.forwardedAs !== null)
      throw badInput(`job ${job.id} came from a partner; retry it where it was submitted`);
    if (job.needs.terminal)
      throw badInput(`job ${job.id} was a shell; open another with "gridlark shell"`);
    const id = String(job.submissionId);
    const { budget } = changes;
    const sharesBudget = budget !== undefined && named.has(id);
    if (!this.byId.has(id)) {
      const script = this.parts.store.script(job.submissionId);
      this.byId.set(id, { id, taskIds: [], script, changes, budget, sharesBudget });
    }
    this.byId.get(id)!.taskIds.push(job.id);
    this.ids.add(job.id);
  }

  private *requireDependencies({ id, taskIds }: Retried): Sliced {
    const { store } = this.parts;
    const first = store.job(taskIds[0]!);
    if (!first) return;
    const needed = new Set<string>();
    for (const taskId of waitsByTask(first) ? taskIds : [first.id]) {
      const task = first.task === null ? null : Number(taskId.split('.')[1]);
      for (const [other, kind] of dependenciesOf({ ...first, task }, store)) {
        if (kind === 'after') needed.add(other);
        if (kind === 'afterFailure' && store.progressOf([other]).length === 0)
          throw new GridlarkError(
            'conflict',
            `job ${id} runs only if job ${other} fails, and that has completed`,
          );
      }
      yield 1;
    }
    for (const dependency of store.progressOf([...needed]).filter((each) => each.unsuccessful)) {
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
    const awaited = scheduler.dependencyStatus({ ...job, task: null });
    const spec = { ...specOf(again, access.of(again), awaited), id: 'new' };
    const draft = { spec, tasks: submission.taskIds.length };
    const { answer } = yield* quoter.negotiate(draft, { onRefusal: 'offer' }, nowMs);
    if (answer.refusal === null) return;
    const message = `job ${submission.id} needs a firm promise, and ${answer.refusal}`;
    throw new RefusalError(message, answer.offers, answer.basis);
  }

  private newNeeds({ needs }: JobRecord, { budget, taskIds, script, changes }: Retried): Needs {
    // To retry a job that was cancelled while it was held is to ask for it to run.
    const { hold = false } = changes;
    const changed = needsOf({ ...changes, budget, hold }, taskIds.length, needs);
    return withScriptNeeds(changed, script, changes, needs);
  }
}

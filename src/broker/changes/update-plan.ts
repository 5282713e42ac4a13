import type { CounterOffer, UpdateRequest } from '../../api/schemas.ts';
import type { Needs } from '../../job-options/stored.ts';
import { submissionNumberOf } from '../../model/array.ts';
import { awaitingOf, DEPENDENCY_KINDS } from '../../model/dependencies.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { filled } from '../../model/sweep.ts';
import type { BrokerParts } from '../broker.ts';
import { reasonForDrop } from '../dispatch/dependency-status.ts';
import { specOf } from '../engine-specs.ts';
import { shownState } from '../queries/job-views.ts';
import type { Counted } from '../slices.ts';
import { waitsAtSite, type JobRecord, type Script, type Submission } from '../store/records.ts';
import { requireFit } from '../submission/check.ts';
import { budgetLeft, fixOthersBudgets } from './shared-budget.ts';
import { canStayAtSite, updateOf, type JobUpdate } from './wanted-change.ts';

/** Which jobs an update changes, and how. */
export class UpdatePlan {
  /** In our queue, or to be taken back from a site's. */
  waiting: JobUpdate[] = [];
  /** To be changed where they are. */
  atSites: JobUpdate[] = [];
  /** How many cannot be changed, since they are running. */
  begun = 0;
  /** What changes for the whole submission. */
  readonly shared: Partial<Pick<Submission, 'name' | 'maxRunning' | 'after' | 'afterKinds'>>;
  private changes: UpdateRequest['changes'];
  private readonly script: Script | null;
  /** How many tasks share a new budget. */
  private tasks = 1;
  private sharesBudget: boolean;

  constructor(
    private readonly parts: BrokerParts,
    private readonly id: string,
    private readonly request: UpdateRequest,
  ) {
    const { name, maxRunning, budget } = (this.changes = request.changes);
    const lists = request.changes;
    this.script = parts.store.script(submissionNumberOf(id));
    this.sharesBudget = budget !== undefined && !id.includes('.');
    this.shared = {
      ...(name !== undefined && { name }),
      ...(maxRunning !== undefined && { maxRunning }),
      ...(DEPENDENCY_KINDS.some((kind) => lists[kind]) && awaitingOf(lists)),
    };
  }

  get ids(): string[] {
    return [...this.waiting, ...this.atSites].map(({ job }) => job.id);
  }

  get statesDeadline(): boolean {
    return this.changes.deadline !== undefined;
  }

  /** Whether it changes something that all the submission's jobs share. */
  get changesAll(): boolean {
    return Object.keys(this.shared).length > 0;
  }

  /** Whether it changes what the jobs wait for. */
  get changesWaits(): boolean {
    return 'after' in this.shared || 'maxRunning' in this.shared;
  }

  updateOf(job: JobRecord): JobUpdate {
    return updateOf(job, this.changes, { tasks: this.tasks, script: this.script });
  }

  /** The needs that the job would have had without a counter-offer. */
  askedFor(job: JobRecord): Needs {
    return updateOf(job, this.request.changes, { tasks: this.tasks, script: this.script }).needs;
  }

  /** Finds the jobs, and throws unless they can all be changed so. It writes nothing. */
  *check(): Counted {
    const { store } = this.parts;
    const { id } = this;
    if (this.changesAll && id.includes('.'))
      throw badInput(
        `a task shares its name, its dependencies and its cap with its array; update job ${submissionNumberOf(id)}`,
      );
    let unfinished = 0;
    for (const page of store.pages({ id, unfinished: true })) {
      unfinished += page.length;
      for (const job of page) this.add(job);
      yield page.length;
    }
    if (unfinished === 0)
      throw new GridlarkError(
        'conflict',
        `job ${id} has ended (${shownState(store.leadingTask(id))}); "gridlark retry" runs a job again with other options`,
      );
    if (this.begun > 0 && this.ids.length === 0)
      throw new GridlarkError(
        'conflict',
        `job ${id} is running, so only its priority, deadline, retries and requeue can change; cancel it, and retry it with the new options`,
      );
    this.tasks = Math.max(1, this.waiting.length);
    if (this.sharesBudget) {
      const budget = yield* budgetLeft(this.changes.budget!, id, new Set(this.ids), this.parts);
      this.changes = { ...this.changes, budget };
    }
    yield* this.replan();
    this.requireDependencies();
  }

  /** @param changes whose budget is for the jobs that are changed. */
  *takeOffer({
    deadline = this.changes.deadline,
    budget = this.changes.budget,
  }: CounterOffer['changes']): Counted {
    this.changes = { ...this.changes, deadline, budget };
    yield* this.replan();
  }

  /** Within steps. */
  *changeSubmission(): Counted {
    const { store } = this.parts;
    const { id, shared } = this;
    if (this.sharesBudget) yield* fixOthersBudgets(id, new Set(this.ids), this.parts);
    if (!this.changesAll) return;
    const [first] = store.jobs({ id, limit: 1 });
    const submission = { ...first!, ...shared };
    store.updateSubmission(submission.submissionId, submission);
    store.setDependencies(submission.submissionId, submission);
    for (const page of shared.name !== undefined && submission.row ? store.pages({ id }) : []) {
      for (const job of page) store.updateJob(job.id, { taskName: filled(submission.name, job) });
      yield page.length;
    }
  }

  private add(job: JobRecord): void {
    if (job.forwardedAs !== null)
      throw badInput(`job ${job.id} came from a partner; change it where it was submitted`);
    const update = this.updateOf(job);
    const isAtSite = job.state === 'running';
    if (update.changed.length === 0 && !this.changesAll && !this.sharesBudget) return;
    if (isAtSite && canStayAtSite(update, this.parts) && !this.sharesBudget)
      this.atSites.push(update);
    else if (!isAtSite || waitsAtSite(job)) this.waiting.push(update);
    else this.begun++;
  }

  /** Works out the waiting jobs' needs again, and throws unless each fits some pool. */
  private *replan(): Counted {
    const { scheduler, fleet, access } = this.parts;
    const checked = new Set<string>();
    for (const [index, { job }] of this.waiting.entries()) {
      const { needs } = (this.waiting[index] = this.updateOf(job));
      const key = JSON.stringify([needs, job.cost]);
      if (!checked.has(key)) {
        const changed = { ...job, needs, setbacks: null };
        const spec = specOf(changed, access.of(changed));
        // A quote refuses a budget that buys no time, and offers one that does.
        const isQuoted = !this.request.bestEffort && !needs.hold;
        requireFit(
          isQuoted ? { ...spec, budget: undefined } : spec,
          `job ${job.id}`,
          scheduler.engine,
          fleet,
        );
      }
      checked.add(key);
      yield 1;
    }
  }

  /** Throws unless the jobs can wait for any new dependencies. */
  requireDependencies(): void {
    const { after, afterKinds } = this.shared;
    if (!after) return;
    const later = after.find((other) => submissionNumberOf(other) >= submissionNumberOf(this.id));
    if (later)
      throw badInput(`job ${this.id} can wait only for earlier jobs, and not for job ${later}`);
    const { store, scheduler } = this.parts;
    const [atSite] = store.jobs({ id: this.id, state: 'running', limit: 1 });
    if (atSite)
      throw new GridlarkError(
        'conflict',
        `job ${atSite.id} is already at a site, so it can wait for nothing more`,
      );
    const { drop } = scheduler.dependencyStatus({ after, afterKinds });
    if (drop)
      throw new GridlarkError('conflict', `job ${this.id} would never run: ${reasonForDrop(drop)}`);
  }
}

import { createHash } from 'node:crypto';
import { RefusalError } from '../../api/refusal-error.ts';
import type { JobReceipt, JobRequest, QuoteAnswer } from '../../api/schemas.ts';
import { withChanges } from '../../engine/quotes/negotiation.ts';
import { awaitingOf } from '../../model/dependencies.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { hasTerms, type JobSpec } from '../../model/job.ts';
import { usesBrokersAccount } from '../../sites/kinds.ts';
import type { Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import { describesThisMachine } from '../attempts/environment.ts';
import { waitsByTask } from '../dispatch/dependency-status.ts';
import { secondsOrNull } from '../queries/job-views.ts';
import { Lookup } from '../queries/lookup.ts';
import { viewOf } from '../queries/submission-view.ts';
import type { Sliced } from '../slices.ts';
import { draftSpec, taskSpecs, type Draft } from '../engine-specs.ts';
import {
  taskAt,
  taskCount,
  termsOf,
  type Idempotency,
  type NewSubmission,
} from '../store/records.ts';
import { outlineOf, waitsOf, type Answer } from './answers.ts';
import type { Arrival } from './arrivals.ts';
import { RequestChecker, type PartnerContext } from './check.ts';
import { partnerViews } from './partner-offers.ts';
import { isLarge } from './quotes.ts';

/** What is known of a submission besides its request's body. */
export interface SubmitContext extends PartnerContext {
  /** Sent again with the same key, it queues nothing and gets the first job's receipt. */
  readonly idempotencyKey?: string;
  /** Called just before the job is stored. If it returns false, the request fails as a conflict. */
  readonly isWanted?: () => boolean;
}

/** One request for a job or an array. It is checked, negotiated, stored and admitted, in that order. */
export class SubmitRequest {
  /** The answer of the last quote, if there was one. */
  private answer: Answer | undefined;
  /** The answer to the terms as asked, if its first counter-offer was taken in their place. */
  private refused: Answer | undefined;
  private notes: Pick<QuoteAnswer, 'likeRunSeconds' | 'localVariables' | 'openEnd'> = {
    likeRunSeconds: null,
  };

  constructor(
    private readonly parts: BrokerParts,
    private readonly caller: Caller,
    private readonly request: JobRequest,
    private readonly context: SubmitContext,
  ) {}

  /** What submitting it would give. Nothing is stored. */
  async quote(): Promise<QuoteAnswer> {
    const { scheduler, slicer, quoter, clock } = this.parts;
    const submission = await this.check({ negotiable: true });
    const { drop } = scheduler.dependencyStatus({ ...submission, ...taskAt(submission, 0) });
    if (drop && !waitsByTask(submission))
      throw new GridlarkError(
        'conflict',
        `the job would never run: job ${drop.dependency} did not ${drop.skipped ? 'fail' : 'complete'}`,
      );
    const nowMs = clock.now();
    const { answer } = await slicer.run(
      quoter.negotiate(
        this.draft(submission, nowMs),
        { onRefusal: 'offer', forecast: true },
        nowMs,
      ),
    );
    const partners = partnerViews(this.context.offers ?? [], nowMs);
    const waits = waitsOf(this.firstTask(submission), scheduler.engine, clock.now());
    return {
      ...answer,
      partners,
      waits,
      likeRunSeconds: this.secondsBeyondLimit(submission),
      localVariables: this.localVariables(submission),
    };
  }

  /** Queues it on terms that can be met, or throws a refusal with the counter-offers. */
  async submit(): Promise<JobReceipt> {
    const { request, caller } = this;
    const { locks, slicer } = this.parts;
    if (request.bestEffort && request.acceptOffer)
      throw badInput('choose one of bestEffort and acceptOffer');
    if (request.bestEffort && request.firm) throw badInput('choose one of bestEffort and firm');
    const { idempotencyKey: key } = this.context;
    const idempotency = key === undefined ? undefined : { key, digest: digestOf(request) };
    const lock = key === undefined ? [] : [JSON.stringify(['key', caller.member, key])];
    if (request.singleton) lock.push(JSON.stringify(['singleton', caller.member]));
    const { id, repeated } = await locks.hold(lock, async () => {
      const known = idempotency && (await slicer.run(this.earlier(idempotency)));
      return { id: known ?? (await this.queue(idempotency)), repeated: known !== undefined };
    });
    return this.receipt(id, repeated);
  }

  private async queue(idempotency: Idempotency | undefined): Promise<number> {
    const { arrivals, locks } = this.parts;
    const negotiable = !this.request.bestEffort;
    const submission = { ...(await this.check({ negotiable })), idempotency };
    const binding = negotiable && hasTerms(submission.needs);
    // A large array's quote holds nothing until it is admitted, so two could be granted the same room.
    const lock = binding && isLarge(taskCount(submission)) ? ['large'] : [];
    const id = await locks.hold(lock, () =>
      arrivals.receive(this.caller, (arrival) => this.steps(submission, binding, arrival)),
    );
    if (id !== undefined) return id;
    const { refusal, offers = [], basis } = this.answer ?? {};
    throw refusal
      ? new RefusalError(refusal, offers, basis)
      : new GridlarkError('conflict', 'the job was taken back before it was queued');
  }

  /** Negotiates, stores and admits. Unless the array is large, the last quote and all that follows share one step. */
  private *steps(asked: NewSubmission, binding: boolean, arrival: Arrival): Sliced {
    const agreed = binding ? yield* this.negotiate(asked, this.request.acceptOffer) : asked;
    if (!agreed || this.context.isWanted?.() === false) return;
    this.notes = {
      likeRunSeconds: this.secondsBeyondLimit(agreed),
      localVariables: this.localVariables(agreed),
      openEnd: this.parts.scheduler.engine.whyOpenEnded(this.firstTask(agreed)),
    };
    const { firstId } = arrival.open(1, this.request);
    yield* arrival.add(firstId, agreed);
    yield* arrival.finish();
  }

  private async check(options: { negotiable: boolean }): Promise<NewSubmission> {
    const { parts, caller, request } = this;
    const checker = new RequestChecker(parts, caller, { ...this.context, ...request });
    const checked = checker.check(request, options);
    const dependencies = async () => {
      const lists = await parts.slicer.run(new Lookup(parts, caller).settledLists(request));
      const namesakes = request.singleton
        ? parts.store.unfinishedNamed(checked.name, caller.member)
        : [];
      const afterAny = [
        ...lists.afterAny,
        ...namesakes.filter((id) => !lists.afterEach.includes(id)),
      ];
      return awaitingOf({ ...lists, afterAny });
    };
    const awaiting = await dependencies();
    const waits = awaiting.after.length > 0;
    // As in Slurm, the tasks of an array are jobs of the same name too.
    const maxRunning = request.singleton && checked.tasks ? 1 : checked.maxRunning;
    const submission = await checker.withWork({ ...checked, ...awaiting, maxRunning });
    const measured = await checker.measureInputs(submission, waits);
    // A dependency may have been pruned meanwhile.
    return waits ? { ...measured, ...(await dependencies()) } : measured;
  }

  /** The submission on terms that can be met, if there are any that the request allows. */
  private *negotiate(asked: NewSubmission, acceptOffer = false): Sliced<NewSubmission | undefined> {
    const { scheduler, quoter } = this.parts;
    const draft = this.draft(asked, scheduler.stepMs);
    const onRefusal = acceptOffer ? 'accept' : 'offer';
    const { answer, verdict, changes } = yield* quoter.negotiate(draft, { onRefusal });
    this.answer = answer;
    if (verdict !== 'amended') return verdict === 'granted' ? asked : undefined;
    this.refused = answer;
    const needs = withChanges(asked.needs, changes, draft.tasks);
    // Other steps ran during the search, so the offer is quoted again in the step that stores it.
    return yield* this.negotiate({ ...asked, needs, asked: termsOf(asked.needs) });
  }

  private draft(submission: NewSubmission, nowMs: number): Draft {
    const { scheduler, access } = this.parts;
    const tasks = taskCount(submission);
    const spec = draftSpec(
      submission,
      access.of(submission),
      nowMs,
      scheduler.dependencyStatus(submission),
    );
    // A large array is quoted as if each task waited for all of the other array, which is never too hopeful.
    const awaiting =
      waitsByTask(submission) && !isLarge(tasks)
        ? submission.tasks?.map((task) => scheduler.dependencyStatus({ ...submission, task }))
        : undefined;
    const source = (submission.arguments ?? submission.rows) && submission;
    return { spec, tasks, source, awaiting };
  }

  private firstTask(submission: NewSubmission): JobSpec {
    return taskSpecs({ ...this.draft(submission, this.parts.clock.now()), tasks: 1 })[0]!;
  }

  /** How long like runs took, if that is longer than the limit. An array is judged by its first task. */
  private secondsBeyondLimit(submission: NewSubmission): number | null {
    const { scheduler } = this.parts;
    if (!scheduler.makesPromises || submission.needs.limitMs === undefined) return null;
    return secondsOrNull(scheduler.engine.runBeyondLimitMs(this.firstTask(submission)));
  }

  /** The variables of the submitter's shell that the job names, if it may run where they do not go. */
  private localVariables(submission: NewSubmission): string[] | undefined {
    const { needs, sendsEnvironment, surroundings, script } = submission;
    const { engine } = this.parts.scheduler;
    const exported = String(script?.options?.export ?? '').split(/[,=]/);
    const names = (surroundings?.variables ?? [])
      .map((assignment) => assignment.split('=')[0]!)
      .filter(
        (name) => !describesThisMachine(name) && !needs.env?.[name] && !exported.includes(name),
      );
    if (sendsEnvironment || names.length === 0) return undefined;
    const refusals = engine.filter(this.firstTask(submission));
    const others = engine.pools.filter(
      ({ index, site }) => !refusals[index] && !usesBrokersAccount(site),
    );
    const missing = names.filter((name) => others.some(({ site }) => !site.reach?.env?.[name]));
    return missing.length > 0 ? missing : undefined;
  }

  /** The submission that was made under this key, if there is one. */
  private *earlier({ key, digest }: Idempotency): Sliced<number | undefined> {
    const { store, arrivals } = this.parts;
    const find = () => store.submissionByKey(this.caller.member, key);
    const known = find();
    if (known) yield* arrivals.settled(known.id);
    if (!known || !find()) return undefined;
    if (known.digest === digest) return known.id;
    throw new GridlarkError(
      'conflict',
      `that idempotency key was used for job ${known.id}, which runs something else; use a new key`,
    );
  }

  /** The answer to the request. The promise is read from the jobs' records, so it is the one that they hold. */
  private async receipt(id: number, repeated: boolean): Promise<JobReceipt> {
    const { answer, refused } = this;
    const { scheduler, slicer, clock } = this.parts;
    const { detail, expected } = await slicer.run(viewOf(String(id), this.parts));
    const { promise, probability, chance, asked } = detail;
    const outline = {
      ...(answer?.expectedFinishAt ? answer : outlineOf({ forecast: expected })),
      promise,
      probability,
      chance,
      basis: answer?.basis ?? detail.basis,
    };
    // A repeated request finds only the record of the offer that the first one took.
    const changes = asked && {
      deadline: asked.deadline === detail.deadline ? undefined : (detail.deadline ?? undefined),
      budget: asked.budget === detail.budget ? undefined : (detail.budget ?? undefined),
    };
    return {
      ...detail,
      answer: {
        ...outline,
        partners: partnerViews(this.context.offers ?? [], clock.now()),
        ...this.notes,
        policyPromises: scheduler.makesPromises,
        refusal: refused?.refusal ?? (asked && 'the terms as asked were refused'),
        offers: refused?.offers.slice(0, 1) ?? (changes ? [{ ...outline, changes }] : []),
      },
      repeated,
    };
  }
}

/** A digest of what is run. It leaves out the terms, because a deadline such as `3h` differs on every try. */
function digestOf({
  command,
  array,
  arguments: own,
  sweep,
  script,
  directory,
}: JobRequest): string {
  const identity = JSON.stringify([command, array, own ?? sweep, script?.text, directory]);
  return createHash('sha256').update(identity).digest('hex');
}

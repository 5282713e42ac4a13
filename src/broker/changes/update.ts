import { RefusalError } from '../../api/refusal-error.ts';
import type { UpdateReceipt, UpdateRequest } from '../../api/schemas.ts';
import { submissionIdOf, submissionNumberOf } from '../../model/array.ts';
import { GridlarkError } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import { viewOf } from '../queries/submission-view.ts';
import { chunksOf, inWholeSlices, type Counted, type Sliced } from '../slices.ts';
import { termsOf, waitsAtSite, type JobRecord } from '../store/records.ts';
import { outlineOf, type Answer } from '../submission/answers.ts';
import { changeAtSite, whyDeadlineIsRefused } from './deadline-at-site.ts';
import { withNewNeeds } from './new-needs.ts';
import { draftsFor } from './update-drafts.ts';
import { UpdatePlan } from './update-plan.ts';
import { canStayAtSite, isNeutral, leavesPromises } from './wanted-change.ts';

/** How long a request waits for sites to give back the jobs in their queues. */
const RECALL_MS = 45 * SECOND_MS;

/** One request to change a job, a task or an array. It is checked and quoted before anything is changed. */
export class Update {
  private readonly plan: UpdatePlan;
  /** The answer to the terms as asked, if its first counter-offer was taken in their place. */
  private refused: Answer | undefined;
  /** Whether every promise stands as it is. */
  private isHarmless = false;
  /** The jobs that wait for those that are changed, if any of them has a deadline to answer. */
  private dependants: string[] = [];
  private readonly promised = new Set<string>();
  private readonly recalled: string[] = [];
  private readonly counts = { changed: 0, begun: 0, unsettled: 0 };

  /** @param id and the dependencies among the changes are canonical. */
  constructor(
    private readonly parts: BrokerParts,
    private readonly id: string,
    private readonly request: UpdateRequest,
  ) {
    this.plan = new UpdatePlan(parts, id, request);
  }

  async run(): Promise<UpdateReceipt> {
    const { dispatcher, slicer } = this.parts;
    const error = await dispatcher.change(this.steps());
    if (error) throw error;
    if (this.recalled.length > 0) {
      await this.awaitRecalled();
      await dispatcher.change(inWholeSlices(this.answerDependants()));
    }
    return slicer.run(this.receipt());
  }

  /** Gives the error and does not throw it, since a step that fails rebuilds the engine. */
  private *steps(): Sliced<GridlarkError | undefined> {
    try {
      yield* this.parts.scheduler.writeDrops();
      yield* inWholeSlices(this.plan.check());
      this.findDependants();
      if (!this.request.bestEffort) yield* this.negotiate();
      else this.requireNoneFirm();
      // Other steps may have run during the quote.
      this.plan.requireDependencies();
    } catch (error) {
      if (error instanceof GridlarkError) return error;
      throw error;
    }
    yield* inWholeSlices(this.apply());
    return undefined;
  }

  private findDependants(): void {
    const { waiting, atSites, changesWaits } = this.plan;
    const dependants = this.parts.scheduler.engine.dependantsOf(waiting.map(({ job }) => job.id));
    const promised = [...[...waiting, ...atSites].map(({ job }) => job), ...dependants].filter(
      ({ promise }) => promise,
    );
    const anyLikely = promised.some(({ promise }) => promise?.kind === 'likely');
    for (const { id } of promised) this.promised.add(id);
    this.isHarmless = !changesWaits && waiting.every((each) => leavesPromises(each, anyLikely));
    if (!this.isHarmless && dependants.some(({ deadlineMs }) => deadlineMs < Infinity))
      this.dependants = dependants.map(({ id }) => id);
  }

  /** Throws a refusal unless the new terms can be met, and the promises that rest on these jobs made again. */
  private *negotiate(acceptsOffer = this.request.acceptOffer): Sliced {
    const { parts, plan } = this;
    for (const update of plan.atSites) {
      const refusal = whyDeadlineIsRefused(update, parts);
      if (refusal) throw new RefusalError(refusal, []);
      yield 0;
    }
    // To hold a job is to give up its promise.
    if (this.isHarmless || plan.waiting.every(({ needs }) => needs.hold)) return;
    const drafts = yield* inWholeSlices(draftsFor(plan, this.dependants, parts));
    if (drafts.length === 0) return;
    const ids = plan.waiting.map(({ job }) => job.id);
    const replaced = [...ids, ...parts.scheduler.engine.dependantsOf(ids).map(({ id }) => id)];
    const { answer, verdict } = yield* parts.quoter.inPlaceOf(replaced, drafts, {
      onRefusal: 'offer',
    });
    if (verdict === 'granted') return;
    const [offer] = answer.offers;
    // The basis of several drafts names their programs, and a dependant may be another user's.
    const basis = drafts.length === 1 ? answer.basis : null;
    if (!acceptsOffer || !offer) throw new RefusalError(answer.refusal!, answer.offers, basis);
    this.refused = answer;
    yield* inWholeSlices(plan.takeOffer(offer.changes));
    yield* this.negotiate(false);
  }

  private requireNoneFirm(): void {
    if (this.isHarmless) return;
    const { engine } = this.parts.scheduler;
    const firm = [
      ...this.plan.waiting.map(({ job, needs }) => ({
        id: job.id,
        firm: needs.firm,
        hold: needs.hold,
      })),
      ...this.dependants.flatMap((id) => engine.job(id) ?? []),
    ].find(({ firm, hold }) => firm && !hold);
    if (firm)
      throw new GridlarkError(
        'conflict',
        `job ${firm.id} needs a firm promise, so it cannot run as best effort; update it with --no-firm`,
      );
  }

  private *apply(): Counted {
    const { plan, parts } = this;
    yield* plan.changeSubmission();
    for (const ids of chunksOf(plan.ids)) {
      // A job may have moved on since it was checked.
      const jobs = this.records(ids).filter(({ finishedMs }) => finishedMs === null);
      parts.scheduler.resubmit(jobs.flatMap((job) => this.change(job)));
      yield ids.length;
    }
    this.counts.begun += plan.begun;
    yield* this.answerDependants();
  }

  /** Returns the job's new record, if it is in our queue and the engine is to hear of it. */
  private change(job: JobRecord): JobRecord[] {
    const { parts, counts } = this;
    const { store, scheduler } = parts;
    const update = this.plan.updateOf(job);
    const { needs } = update;
    if (job.state === 'running') {
      if (canStayAtSite(update, parts)) {
        changeAtSite(update, parts);
        counts.changed++;
      } else if (waitsAtSite(job)) {
        scheduler.recall(job, needs);
        this.recalled.push(job.id);
      } else counts.begun++;
      return [];
    }
    counts.changed++;
    const staysPut = this.isHarmless && isNeutral(update) && !this.plan.changesAll;
    if (staysPut || (this.isHarmless && (job.promise ?? job.reservation))) {
      store.updateJob(job.id, { needs });
      return staysPut ? [] : [{ ...job, needs }];
    }
    const changed = withNewNeeds(job, needs, store, scheduler.stepMs);
    if (this.refused) store.updateJob(job.id, { asked: termsOf(this.plan.askedFor(job)) });
    return [changed];
  }

  /** Those that were quoted are answered first, so that no other takes the room that was found for them. */
  private *answerDependants(): Counted {
    const { store, scheduler } = this.parts;
    const isQuoted = ({ id, needs }: JobRecord) => this.promised.has(id) || needs.firm === true;
    const others = [];
    for (const ids of chunksOf(this.dependants)) {
      const jobs = this.records(ids)
        .filter(({ state }) => state === 'queued')
        .map((job) => withNewNeeds(job, job.needs, store, scheduler.stepMs));
      scheduler.update(jobs);
      scheduler.ask(jobs.filter(isQuoted));
      for (const job of jobs) if (!isQuoted(job)) others.push(job.id);
      yield ids.length;
    }
    for (const ids of chunksOf(others)) {
      scheduler.ask(this.records(ids));
      yield ids.length;
    }
  }

  /** Waits until each job is back or has begun, or its site has failed to answer. */
  private async awaitRecalled(): Promise<void> {
    const { store, dispatcher, clock, fleet, slicer } = this.parts;
    const patience = new AbortController();
    const cancelTimer = clock.after(RECALL_MS, () => patience.abort());
    const isAwaited = (job: JobRecord | undefined) =>
      job?.nextNeeds &&
      !patience.signal.aborted &&
      !['stale', 'down'].includes(fleet.health(store.attempts.latest(job)!.site)?.state ?? '');
    for (const ids of chunksOf(this.recalled)) {
      for (const id of ids) {
        while (isAwaited(store.job(id))) await dispatcher.nextCommit(patience.signal);
        const job = store.job(id);
        const hasNewNeeds = job && this.plan.updateOf(job).changed.length === 0;
        this.counts[job?.nextNeeds ? 'unsettled' : hasNewNeeds ? 'changed' : 'begun']++;
      }
      await slicer.pause();
    }
    cancelTimer();
  }

  private *receipt(): Sliced<UpdateReceipt> {
    const { parts, refused } = this;
    const { engine, makesPromises } = parts.scheduler;
    const { detail, expected } = yield* viewOf(this.id, parts);
    const { promise, probability, chance, basis } = detail;
    const lost = [...this.promised]
      .flatMap((id) => engine.job(id) ?? [])
      .filter((job) => !job.promise);
    const nameOf = (job: (typeof lost)[number]) =>
      submissionNumberOf(job.id) === submissionNumberOf(this.id) ? this.id : submissionIdOf(job);
    const unfinished = this.plan.ids.find((id) => engine.job(id));
    return {
      ...detail,
      ...this.counts,
      lostPromises: [...new Set(lost.map(nameOf))],
      answer: {
        ...outlineOf({ forecast: expected }),
        ...{ promise, probability, chance, basis, partners: [], likeRunSeconds: null },
        openEnd: unfinished && engine.whyOpenEnded(unfinished),
        policyPromises: makesPromises,
        refusal: refused?.refusal ?? null,
        offers: refused?.offers.slice(0, 1) ?? [],
      },
    };
  }

  private records(ids: readonly string[]): JobRecord[] {
    return ids.flatMap((id) => this.parts.store.job(id) ?? []);
  }
}

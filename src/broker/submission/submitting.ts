import { createHash } from 'node:crypto';
import { RefusalError } from '../../api/refusal.ts';
import type { JobReceipt, JobRequest, QuoteAnswer, QuoteRequest } from '../../api/schemas.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { hasTerms } from '../../model/job.ts';
import type { NewSubmissions } from './arrivals.ts';
import type { BrokerParts } from '../broker.ts';
import type { Caller } from '../access/caller.ts';
import type { CheckedWork, Intake, Origin } from './intake.ts';
import type { Lookup } from '../queries/lookup.ts';
import { partnerViews } from './partner-offers.ts';
import { isLarge, outlineOf, type Answer } from './quotes.ts';
import type { Sliced } from '../slices.ts';
import { amended, askedOf, taskCount } from './specs.ts';
import type { Idempotency } from '../store/records.ts';
import { viewOf } from '../queries/submission-view.ts';

/** What is known of a submission besides its body. */
export interface Sending extends Origin {
  /** Sent again with the same key, it queues nothing and gets the first job's receipt. */
  readonly idempotencyKey?: string;
  /** Asked in the step that would store the job. If not, nothing is stored, and it is a conflict. */
  readonly isWanted?: () => boolean;
}

/** What was said to a submission on its way in. */
interface Negotiation {
  /** The last answer, unless the job has no terms that bind. */
  answer?: Answer;
  /** The answer to the terms as asked, if its first offer was taken in their place. */
  amendment?: Answer;
}

/** One caller's submissions, and the quotes that they would get. */
export class Submitting {
  constructor(
    private readonly parts: BrokerParts,
    private readonly caller: Caller,
    private readonly intake: Intake,
    private readonly lookup: Lookup,
  ) {}

  async quote({ command = [], ...request }: QuoteRequest, origin: Origin): Promise<QuoteAnswer> {
    const { dispatcher, quoter, clock } = this.parts;
    const { work, after } = await this.check({ ...request, command }, origin, true);
    const { failed } = dispatcher.dependencyStatus(after);
    if (failed !== undefined)
      throw new GridlarkError(
        'conflict',
        `the job would never run: job ${failed} did not complete`,
      );
    const nowMs = clock.now();
    const draft = this.intake.draft(work, after, nowMs);
    return {
      ...(await dispatcher.slicer.run(
        quoter.answer(draft, nowMs, { offers: true, forecast: true }),
      )),
      partners: partnerViews(origin.offers ?? [], nowMs),
    };
  }

  /** Queues the work on terms that can be met, or throws a refusal with the counter-offers. */
  async submit(request: JobRequest, sending: Sending): Promise<JobReceipt> {
    if (request.bestEffort && request.acceptOffer)
      throw badInput('choose one of bestEffort and acceptOffer');
    const { idempotencyKey: key } = sending;
    const idempotency = key === undefined ? undefined : { key, digest: digestOf(request) };
    const negotiation: Negotiation = {};
    const { locks, dispatcher } = this.parts;
    const lock = key === undefined ? [] : [JSON.stringify(['key', this.caller.member, key])];
    const { id, repeated } = await locks.hold(lock, async () => {
      const known = idempotency && (await dispatcher.slicer.run(this.earlier(idempotency)));
      return {
        id: known ?? (await this.queue(request, sending, idempotency, negotiation)),
        repeated: known !== undefined,
      };
    });
    return { ...(await this.receipt(String(id), negotiation, sending)), repeated };
  }

  private async check(request: JobRequest, origin: Origin, negotiable: boolean) {
    const { intake, lookup } = this;
    const { slicer } = this.parts.dispatcher;
    const dependencies = () => slicer.run(lookup.settledIds(request.after ?? []));
    const after = await dependencies();
    const work = intake.check(request, { ...origin, negotiable });
    if (!work.source.files) return { work, after };
    const weighed = await intake.weigh(work, { after, waits: after.length > 0 });
    // One of them may have been pruned meanwhile.
    return { work: weighed, after: await dependencies() };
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

  private async queue(
    request: JobRequest,
    sending: Sending,
    idempotency: Idempotency | undefined,
    negotiation: Negotiation,
  ): Promise<number> {
    const { arrivals, locks } = this.parts;
    const { work, after } = await this.check(request, sending, !request.bestEffort);
    const binding = hasTerms(work.needs) && !request.bestEffort;
    const { intake } = this;
    const agree = () => this.agree(work, after, request, negotiation);

    function* prepare(): Sliced<NewSubmissions | undefined> {
      const agreed = binding ? yield* agree() : work;
      if (!agreed || sending.isWanted?.() === false) return undefined;
      const place = { ...intake.addContext(request), after, batch: null, batchKey: null };
      const store = (id: number) => intake.add(id, agreed, { ...place, idempotency });
      return { count: 1, onRefusal: 'best-effort', store };
    }
    // A large array's quote holds nothing until it is admitted, so two could be granted the same room.
    const lock = binding && isLarge(taskCount(work)) ? ['large'] : [];
    const id = await locks.hold(lock, () => arrivals.receive(prepare()));
    if (id !== undefined) return id;
    const { refusal, offers = [] } = negotiation.answer ?? {};
    throw refusal
      ? new RefusalError(refusal, offers)
      : new GridlarkError('conflict', 'the job was taken back before it was queued');
  }

  /** Within steps: the work on terms that can be met, if there are any that the request allows. */
  private *agree(
    work: CheckedWork,
    after: readonly string[],
    { acceptOffer }: Pick<JobRequest, 'acceptOffer'>,
    negotiation: Negotiation,
  ): Sliced<CheckedWork | undefined> {
    const { dispatcher, quoter } = this.parts;
    const draft = this.intake.draft(work, after, dispatcher.stepMs);
    const answer = yield* quoter.answer(draft, dispatcher.stepMs, {
      offers: true,
      forecast: false,
    });
    negotiation.answer = answer;
    if (answer.refusal === null) return work;
    const [offer] = answer.offers;
    if (!offer || !acceptOffer) return undefined;
    negotiation.amendment = answer;
    const needs = amended(work.needs, offer.changes, draft.tasks);
    return yield* this.agree(
      { ...work, needs, asked: askedOf(work.needs) },
      after,
      {},
      negotiation,
    );
  }

  /** The promise is read from the jobs' records, so it is the one that they hold. */
  private async receipt(
    id: string,
    { answer, amendment }: Negotiation,
    { offers = [] }: Origin,
  ): Promise<Omit<JobReceipt, 'repeated'>> {
    const { dispatcher, clock } = this.parts;
    const { detail, expected } = await dispatcher.slicer.run(viewOf(id, this.parts));
    const { promise, probability, asked } = detail;
    const outline = {
      ...(answer?.expectedFinishAt ? answer : outlineOf({ forecast: expected })),
      promise,
      probability,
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
        partners: partnerViews(offers ?? [], clock.now()),
        policyPromises: dispatcher.makesPromises,
        refusal: amendment?.refusal ?? (asked && 'the terms as asked could not be met'),
        offers: amendment?.offers.slice(0, 1) ?? (changes ? [{ ...outline, changes }] : []),
      },
    };
  }
}

/** Covers what is run, and not its terms: a deadline such as `3h` differs on every try. */
function digestOf({ command, array, arguments: own, script, directory }: JobRequest): string {
  const identity = JSON.stringify([command, array, own, script?.text, directory]);
  return createHash('sha256').update(identity).digest('hex');
}

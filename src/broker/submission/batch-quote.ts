import type { BatchQuote, BatchQuoteRequest } from '../../api/schemas.ts';
import { needsOf } from '../../job-options/stored.ts';
import { kindOfDependency, type Awaiting } from '../../model/dependencies.ts';
import type { Caller } from '../access/caller.ts';
import type { BrokerParts } from '../broker.ts';
import { waitsByTask } from '../dispatch/dependency-status.ts';
import { draftSpec, type Draft } from '../engine-specs.ts';
import { iso } from '../queries/job-views.ts';
import type { Sliced } from '../slices.ts';
import type { JobRecord } from '../store/records.ts';
import { checkedEntries, knownIds, type Entry } from './batch-entries.ts';
import type { Link } from './whole-quote.ts';

/** What a draft stands for: the tasks of an entry that have yet to run, or those that are running. */
interface Part {
  readonly entry: Entry;
  readonly tasks: readonly (number | null)[];
  readonly running?: readonly string[];
}

/** One request for the answer that a whole batch would get. Nothing is stored. */
export class QuoteBatchRequest {
  private readonly drafts: Draft[] = [];
  /** By the id of their draft. */
  private readonly partsById = new Map<string, Part>();
  /** By key, the drafts that a dependant has to wait for. */
  private readonly awaited = new Map<string, string[]>();
  /** The batch's waiting jobs, which the drafts replace. */
  private readonly replaced: string[] = [];
  private entries = new Map<string, Entry>();
  private jobsLeft = 0;

  constructor(
    private readonly parts: BrokerParts,
    private readonly caller: Caller,
    private readonly request: BatchQuoteRequest,
  ) {}

  *quote(): Sliced<BatchQuote> {
    const { parts, caller, request, drafts, replaced } = this;
    const { batch, deadline, firm } = request;
    const entries = (this.entries = yield* checkedEntries(request, caller, parts));
    const ids = batch === undefined ? undefined : yield* knownIds(batch, caller, parts);
    for (const job of request.jobs) {
      const id = ids?.get(job.key);
      const stored = id === undefined ? undefined : yield* this.uncompleted(id);
      this.add(entries.get(job.key)!, needsOf(job, 1).deadlineMs, stored);
      yield 1;
    }
    const { member } = caller;
    for (const page of ids ? parts.store.pages({ batch, member, unfinished: true }) : []) {
      for (const { id, state, batchKey } of page)
        if (state === 'queued' || !entries.has(batchKey ?? '')) replaced.push(id);
      yield page.length;
    }
    const deadlineMs = deadline === undefined ? undefined : Date.parse(deadline);
    const { links, ...answer } = yield* parts.quoter.whole({ drafts, replaced, deadlineMs, firm });
    return { ...answer, jobs: this.jobsLeft, chain: links.flatMap((link) => this.named(link)) };
  }

  private *uncompleted(id: number): Sliced<Pick<JobRecord, 'id' | 'task' | 'state'>[]> {
    const jobs = [];
    for (const page of this.parts.store.pages({ id: String(id) })) {
      for (const { id, task, state } of page)
        if (state !== 'completed') jobs.push({ id, task, state });
      yield page.length;
    }
    return jobs;
  }

  /** @param ownMs the job's own deadline. The batch's is left out, so that a later one can be sought. */
  private add(
    entry: Entry,
    ownMs: number | undefined,
    stored: readonly Pick<JobRecord, 'id' | 'task' | 'state'>[] | undefined,
  ): void {
    const { key, submission } = entry;
    const { needs } = submission;
    const running = stored?.filter(({ state }) => state === 'running') ?? [];
    const tasks = stored
      ? stored.filter(({ state }) => state !== 'running').map(({ task }) => task)
      : (submission.tasks ?? [null]);
    this.jobsLeft += tasks.length + running.length;
    const ids = [];
    if (tasks.length > 0) {
      // Whatever the kind of a dependency, the quote allows for the job to run after it.
      const after = entry.after.flatMap((other) => this.awaited.get(other)!);
      ids.push(this.draft({ entry, tasks }, { needs: { ...needs, deadlineMs: ownMs } }, after));
    }
    if (running.length > 0) {
      // A quote covers only drafts, so one that takes no time stands for the end of the running tasks.
      const after = running.map(({ id }) => id);
      const end = { ...needs, limitMs: 1, deadlineMs: undefined, budget: undefined, firm: false };
      const part = { entry, tasks: [null], running: after };
      ids.push(this.draft(part, { needs: end, tasks: undefined }, after));
    }
    this.awaited.set(key, ids);
  }

  private draft(part: Part, change: Partial<Entry['submission']>, after: string[]): string {
    const { access, clock } = this.parts;
    const id = `new-${this.drafts.length}`;
    const submission = { ...part.entry.submission, ...change };
    const spec = draftSpec(submission, access.of(submission), clock.now(), { after }, id);
    const awaiting =
      !part.running && waitsByTask(part.entry) ? this.awaitedByTask(part) : undefined;
    this.drafts.push({ spec, tasks: part.tasks.length, awaiting });
    this.partsById.set(id, part);
    return id;
  }

  /** A task of the same number that has completed leaves nothing to wait for. */
  private awaitedByTask({ entry, tasks }: Part): Awaiting[] {
    const sources = entry.after.map((key) => {
      const ids = this.awaited.get(key)!;
      if (kindOfDependency(entry, key) !== 'afterEach') return () => ids;
      const own = new Map(
        this.entries.get(key)!.submission.tasks?.map((task) => [task, [] as string[]]),
      );
      for (const id of ids) {
        const { tasks, running } = this.partsById.get(id)!;
        if (running) for (const job of running) own.set(Number(job.split('.')[1]), [job]);
        else tasks.forEach((task, index) => own.get(task!)?.push(`${id}.${index}`));
      }
      return (task: number | null) => own.get(task!) ?? ids;
    });
    return tasks.map((task) => ({ after: sources.flatMap((idsFor) => idsFor(task)) }));
  }

  private named(link: Link): BatchQuote['chain'] {
    const [id = '', index = 0] = link.id.split('.');
    const { entry, tasks, running } = this.partsById.get(id)!;
    const job = { key: entry.key, name: entry.submission.name };
    if (running) return this.lastToEnd(running).map((last) => ({ ...job, ...last }));
    const { site, pool, startMs, finishMs } = link;
    const times = { expectedStartAt: iso(startMs), expectedFinishAt: iso(finishMs) };
    return [{ ...job, task: tasks[Number(index)] ?? null, site, pool, ...times }];
  }

  private lastToEnd(ids: readonly string[]) {
    const { forecasts, store } = this.parts;
    const view = forecasts.now();
    return ids
      .flatMap((id) => {
        const expected = view.expected(id);
        return expected ? { id, ...expected } : [];
      })
      .sort((a, b) => a.finishMs - b.finishMs)
      .slice(-1)
      .map(({ id, pool, startMs, finishMs }) => ({
        task: store.job(id)?.task ?? null,
        site: pool.site.name,
        pool: pool.name,
        expectedStartAt: iso(startMs),
        expectedFinishAt: iso(finishMs),
      }));
  }
}

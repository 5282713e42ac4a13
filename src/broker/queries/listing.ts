/** Lists of jobs, which may be of any length, as pages with a pause before each but the first. */
import type { JobStatus } from '../../api/schemas.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import { chunksOf } from '../slices.ts';
import type { JobQuery } from '../store/job-query.ts';
import { jobStatus } from './job-views.ts';
import type { JobForecasts } from './forecasts.ts';

/** A list of jobs in pages, none of which is empty. */
export type JobPages = AsyncGenerator<JobStatus[], void>;

export async function allOf<Item>(pages: AsyncIterable<Item[]>): Promise<Item[]> {
  const items = [];
  for await (const page of pages) items.push(...page);
  return items;
}

/** If no job matches, waits up to `waitSeconds` for one that does. */
export async function* listJobs(
  query: JobQuery,
  { waitSeconds, abandoned }: { waitSeconds: number; abandoned?: AbortSignal },
  parts: BrokerParts,
): JobPages {
  const { store, dispatcher, clock } = parts;
  const patience = new AbortController();
  const giveUp = () => patience.abort();
  const cancelTimer = waitSeconds > 0 ? clock.after(waitSeconds * SECOND_MS, giveUp) : undefined;
  abandoned?.addEventListener('abort', giveUp);
  try {
    for (let found = false; ;) {
      const { revision } = store;
      for await (const page of matching(query, parts)) {
        found = true;
        yield page;
      }
      if (found || waitSeconds === 0) return;
      while (store.revision === revision && !patience.signal.aborted)
        await dispatcher.nextCommit(patience.signal);
      if (patience.signal.aborted) return;
    }
  } finally {
    cancelTimer?.();
  }
}

/** These jobs as they are now. */
export async function* statusesOf(
  ids: readonly string[],
  { store, slicer, forecasts }: BrokerParts,
): JobPages {
  let view: JobForecasts | undefined;
  for (const chunk of chunksOf(ids)) {
    if (view) await slicer.pause();
    const seen = (view ??= forecasts.now());
    const page = chunk
      .flatMap((id) => store.job(id) ?? [])
      .map((job) => jobStatus(job, store, seen));
    if (page.length > 0) yield page;
  }
}

async function* matching(query: JobQuery, { store, slicer, forecasts }: BrokerParts): JobPages {
  // A follower goes on from the highest revision that it has seen, so a list must be of one instant.
  const source = store.isOnePage(query) ? store : store.snapshot();
  // Those who follow changes ask after each one, and a forecast costs as much as the queue is deep.
  const view = query.changedAfter === undefined ? forecasts.now() : undefined;
  try {
    for (const page of source.pages(query)) {
      if (page.length > 0) yield page.map((job) => jobStatus(job, source, view));
      if (source !== store) await slicer.pause();
    }
  } finally {
    if (source !== store) source.close();
  }
}

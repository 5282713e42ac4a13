/** Chooses the jobs and arrays for a short list, in one pass that holds only a few of them. */
import { MOST_SUMMARIES, type Summaries, type SummaryFilter } from '../../api/summaries.ts';
import { isFinal } from '../../model/job.ts';
import { SECOND_MS } from '../../model/units.ts';
import type { BrokerParts } from '../broker.ts';
import type { Sliced } from '../slices.ts';
import type { JobQuery } from '../store/job-query.ts';
import type { Match } from '../store/summary-store.ts';
import { summaryOf } from './job-summary.ts';
import { rankOf } from './job-views.ts';

type Bounds = Pick<SummaryFilter, 'limit' | 'mostUnfinished' | 'mostEnded' | 'endedWithinSeconds'>;

export function* summariesOf(
  query: JobQuery,
  bounds: Bounds,
  parts: BrokerParts,
): Sliced<Summaries> {
  const { limit = Infinity, endedWithinSeconds = Infinity } = bounds;
  const { mostUnfinished = MOST_SUMMARIES, mostEnded = MOST_SUMMARIES } = bounds;
  const sinceMs = parts.clock.now() - endedWithinSeconds * SECOND_MS;
  const omitted: Summaries['omitted'] = {};
  const omit = ({ state }: Match) => (omitted[state] = (omitted[state] ?? 0) + 1);
  const unfinished = new Shortlist(mostUnfinished, omit, runningThenOldest);
  const ended = new Shortlist(mostEnded, omit, lastToEnd);

  let [seen, revision] = [0, 0];
  for (const match of bySubmission(parts.store.summaries.matches(query))) {
    if (match) {
      if (seen++ === limit) break;
      revision = Math.max(revision, match.revision);
      if (!isFinal(match.state)) unfinished.add(match);
      else if ((match.finishedMs ?? 0) >= sinceMs) ended.add(match);
      else omit(match);
    }
    yield match ? 1 : 0;
  }

  const chosen = [...unfinished.kept(), ...ended.kept()].map(({ submissionId }) => submissionId);
  const jobs = [];
  let view;
  for (const submissionId of chosen.sort((a, b) => a - b)) {
    view ??= parts.forecasts.now();
    const summary = yield* summaryOf(query.id ?? String(submissionId), view, parts);
    if (summary) jobs.push(summary);
    yield 1;
  }
  return { jobs, omitted, revision };
}

const runningThenOldest = (a: Match, b: Match) =>
  rankOf(a.state) - rankOf(b.state) || a.submissionId - b.submissionId;

const lastToEnd = (a: Match, b: Match) =>
  (b.finishedMs ?? 0) - (a.finishedMs ?? 0) || b.submissionId - a.submissionId;

/** One match for each submission. After each page comes `undefined`, where a slice may end. */
function* bySubmission(pages: Iterable<Match[]>): Iterable<Match | undefined> {
  let open: Match | undefined;
  for (const page of pages) {
    for (const match of page) {
      if (open && open.submissionId !== match.submissionId) yield open;
      open = open?.submissionId === match.submissionId ? merged(open, match) : match;
    }
    yield undefined;
  }
  yield open;
}

function merged(a: Match, b: Match): Match {
  return {
    submissionId: a.submissionId,
    state: rankOf(b.state) < rankOf(a.state) ? b.state : a.state,
    finishedMs: Math.max(a.finishedMs ?? 0, b.finishedMs ?? 0),
    revision: Math.max(a.revision, b.revision),
  };
}

/** Keeps the first `most` in an order, and hands the others to `omit`. */
class Shortlist {
  private readonly matches: Match[] = [];

  constructor(
    private readonly most: number,
    private readonly omit: (match: Match) => void,
    private readonly order: (a: Match, b: Match) => number,
  ) {}

  add(match: Match): void {
    if (this.matches.push(match) > 2 * this.most) this.trim();
  }

  kept(): readonly Match[] {
    this.trim();
    return this.matches;
  }

  private trim(): void {
    for (const match of this.matches.sort(this.order).splice(this.most)) this.omit(match);
  }
}

/** Counts what became of the promises and the odds in the broker's history. */
import type { PromiseScore } from '../../api/promise-score.ts';
import { CHANCE_BIN_EDGES } from '../../model/results.ts';
import { SECOND_MS } from '../../model/units.ts';
import { iso, shownState } from '../queries/job-views.ts';
import { JOBS_A_SLICE, type Counted } from '../slices.ts';
import type { Statement } from '../store/records.ts';
import type { Store } from '../store/store.ts';
import { statedChance, statementOf, verdictOn } from './statements.ts';

const MOST_BROKEN_SHOWN = 10;

const noPromises = () => ({ made: 0, kept: 0, broken: 0, open: 0, void: 0 });

/** @param member null for everyone's jobs. */
export function* promiseScore(
  store: Store,
  member: string | null,
  nowMs: number,
): Counted<PromiseScore> {
  const score = new Score(nowMs);
  for (const page of store.statedJobs(member)) {
    for (const job of page) {
      for (const earlier of job.earlierStatements ?? []) score.add(job.id, earlier);
      const present = statementOf(job);
      if (present) score.add(job.id, present);
    }
    yield JOBS_A_SLICE;
  }
  return score.result(store);
}

class Score {
  private readonly counts = { all: noPromises(), firm: noPromises(), likely: noPromises() };
  /** The last bin holds the odds of exactly 1, so that firm promises do not hide the others' errors. */
  private readonly bins = CHANCE_BIN_EDGES.map((from, index) => ({
    from,
    to: CHANCE_BIN_EDGES[index + 1] ?? 1,
    jobs: 0,
    met: 0,
    chances: 0,
  }));
  private broken: { id: string; statement: Statement }[] = [];

  constructor(private readonly nowMs: number) {}

  add(id: string, statement: Statement): void {
    const { promise } = statement;
    const verdict = verdictOn(statement, this.nowMs);
    for (const counts of promise ? [this.counts.all, this.counts[promise.kind]] : []) {
      counts.made++;
      counts[verdict]++;
    }
    if (verdict === 'open' || verdict === 'void') return;
    const chance = statedChance(statement)!;
    const bin = this.bins.findLast(({ from }) => chance >= from)!;
    bin.jobs++;
    bin.chances += chance;
    if (verdict === 'kept') bin.met++;
    else if (promise && this.broken.push({ id, statement }) > JOBS_A_SLICE) this.keepLatest();
  }

  result(store: Store): PromiseScore {
    const { all, firm, likely } = this.counts;
    const calibration = this.bins
      .filter(({ jobs }) => jobs > 0)
      .map(({ chances, ...bin }) => ({
        ...bin,
        meanChance: chances / bin.jobs,
        shareMet: bin.met / bin.jobs,
      }));
    const latestBroken = this.keepLatest().flatMap(({ id, statement }) => {
      // It may have been pruned since it was read.
      const job = store.job(id);
      if (!job) return [];
      const { deadlineMs, finishedMs, promise } = statement;
      return {
        id,
        name: job.name,
        user: job.user,
        state: shownState(job),
        promise: promise!.kind,
        probability: promise!.probability,
        deadline: iso(deadlineMs),
        lateSeconds: ((finishedMs ?? this.nowMs) - deadlineMs) / SECOND_MS,
      };
    });
    return { ...all, firm, likely, calibration, latestBroken };
  }

  private keepLatest() {
    this.broken.sort((a, b) => b.statement.deadlineMs - a.statement.deadlineMs);
    return (this.broken = this.broken.slice(0, MOST_BROKEN_SHOWN));
  }
}

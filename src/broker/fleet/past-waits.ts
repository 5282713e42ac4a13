import { walkHistory } from '../../engine/waits/history.ts';
import type { SavedWaits } from '../../engine/waits/saved.ts';
import { WaitModel } from '../../engine/waits/wait-model.ts';
import { messageOf } from '../../model/errors.ts';
import { ENOUGH_PAST_JOBS, jobsOfPool, type ClusterFacts } from '../../model/partitions.ts';
import type { ListedJob } from '../../model/reports.ts';
import { DAY_MS, MINUTE_MS } from '../../model/units.ts';
import type { Site, SiteReport } from '../../sites/site.ts';
import type { BrokerOptions } from '../broker-options.ts';
import type { Slicer } from '../slices.ts';
import type { HistoryRecord } from '../store/records.ts';
import { sortLog, type SortedPast } from './history-file.ts';
import type { SiteWaits } from './site-waits.ts';

/** About 15 ms of training. Nobody waits for it, so other work gets a turn that often. */
const JOBS_A_TURN = 50;
/** The pause after a try that failed. It doubles each time. */
const RETRY_MS = { first: 10 * MINUTE_MS, most: DAY_MS };

type Parts = Pick<BrokerOptions, 'clock' | 'log' | 'historyFiles' | 'readsAccounting'> & {
  readonly slicer: Slicer;
};

/** Teaches a cluster's models its past, once: from the site's `history` file, or else from its accounting. */
export class PastWaits {
  /** Set while that is under way. It never rejects. */
  learning: Promise<void> | undefined;
  private notBeforeMs = -Infinity;
  private pauseMs = RETRY_MS.first;
  private isClosed = false;

  constructor(
    private readonly waits: SiteWaits,
    private readonly driver: Site,
    private readonly parts: Parts,
    private readonly onLearnt: () => void,
  ) {}

  onReport(report: SiteReport): void {
    const { cluster } = report;
    const { waits, parts } = this;
    if (!cluster || Object.keys(cluster.pools).length === 0) return;
    if (this.learning || parts.clock.now() < this.notBeforeMs) return;
    const file = parts.historyFiles.get(waits.site.name);
    if (file) {
      if (waits.history?.digest !== file.digest)
        this.begin(file.path, () => sortLog(file, report, parts.clock.now()), file.digest);
    } else if (parts.readsAccounting && !cluster.whyNoAccounting && !isSettled(waits.history)) {
      this.begin('its accounting', () => this.readAccounting(cluster));
    }
  }

  close(): void {
    this.isClosed = true;
  }

  private begin(source: string, read: () => SortedPast | Promise<SortedPast>, digest?: string) {
    const { waits, parts } = this;
    const site = waits.site.name;
    waits.historyStatus = `${source} is being read`;
    this.learning = this.learn(read, digest)
      .catch((error: unknown) => {
        if (this.isClosed) return;
        waits.historyStatus = `${source} could not be read, and will be tried again: ${messageOf(error)}`;
        parts.log.warn({ site }, `the site ${site}: ${waits.historyStatus}`);
        this.notBeforeMs = parts.clock.now() + this.pauseMs;
        this.pauseMs = Math.min(2 * this.pauseMs, RETRY_MS.most);
      })
      .finally(() => (this.learning = undefined));
  }

  private async readAccounting({ pools }: ClusterFacts): Promise<SortedPast> {
    const answer = (await this.driver.readAccounting?.()) ?? { whyNot: 'it has no accounting' };
    if ('whyNot' in answer) return { byPool: new Map(), note: answer.whyNot };
    const byPool = Object.entries(pools).map(
      ([name, pool]) => [name, { jobs: jobsOfPool(answer.jobs, pool), cpus: pool.cpus }] as const,
    );
    return { byPool: new Map(byPool), note: 'its history is from its accounting' };
  }

  /** New models are trained while the present ones go on serving. */
  private async learn(read: () => SortedPast | Promise<SortedPast>, digest: string | undefined) {
    const { waits, parts } = this;
    const { identity } = waits;
    await parts.slicer.pause();
    const { byPool, note: origin } = await read();
    const trained = new Map<string, WaitModel>();
    for (const [pool, { jobs, cpus }] of byPool) trained.set(pool, await this.train(jobs, cpus));
    waits.historyStatus = undefined;
    if (this.isClosed || waits.identity !== identity) return;

    const jobsLearnt = { ...waits.history?.jobsLearnt };
    const better = new Map<string, SavedWaits>();
    for (const [pool, model] of trained) {
      // What has been seen of the queue itself is given up only for more.
      const seenLive = waits.progress(pool).jobsLearnt - (jobsLearnt[pool] ?? 0);
      if (model.jobsLearnt <= seenLive) continue;
      better.set(pool, model.save());
      jobsLearnt[pool] = model.jobsLearnt;
    }
    const isUnused = better.size === 0 && trained.size > 0;
    const note = isUnused ? 'its history has no more jobs than were seen in its queue' : origin;
    waits.onHistory({ digest, jobsLearnt, note }, better);
    parts.log.info({ site: waits.site.name }, `the site ${waits.site.name}: ${note}`);
    this.onLearnt();
  }

  private async train(jobs: readonly ListedJob[], cpus: number | undefined): Promise<WaitModel> {
    const model = new WaitModel(cpus);
    if (this.waits.hidesOthers) model.hideOthers();
    const walk = walkHistory(model, latestOf(jobs));
    for (let count = 0; !walk.next().done; count++)
      if (count % JOBS_A_TURN === 0) await this.parts.slicer.pause();
    return model;
  }
}

/** Whether the accounting has been asked, or a file has made that needless. */
function isSettled(history: HistoryRecord | null): boolean {
  if (!history) return false;
  return history.digest === undefined || Object.keys(history.jobsLearnt).length > 0;
}

/** Enough of the latest jobs, with those that were still in the queue when the first of them came. */
function latestOf(jobs: readonly ListedJob[]): readonly ListedJob[] {
  const sinceMs = Float64Array.from(jobs, ({ submitMs }) => submitMs)
    .sort()
    .at(-ENOUGH_PAST_JOBS);
  return sinceMs === undefined ? jobs : jobs.filter(({ endMs = Infinity }) => endMs >= sinceMs);
}

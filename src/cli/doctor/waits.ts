import { existsSync } from 'node:fs';
import { sortLog, type HistoryFile } from '../../broker/fleet/history-file.ts';
import { SiteWaits } from '../../broker/fleet/site-waits.ts';
import { requireSafeToOpen } from '../../broker/store/database.ts';
import { Store } from '../../broker/store/store.ts';
import type { PoolSpec, SiteSpec } from '../../model/grid.ts';
import type { SiteReport } from '../../sites/site.ts';
import { describeWaits } from '../output/waits-learnt.ts';

/** What the broker's forecasts of a cluster's waits rest on, by its database, and what it has yet to read. */
export function waitsAt(
  site: SiteSpec,
  pools: readonly PoolSpec[],
  report: SiteReport,
  file: HistoryFile | undefined,
  databasePath: string,
): { ok: boolean; detail: string } {
  const stored = storedWaits(site, databasePath);
  const waits = stored?.identity === report.identity ? stored : undefined;
  const sorted = file && sortLog(file, report, Date.now());
  if (sorted?.byPool.size === 0) return { ok: false, detail: sorted.note };
  const history = waits?.history;
  const note =
    sorted && history?.digest !== file.digest
      ? `once the broker has read it, ${sorted.note}`
      : (history?.note ??
        report.cluster?.whyNoAccounting ??
        '"serve" has yet to read its accounting');
  const progress = pools.map(({ name }) => ({
    name,
    ...(waits?.progress(name) ?? { jobsLearnt: 0, guessing: true }),
  }));
  return { ok: true, detail: describeWaits(progress, note) };
}

/** Nothing, if the database is absent, of an earlier format or not safe to read. The site is not at fault for that. */
function storedWaits(site: SiteSpec, databasePath: string): SiteWaits | undefined {
  if (!existsSync(databasePath)) return undefined;
  let store: Store | undefined;
  try {
    requireSafeToOpen(databasePath);
    store = Store.snapshot(databasePath);
    return new SiteWaits(site, { store, log: { warn: () => undefined } });
  } catch {
    return undefined;
  } finally {
    store?.close();
  }
}

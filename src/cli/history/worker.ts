/** The thread that reads a broker's whole history, through a connection of its own. */
import { Access } from '../../broker/access.ts';
import type { HistoryResult, HistoryTask } from '../../broker/history/history.ts';
import { pastJobs } from '../../broker/history/past.ts';
import { Store } from '../../broker/store/store.ts';
import { formatWorkloadCsv } from '../../formats/workload-writer.ts';
import { GridlarkError } from '../../model/errors.ts';
import type { PolicyFlags } from '../policy-flags.ts';
import { whatIf } from './what-if.ts';

export interface WorkerTask extends HistoryTask {
  readonly databasePath: string;
  readonly probeRoot: string;
  readonly flags: PolicyFlags;
}

export default async function study(task: WorkerTask): Promise<HistoryResult> {
  const { grid, change } = task;
  const past = readPast(task);
  if (!change) return { done: formatWorkloadCsv(past.map(({ job }) => job)) };
  try {
    return { done: await whatIf(past, grid, task.flags, change) };
  } catch (error) {
    if (error instanceof GridlarkError) return { code: error.code, message: error.message };
    throw error;
  }
}

function readPast({ databasePath, grid, member, seeingProbe, probeRoot }: WorkerTask) {
  const store = new Store(databasePath);
  const access = new Access(
    { grid, seesProbe: (site) => seeingProbe.includes(site) },
    store,
    probeRoot,
  );
  try {
    // One snapshot, while the broker goes on writing.
    return store.transaction(() =>
      pastJobs(store, grid, member).map(({ record, job, result }) => ({
        job: { ...job, ...access.circumstances(record) },
        result,
      })),
    );
  } finally {
    store.close();
  }
}

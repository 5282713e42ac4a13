/** The thread that reads a broker's whole history, through a connection of its own. */
import { writeFile } from 'node:fs/promises';
import type { WhatIfRequest } from '../../api/what-if.ts';
import { Access } from '../../broker/access/access.ts';
import type { HistoryResult, HistoryTask } from '../../broker/history/history.ts';
import { pastJobs, recordedResult, type PastJob } from '../../broker/history/past.ts';
import { PastStore } from '../../broker/store/past-store.ts';
import { Store } from '../../broker/store/store.ts';
import { workloadCsvPieces } from '../../formats/workload-writer.ts';
import { GridlarkError } from '../../model/errors.ts';
import type { PolicyFlags } from '../policy-choice.ts';
import { whatIf } from '../what-if.ts';

export type WorkerTask = HistoryTask & {
  readonly databasePath: string;
  readonly probeRoot: string;
  readonly flags: PolicyFlags;
};

export default async function readHistory(task: WorkerTask): Promise<HistoryResult> {
  try {
    if ('change' in task) return { done: await replay(task, task.change) };
    await writeFile(task.csvPath, workloadCsvPieces(jobsOf(readPast(task, task.member))));
    return { done: null };
  } catch (error) {
    if (error instanceof GridlarkError) return { code: error.code, message: error.message };
    throw error;
  }
}

function* readPast({ databasePath, grid }: WorkerTask, member: string | null): Iterable<PastJob> {
  const store = new PastStore(databasePath, member);
  try {
    yield* pastJobs(store, grid);
  } finally {
    store.close();
  }
}

function* jobsOf(past: Iterable<PastJob>) {
  for (const { job } of past) yield job;
}

async function replay(task: WorkerTask, change: WhatIfRequest) {
  const { databasePath, grid, probeRoot, flags } = task;
  const store = new Store(databasePath);
  const access = new Access(task, store, probeRoot);
  try {
    const past = Array.from(readPast(task, null), (each) => ({
      job: { ...each.job, ...access.of(each.ran) },
      result: recordedResult(each),
    }));
    return await whatIf(past, grid, flags, change);
  } finally {
    store.close();
  }
}

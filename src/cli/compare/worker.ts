/** One of the threads on which `compare` replays. */
import { writeResults } from '../../formats/results.ts';
import { readWorkload, type ReadOptions } from '../../formats/workload.ts';
import type { Digest } from '../../model/digest.ts';
import { GridlarkError, type ErrorCode } from '../../model/errors.ts';
import type { Grid } from '../../model/grid.ts';
import type { Recorded, Summary } from '../../model/results.ts';
import type { Workload } from '../../model/workload.ts';
import { watched } from '../../policies/shared/insight.ts';
import { digestOf } from '../../simulator/digest/digest.ts';
import type { Failures } from '../../simulator/failures.ts';
import { againstRecord } from '../../simulator/recorded.ts';
import { makeOutDirectory } from '../output/directory.ts';
import { choosePolicy, type PolicyFlags } from '../../wiring/policy-choice.ts';
import type { RefusalFlag } from '../flags/on-refusal.ts';
import { replayFile } from '../flags/workload-input.ts';

export interface ReplayTask extends RefusalFlag {
  readonly path: string;
  readonly reading: ReadOptions;
  /** The log itself, where it came through a pipe and cannot be read again. */
  readonly piped: Workload | undefined;
  readonly grid: Grid;
  readonly flags: PolicyFlags;
  readonly failures?: Failures;
  /** Where to write this run's results, if anywhere. */
  readonly out?: string;
  readonly wantsDigest?: boolean;
  readonly wantsRecorded: boolean;
}

export interface Replayed {
  readonly summary: Summary;
  readonly digest: Digest | undefined;
  readonly recorded: Recorded | undefined;
}

/** The result, or a user's error as data, because an error loses its class between threads. */
export type ReplayAnswer = Replayed | { readonly code: ErrorCode; readonly message: string };

/** The thread's workload. To read the file again is quicker than to be sent its jobs. */
let workload: Workload | undefined;

export default async function replay({
  path,
  reading,
  piped,
  grid,
  flags,
  onRefusal,
  failures,
  out,
  wantsDigest,
  wantsRecorded,
}: ReplayTask): Promise<ReplayAnswer> {
  try {
    workload ??= piped ?? readWorkload(path, reading);
    const choice = await choosePolicy(flags);
    const { policy, instance } = watched(choice.policy);
    const { jobs, summary } = replayFile(path, workload, {
      ...choice,
      policy,
      grid,
      onRefusal,
      failures,
    });
    if (out !== undefined) {
      makeOutDirectory(out);
      writeResults(out, jobs, summary);
    }
    const digest = wantsDigest ? digestOf(jobs, grid, instance().insight?.()) : undefined;
    const recorded = wantsRecorded ? againstRecord(workload.jobs, jobs, grid) : undefined;
    return { summary, digest, recorded };
  } catch (error) {
    if (error instanceof GridlarkError) return { code: error.code, message: error.message };
    throw error;
  }
}

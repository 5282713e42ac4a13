/** One of the threads on which `compare` replays. */
import { writeResults } from '../../formats/results.ts';
import { readWorkload } from '../../formats/workload.ts';
import { GridlarkError, type ErrorCode } from '../../model/errors.ts';
import type { Grid } from '../../model/grid.ts';
import type { Summary } from '../../model/results.ts';
import type { Workload } from '../../model/workload.ts';
import type { Failures } from '../../simulator/failures.ts';
import { makeOutDirectory } from '../directory.ts';
import { choosePolicy, type PolicyFlags } from '../policy-flags.ts';
import type { RefusalFlag } from '../refusal-flag.ts';
import { replayFile } from '../workload-input.ts';

export interface ReplayTask extends RefusalFlag {
  readonly path: string;
  readonly grid: Grid;
  readonly flags: PolicyFlags;
  readonly failures: Failures | undefined;
  /** Where to write this run's results, if anywhere. */
  readonly out: string | undefined;
}

/** A thrown error would lose its class on the way between threads. */
export type ReplayAnswer =
  { readonly summary: Summary } | { readonly code: ErrorCode; readonly message: string };

/** Reading the file again is quicker than being sent it, and a thread sees only one. */
let workload: Workload | undefined;

export default async function replay({
  path,
  grid,
  flags,
  onRefusal,
  failures,
  out,
}: ReplayTask): Promise<ReplayAnswer> {
  try {
    workload ??= readWorkload(path);
    const { jobs, summary } = replayFile(path, workload, {
      ...(await choosePolicy(flags)),
      grid,
      onRefusal,
      failures,
    });
    if (out !== undefined) {
      makeOutDirectory(out);
      writeResults(out, jobs, summary);
    }
    return { summary };
  } catch (error) {
    if (error instanceof GridlarkError) return { code: error.code, message: error.message };
    throw error;
  }
}

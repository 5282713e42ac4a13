/** Walks through a log with the broker's wait model, which states bounds on each wait from what came before. */
import { walkHistory } from '../../engine/waits/history.ts';
import { WaitModel } from '../../engine/waits/wait-model.ts';
import { LEVELS, type BacktestSummary, type StatedWait } from '../../model/backtest.ts';
import { badInput } from '../../model/errors.ts';
import { groupBy } from '../../model/group-by.ts';
import { plural } from '../../model/words.ts';
import { listedJobsOf, totalSkipped, type LoggedJob, type Workload } from '../../model/workload.ts';
import { scoresOf } from './scores.ts';

/** With fewer, even one miss is more than a 95% bound allows. */
const LEAST_JOBS = 20;

const PROGRESS_EVERY = 256;

export interface BacktestOptions {
  /** How many jobs to take, from the first that joined the queue. */
  readonly jobs?: number;
  readonly onProgress?: (done: number, total: number) => void;
}

export interface Backtest {
  /** In order of submission. */
  readonly waits: readonly StatedWait[];
  readonly summary: BacktestSummary;
}

export function backtest(workload: Workload, options: BacktestOptions = {}): Backtest {
  const recorded = listedJobsOf(workload);
  const jobs = recorded.slice(0, options.jobs);
  requireEnough(jobs);
  const waits: StatedWait[] = [];
  for (const queue of groupBy(jobs, ({ row }) => row.partition).values()) {
    // A partition's peak use would come from the future, so its model must find its size.
    const model = new WaitModel(queue[0]!.row.partition ? undefined : workload.cpus);
    for (const wait of statedWaits(model, queue))
      if (waits.push(wait) % PROGRESS_EVERY === 0) options.onProgress?.(waits.length, jobs.length);
  }
  waits.sort(({ job: a }, { job: b }) => a.row.submitMs - b.row.submitMs || +a.id - +b.id);

  const unrecorded = workload.jobs.length - recorded.length;
  const skipped = {
    ...workload.skipped,
    ...(unrecorded > 0 && { 'no recorded wait': unrecorded }),
  };
  const summary = {
    jobs: jobs.length,
    skipped: totalSkipped(skipped),
    skippedByReason: skipped,
    eligibleLater: jobs.filter(({ row }) => row.recordedHoldMs).length,
    ...scoresOf(waits, workload.originMs),
  };
  return { waits, summary };
}

function requireEnough({ length }: readonly LoggedJob[]): void {
  if (length === 0)
    throw badInput(
      "the log records no waits; a backtest needs sacct's output with the column Start, or an SWF log with waits in its third field",
    );
  if (length < LEAST_JOBS)
    throw badInput(
      `a backtest needs at least ${LEAST_JOBS} jobs with recorded waits, and this has ${plural(length, 'job')}`,
    );
}

function* statedWaits(model: WaitModel, jobs: readonly LoggedJob[]): Iterable<StatedWait> {
  for (const { job, forecast } of walkHistory(model, jobs)) {
    const logged = job as LoggedJob;
    const boundsMs = LEVELS.map((level) => Math.round(forecast.boundMs(level)));
    yield { job: logged, waitMs: logged.startMs - logged.submitMs, boundsMs };
  }
}

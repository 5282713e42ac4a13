import { basename, join } from 'node:path';
import type { Command } from 'commander';
import { defaultHome, isElsewhere, runningAddress, whereItRuns } from '../../api/home.ts';
import type { JobStatus } from '../../api/schemas.ts';
import { databasePathIn } from '../../broker/home/home.ts';
import { explainStorageError } from '../../broker/store/database.ts';
import { readJobFile } from '../../formats/job-file.ts';
import { DEFAULT_SEED } from '../../policies/settings.ts';
import { EXIT } from '../exit.ts';
import { followToEnd } from '../wait/follow.ts';
import { withLiveGridFlags } from '../flags/live-grid.ts';
import { withExample } from '../flags/readers.ts';
import { complain } from '../output/print.ts';
import { withPolicyFlags } from '../flags/policy.ts';
import { loadPolicy } from '../../wiring/policy-choice.ts';
import { withRefusalFlag, type RefusalFlag } from '../flags/on-refusal.ts';
import { prepareReport, withReportFlag, type ReportFlags } from '../output/report.ts';
import { batchOf } from '../run/batch.ts';
import { Progress } from '../run/progress.ts';
import { startRun, type RunFlags, type StartedRun } from '../run/start.ts';
import { FailedStarts, interruption, stopJobs } from '../run/stop.ts';
import { summarise } from '../run/summary.ts';

export function define(command: Command): void {
  command
    .description('run a file of jobs to the end, through your broker if one is running')
    .argument('<file>', 'YAML, or one shell command a line');
  withRefusalFlag(withPolicyFlags(withLiveGridFlags(command)))
    .option(
      '--out <dir>',
      'for logs, results and what --resume needs (default: gridlark-runs/FILE)',
    )
    .option('--resume', 'go on with the last run, without redoing what completed')
    .action(run);
  withReportFlag(command);
  withExample(command, 'run commands.txt --cpus 4', 'run pipeline.yaml --resume');
}

async function run(path: string, flags: RunFlags & RefusalFlag & ReportFlags): Promise<void> {
  const batch = { ...batchOf(readJobFile(path, Date.now())), onRefusal: flags.onRefusal };
  const directory = flags.out ?? join('gridlark-runs', basename(path));
  const interrupted = interruption();
  const explain = (error: unknown) => explainStorageError(error, databasePathIn(directory));
  const started = await startRun({ path, batch, directory, flags }).catch((error: unknown) => {
    throw explain(error);
  });
  try {
    if (started.broker === 'own') sayIfBrokerIsElsewhere();
    const writeReport = await prepareReport({ ...flags, out: directory });
    const jobs = await follow(started, interrupted);
    const report = await summarise(jobs, started, directory);
    const policy = await ownPolicy(started, flags);
    await writeReport?.(() => ({ kind: 'run', file: path, policy, ...report() }));
    if (jobs.some((job) => job.state !== 'completed')) process.exitCode = EXIT.failed;
  } catch (error) {
    await started.close();
    // A request that waits for the jobs to change may still be open. The error is printed before this.
    setImmediate(() => process.exit());
    throw explain(error);
  }
  await started.close();
}

function sayIfBrokerIsElsewhere(): void {
  const address = runningAddress(defaultHome());
  if (address && isElsewhere(address))
    complain(`${whereItRuns(defaultHome(), address)}, so this run has a broker of its own`);
}

/** The policy that the flags name, unless the run went to the user's broker, which has its own. */
async function ownPolicy({ broker }: StartedRun, { policy, seed = DEFAULT_SEED }: RunFlags) {
  if (broker !== 'own') return undefined;
  return { name: (await loadPolicy(policy)).name, seed };
}

async function follow(started: StartedRun, interrupted: Promise<void>): Promise<JobStatus[]> {
  const { service, batchId, ids, broker } = started;
  // A resumed batch also holds jobs that have since left the file.
  const wanted = new Set(ids);
  const inFile = (job: JobStatus) => wanted.has(job.id.split('.')[0]!);
  const progress = new Progress();
  const failedStarts = new FailedStarts();
  try {
    const ended = followToEnd(service, { batch: batchId }, (changed) => {
      progress.update(changed.filter(inFile));
      if (broker === 'own') failedStarts.update(changed);
    });
    const stopped = Promise.race([
      interrupted.then(
        () => 'stopping the jobs; press Ctrl-C again to leave without waiting for them',
      ),
      failedStarts.givenUp.then(
        (cause) =>
          `stopping, since the next job has nowhere to run: ${cause}. Repair that, and go on with --resume`,
      ),
    ]).then(async (message) => {
      progress.stop();
      complain(message);
      await stopJobs(started, ended);
      return ended;
    });
    return (await Promise.race([ended, stopped])).filter(inFile);
  } finally {
    progress.stop();
  }
}

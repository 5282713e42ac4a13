import type { Command } from 'commander';
import { defaultHome, isElsewhere, runningAddress, whereItRuns } from '../../api/home.ts';
import { fellShort } from '../../api/job-text.ts';
import type { JobStatus } from '../../api/schemas.ts';
import type { WholeTerms } from '../../api/whole-terms.ts';
import { databasePathIn } from '../../broker/home/home.ts';
import { explainStorageError } from '../../broker/store/database.ts';
import { badInput } from '../../model/errors.ts';
import { DEFAULT_SEED } from '../../policies/settings.ts';
import { EXIT } from '../exit.ts';
import { followToEnd } from '../wait/follow.ts';
import { warningOfMisses, type Watch } from '../wait/miss-warnings.ts';
import { withLiveGridFlags } from '../flags/live-grid.ts';
import { withExample } from '../flags/readers.ts';
import { complain } from '../output/print.ts';
import { withPolicyFlags } from '../flags/policy.ts';
import { loadPolicy } from '../../wiring/policy-choice.ts';
import { withRefusalFlag } from '../flags/on-refusal.ts';
import { withWholeTermsFlags } from '../flags/whole-terms.ts';
import { prepareReport, withReportFlag, type ReportFlags } from '../output/report.ts';
import { Progress } from '../run/progress.ts';
import { runRequestOf, type RunFlags } from '../run/request.ts';
import { startRun, type StartedRun } from '../run/start.ts';
import { FailedStarts, interruption, stopJobs } from '../run/stop.ts';
import { label, summarise } from '../run/summary.ts';
import { agreeOnWhole, answerOnly, checkOwnDeadlines } from '../run/whole-quote.ts';

interface Flags extends RunFlags, WholeTerms, ReportFlags {
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export function define(command: Command): void {
  command
    .description('run a file of jobs to the end, through your broker if one is running')
    .argument('<file>', 'YAML, or one shell command a line');
  withRefusalFlag(withWholeTermsFlags(withPolicyFlags(withLiveGridFlags(command))))
    .option('--dry-run', 'say when it would all end, and with what promise; run nothing')
    .option('--json', 'with --dry-run, print JSON')
    .option(
      '--out <dir>',
      'for logs, results and what --resume needs (default: gridlark-runs/FILE)',
    )
    .option('--resume', 'go on with the last run, without redoing what completed')
    .action(run);
  withReportFlag(command);
  withExample(
    command,
    'run commands.txt --cpus 4',
    'run pipeline.yaml --deadline 17:00',
    'run pipeline.yaml --resume',
  );
}

async function run(path: string, flags: Flags): Promise<void> {
  const { dryRun, json, firm } = flags;
  if (json && !dryRun) throw badInput('--json goes with --dry-run; a run writes summary.json');
  const request = await runRequestOf(path, flags);
  const terms = { deadline: flags.deadline, firm };
  if (dryRun) return answerOnly(request, terms, json);
  const { batch, deadline, wasTold } =
    (terms.deadline ?? firm)
      ? await agreeOnWhole(request, terms)
      : await checkOwnDeadlines(request);
  const { directory } = request;
  const interrupted = interruption();
  const explain = (error: unknown) => explainStorageError(error, databasePathIn(directory));
  const started = await startRun({ ...request, batch }).catch((error: unknown) => {
    throw explain(error);
  });
  try {
    if (started.broker === 'own') sayIfBrokerIsElsewhere();
    const writeReport = await prepareReport({ ...flags, out: directory });
    const hasDeadlines = batch.jobs.some((job) => job.deadline !== undefined);
    const filters = hasDeadlines ? [{ batch: started.batchId }] : [];
    const jobs = await follow(started, interrupted, { filters, wasTold });
    const report = await summarise(jobs, started, directory, deadline);
    const policy = await ownPolicy(started, flags);
    await writeReport?.(() => ({ kind: 'run', file: path, policy, ...report() }));
    if (jobs.some(fellShort)) process.exitCode = EXIT.failed;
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

async function follow(
  started: StartedRun,
  interrupted: Promise<void>,
  watch: Watch,
): Promise<JobStatus[]> {
  const { service, batchId, ids, broker } = started;
  // A resumed batch also holds jobs that have since left the file.
  const wanted = new Set(ids);
  const inFile = (job: JobStatus) => wanted.has(job.id.split('.')[0]!);
  const progress = new Progress();
  const failedStarts = new FailedStarts();
  try {
    const warn = (message: string) => progress.warn(message);
    const ended = warningOfMisses(service, { ...watch, label, warn }, () =>
      followToEnd(service, { batch: batchId }, (changed) => {
        progress.update(changed.filter(inFile));
        if (broker === 'own') failedStarts.update(changed);
      }),
    );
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

import { Option, type Command } from 'commander';
import { defaultHome, isElsewhere, runningAddress, whereItRuns } from '../../api/home.ts';
import { fellShort } from '../../api/job-text.ts';
import type { WholeTerms } from '../../api/whole-terms.ts';
import { databasePathIn } from '../../broker/home/home.ts';
import { explainStorageError } from '../../broker/store/database.ts';
import { badInput } from '../../model/errors.ts';
import { plural } from '../../model/words.ts';
import { DEFAULT_SEED } from '../../policies/settings.ts';
import { EXIT } from '../exit.ts';
import { followToEnd, throughRestarts } from '../wait/follow.ts';
import { withLiveGridFlags } from '../flags/live-grid.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print } from '../output/print.ts';
import { withPolicyFlags } from '../flags/policy.ts';
import { loadPolicy } from '../../wiring/policy-choice.ts';
import { withRefusalFlag } from '../flags/on-refusal.ts';
import { withWholeTermsFlags } from '../flags/whole-terms.ts';
import { prepareReport, withReportFlag, type ReportFlags } from '../output/report.ts';
import { withLastRun } from '../run/attach.ts';
import { sayHowToReturn } from '../run/detach.ts';
import { followRun, type Following } from '../run/follow-run.ts';
import { addToJournal } from '../run/journal.ts';
import { directoryOf, runRequestOf, type RunFlags } from '../run/request.ts';
import { startRun, type StartedRun } from '../run/start.ts';
import { interruption, stopJobs } from '../run/stop.ts';
import { summarise } from '../run/summary.ts';
import { agreeOnWhole, answerOnly, checkOwnDeadlines } from '../run/whole-quote.ts';

interface Flags extends RunFlags, WholeTerms, ReportFlags {
  readonly json?: boolean;
  readonly attach?: boolean;
  readonly cancel?: boolean;
}

/** A run, and what its results need to know of it. */
interface Followed extends Following {
  readonly path: string;
  readonly deadline: string | undefined;
  readonly policy?: { readonly name: string; readonly seed: number };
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
    .addOption(
      new Option(
        '--detach',
        'leave the jobs with your broker, which is started if need be, and return',
      ).conflicts('dryRun'),
    )
    .addOption(
      new Option(
        '--attach',
        'follow the last run and write its results; Ctrl-C leaves it running',
      ).conflicts(['dryRun', 'resume', 'detach']),
    )
    .addOption(
      new Option('--cancel', "cancel the last run's jobs").conflicts([
        'dryRun',
        'resume',
        'detach',
        'attach',
      ]),
    )
    .action(run);
  withReportFlag(command);
  withExample(
    command,
    'run commands.txt --cpus 4',
    'run pipeline.yaml --deadline 17:00',
    'run pipeline.yaml --resume',
    'run pipeline.yaml --detach',
    'run pipeline.yaml --attach',
  );
}

async function run(path: string, flags: Flags): Promise<void> {
  const { dryRun, json, firm } = flags;
  if (json && !dryRun) throw badInput('--json goes with --dry-run; a run writes summary.json');
  if (flags.attach) return attach(path, flags).catch(exitAfter);
  if (flags.cancel) return cancel(directoryOf(path, flags)).catch(exitAfter);
  const request = await runRequestOf(path, flags);
  const terms = { deadline: flags.deadline, firm };
  if (dryRun) return answerOnly(request, terms, json);
  const { batch, deadline, wasTold } =
    (terms.deadline ?? firm)
      ? await agreeOnWhole(request, terms)
      : await checkOwnDeadlines(request);
  const { directory } = request;
  const journal = { ...request.journal, deadline };
  const interrupted = flags.detach ? undefined : interruption();
  const explain = (error: unknown) => explainStorageError(error, databasePathIn(directory));
  const started = await startRun({ ...request, batch, journal }).catch((error: unknown) => {
    throw explain(error);
  });
  try {
    addToJournal(directory, journal.batch, {
      ids: [...started.ids],
      sites: await throughRestarts(() => started.service.sites()),
    });
    if (!interrupted) {
      sayHowToReturn(path, flags.out);
      return;
    }
    if (started.broker === 'own') sayIfBrokerIsElsewhere();
    const hasDeadlines = batch.jobs.some((job) => job.deadline !== undefined);
    await followAndReport(started, flags, {
      path,
      deadline,
      policy: await ownPolicy(started, flags),
      filters: hasDeadlines ? [{ batch: started.batchId }] : [],
      wasTold,
      interrupted,
      onInterruption: 'cancel',
    });
  } catch (error) {
    await started.close();
    exitAfter(explain(error));
  }
  await started.close();
}

function attach(path: string, flags: Flags): Promise<void> {
  if (flags.deadline ?? flags.firm ?? flags.onRefusal)
    complain('--attach changes nothing, so the run keeps the terms that it has');
  const interrupted = interruption();
  return withLastRun(directoryOf(path, flags), (started, { deadline }) =>
    followAndReport(started, flags, {
      path,
      deadline,
      filters: [{ batch: started.batchId }],
      interrupted,
      onInterruption: 'leave',
    }),
  );
}

function cancel(directory: string): Promise<void> {
  return withLastRun(directory, async (started) => {
    const { service, batchId: batch } = started;
    const { length } = await service.jobs({ batch, unfinished: true, changedAfter: 0 });
    if (length === 0) {
      complain(`nothing to cancel: the run in ${directory} has ended`);
      return;
    }
    const ended = followToEnd(service, { batch });
    await Promise.all([ended, stopJobs(started, ended)]);
    addToJournal(directory, batch, { hasEnded: true });
    print(`Cancelled ${plural(length, 'job')}. --attach writes the results so far.`);
  });
}

async function followAndReport(
  started: StartedRun,
  flags: Flags,
  { path, deadline, policy, ...following }: Followed,
): Promise<void> {
  const directory = directoryOf(path, flags);
  const writeReport = await prepareReport({ ...flags, out: directory });
  const jobs = await followRun(started, following);
  const report = await summarise(jobs, started, directory, deadline);
  addToJournal(directory, started.batchId, { hasEnded: true });
  await writeReport?.(() => ({ kind: 'run', file: path, policy, ...report() }));
  if (jobs.some(fellShort)) process.exitCode = EXIT.failed;
}

/** A request that waits for the jobs to change may still be open. The error is printed before the exit. */
function exitAfter(error: unknown): never {
  setImmediate(() => process.exit());
  throw error;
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

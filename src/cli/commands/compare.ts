import { statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { SingleBar } from 'cli-progress';
import { Option, type Command } from 'commander';
import { writeSummary } from '../../formats/results.ts';
import { backgroundWarnings } from '../../model/background-warnings.ts';
import { badInput, GridlarkError } from '../../model/errors.ts';
import { groupBy } from '../../model/group-by.ts';
import { totalSkipped } from '../../model/workload.ts';
import { POLICIES } from '../../policies/registry.ts';
import type { Measure } from '../../report/ranking.ts';
import { MEASURES, rank } from '../compare/ranking.ts';
import { printRanking } from '../compare/table.ts';
import type { ReplayAnswer, Replayed, ReplayTask } from '../compare/worker.ts';
import { skipReport } from '../output/describe.ts';
import { failuresOf, withFailureFlags, type FailureFlags } from '../flags/failures.ts';
import { offerInferredGrid } from '../output/inferred-grid.ts';
import { atLeast, withExample } from '../flags/readers.ts';
import { complain, printJson } from '../output/print.ts';
import { addSetting } from '../flags/policy.ts';
import { loadPolicy, choosePolicy, type PolicyFlags } from '../../wiring/policy-choice.ts';
import { prepareReport, withReportFlag, type ReportFlags } from '../output/report.ts';
import { Threads } from '../../wiring/threads.ts';
import { loadReplayInput, withReplayInput, type ReplayFlags } from '../flags/workload-input.ts';

interface Flags extends ReplayFlags, FailureFlags, ReportFlags, Pick<PolicyFlags, 'set'> {
  readonly policies: string;
  readonly seeds: number;
  readonly by?: Measure;
}

export const DEFAULTS = {
  policies: 'auto,fcfs,easy,sjbf,edf,mct',
  seeds: 5,
  requeue: true,
  report: true,
};

export function define(command: Command): void {
  withReplayInput(
    command.description('replay a cluster log under several policies, and rank them'),
  );
  withFailureFlags(command)
    .option('--policies <a,b>', 'names or paths of modules, or "all"', DEFAULTS.policies)
    .option(
      '--set <name=value>',
      'a parameter, for each policy that has it; may be repeated',
      addSetting,
    )
    .option(
      '--seeds <n>',
      'runs of each policy that draws at random, or of all with failures',
      atLeast(1),
      DEFAULTS.seeds,
    )
    .addOption(
      new Option(
        '--by <measure>',
        'what to rank by (default: missed if there are deadlines, else slowdown)',
      ).choices(Object.keys(MEASURES)),
    )
    .option(
      '--out <dir>',
      "write summary.json and report.html there, and each policy's first run in a folder of its name",
    )
    .option('--json', 'print the ranking as JSON')
    .action(compare);
  withReportFlag(command);
  withExample(
    command,
    'compare examples/replay/week.csv --grid examples/replay/grid.yaml --policies easy,cuckoo,random',
    'compare sacct.txt --out results',
  );
}

export async function compare(path: string, flags: Flags): Promise<void> {
  const failures = failuresOf(flags);
  const candidates = await candidatesOf(flags);
  const writeReport = await prepareReport(flags);
  const { workload, grid, isInferred } = loadReplayInput(path, flags);
  const { columns, partitionsAsSites, onRefusal, out } = flags;
  const piped = statSync(path).isFile() ? undefined : workload;
  const input = { path, reading: { columns, partitionsAsSites }, piped, grid, onRefusal };
  const hasRecord = workload.jobs.some((job) => job.recordedWaitMs !== undefined);
  const tasks = candidates.flatMap(({ name, seeded, policy, set }) =>
    Array.from({ length: seeded || failures ? flags.seeds : 1 }, (_, index): ReplayTask => ({
      ...input,
      flags: { policy, set, seed: index + 1 },
      failures,
      out: index === 0 && out !== undefined ? join(out, folderOf(name)) : undefined,
      wantsDigest: index === 0 && writeReport !== undefined,
      wantsRecorded: hasRecord && policy === 'easy' && !failures,
    })),
  );
  // The record is always set beside easy with no failures, even if that is not among the ranked.
  const unranked =
    hasRecord && !tasks.some((task) => task.wantsRecorded)
      ? [{ ...input, flags: { policy: 'easy' }, wantsRecorded: true }]
      : [];

  const answers = await replayAll([...tasks, ...unranked]);
  const recorded = answers.find((answer) => answer.recorded)?.recorded;
  const replays = answers.slice(0, tasks.length);
  const summaries = replays.map(({ summary }) => summary);
  if (isInferred) offerInferredGrid(grid, out);
  const { deadlines, skippedByReason, perfectEstimates } = summaries[0]!;
  if (totalSkipped(skippedByReason) > 0) complain(`rows skipped: ${skipReport(skippedByReason)}`);
  if (perfectEstimates) complain('the log has no limits, so the policies had perfect estimates');
  backgroundWarnings(summaries).forEach(complain);
  const by = flags.by ?? (deadlines.total > 0 ? 'missed' : 'slowdown');
  const result = {
    rankedBy: by,
    policies: rank(
      groupBy(summaries, (summary) => summary.policy),
      by,
    ),
    recorded,
  };
  if (out !== undefined) writeSummary(out, result);
  if (flags.json) printJson(result);
  else printRanking(result.policies, by, recorded);
  await writeReport?.(() => ({
    kind: 'comparison',
    file: path,
    by,
    ranked: result.policies,
    recorded,
    digests: new Map(
      replays.flatMap(({ summary, digest }) => (digest ? [[summary.policy, digest]] : [])),
    ),
  }));
}

function folderOf(policy: string): string {
  return encodeURIComponent(policy).replaceAll('.', '%2E');
}

/** Checks every policy and setting before the first replay begins. */
async function candidatesOf({ policies, set: all = {} }: Flags) {
  const named =
    policies === 'all'
      ? POLICIES.map(({ name }) => name)
      : policies.split(',').map((name) => name.trim());
  const unused = new Set(Object.keys(all));
  const candidates = [];
  for (const policy of new Set(named)) {
    const { name, seeded, parameters = {} } = await loadPolicy(policy);
    const set = Object.fromEntries(
      Object.entries(all).filter(([key]) => Object.hasOwn(parameters, key)),
    );
    await choosePolicy({ policy, set });
    for (const key of Object.keys(set)) unused.delete(key);
    candidates.push({ name, seeded, policy, set });
  }
  const [stray] = unused;
  if (stray !== undefined)
    throw badInput(
      `none of these policies has a parameter "${stray}"; "gridlark policies NAME" lists them`,
    );
  const twice = [...groupBy(candidates, ({ name }) => name)].find(([, group]) => group.length > 1);
  if (twice)
    throw badInput(`two of these policies are named "${twice[0]}"; rename the one in your module`);
  return candidates;
}

async function replayAll(tasks: readonly ReplayTask[]): Promise<Replayed[]> {
  const threads = new Threads<ReplayTask, ReplayAnswer>(
    'compare-worker.js',
    Math.min(tasks.length, availableParallelism()),
  );
  const bar = new SingleBar({
    format: '{bar} {value} of {total} replays',
    clearOnComplete: true,
    linewrap: true,
  });
  bar.start(tasks.length, 0);
  try {
    return await Promise.all(
      tasks.map(async (task) => {
        const answer = await threads.run(task);
        if ('code' in answer) throw new GridlarkError(answer.code, answer.message);
        bar.increment();
        return answer;
      }),
    );
  } finally {
    bar.stop();
    threads.close();
  }
}

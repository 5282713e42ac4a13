import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Argument, Option, type Command } from 'commander';
import { formatGrid } from '../../formats/grid-writer.ts';
import { formatWorkloadCsv } from '../../formats/workload-writer.ts';
import { Random } from '../../methods/random.ts';
import { badInput } from '../../model/errors.ts';
import { parseInteger, parseNumber } from '../../model/units.ts';
import { plural } from '../../model/words.ts';
import { totalSkipped, type Scenario } from '../../model/workload.ts';
import {
  limitGenerated,
  withDeadlines,
  withExtraLoad,
} from '../../simulator/generate/additions.ts';
import { keptInPartitions } from '../../simulator/partitions.ts';
import { commandLine, skipReport } from '../output/describe.ts';
import { wouldReplace, holdsOther, makeOutDirectory } from '../output/directory.ts';
import { MODELS, modelScenario, type Model } from '../generate/models.ts';
import { formatInferredGrid } from '../output/inferred-grid.ts';
import { atLeast, flag, withExample } from '../flags/readers.ts';
import { complain, print, printable } from '../output/print.ts';
import {
  loadReplayInput,
  loadWorkload,
  withGridFlags,
  withReadFlags,
  type InputFlags,
} from '../flags/workload-input.ts';
import { compare, DEFAULTS } from './compare.ts';

interface Flags extends InputFlags {
  readonly from?: string;
  readonly jobs?: number;
  /** Shares, where 1 is 100%. */
  readonly deadlines?: number;
  readonly extraLoad?: number;
  readonly seed: number;
  readonly out: string;
  readonly force?: boolean;
  readonly compare?: string;
}

/** A scenario and the text of its grid file. There is no text if the user gave a grid. */
type Source = Scenario & { readonly gridText?: string };

export function define(command: Command): void {
  command
    .description('make a workload and a grid, or add deadlines or load to a log')
    .addArgument(
      new Argument('[model]', "realistic (the default), lab, or a paper's experiment").choices(
        MODELS,
      ),
    )
    .addOption(
      new Option('--jobs <n>', "how many (default: the model's own number)")
        .argParser(atLeast(1, (text) => limitGenerated(parseInteger(text))))
        .conflicts('from'),
    )
    .option('--from <log>', 'start from a log, in place of a model')
    .option('--deadlines <percent>', 'give deadlines to this share of jobs', percentUpTo(100))
    .option('--extra-load <percent>', 'add this much more CPU time', percentUpTo(Infinity))
    .option('--seed <n>', 'the same seed gives the same files', atLeast(0), 1)
    .option('--out <dir>', 'write workload.csv and grid.yaml there', 'generated')
    .option('--force', 'replace those files if they hold something else')
    .addOption(
      new Option('--compare [a,b]', 'then compare policies, and write report.html there').preset(
        DEFAULTS.policies,
      ),
    )
    .action(run);
  withExample(
    withReadFlags(withGridFlags(command)),
    'generate --compare',
    'generate fuzzy --seed 3 --out paper',
    'generate --from sacct.txt --deadlines 50 --extra-load 20 --out busier',
  );
}

async function run(model: Model | undefined, flags: Flags): Promise<void> {
  const { deadlines, extraLoad, out } = flags;
  const random = new Random(flags.seed);
  const source =
    model === undefined && flags.from !== undefined
      ? fromLog(flags.from, flags)
      : fromModel(model ?? 'realistic', random, flags);
  let { jobs } = source;
  if (extraLoad) jobs = withExtraLoad(jobs, extraLoad, random);
  limitGenerated(jobs.length);
  if (deadlines) jobs = withDeadlines(jobs, deadlines, random);

  const [workload, grid] = [join(out, 'workload.csv'), flags.grid ?? join(out, 'grid.yaml')];
  const files = new Map([[workload, formatWorkloadCsv(jobs)]]);
  if (source.gridText !== undefined) files.set(grid, source.gridText);
  writeAll(files, flags);

  const dated = jobs.filter((job) => job.deadlineMs !== undefined).length;
  const what = `${plural(jobs.length, 'job')}, with ${plural(dated, 'deadline')}`;
  print(printable(`Wrote ${[...files.keys()].join(' and ')}: ${what}.`));
  if (flags.compare === undefined) {
    const next = commandLine(['gridlark', 'compare', workload, '--grid', grid, '--out', out]);
    print(printable(`To compare policies: ${next}`));
    return;
  }
  print('');
  await compare(workload, { ...DEFAULTS, policies: flags.compare, grid, out });
}

function fromLog(path: string, flags: Flags): Source {
  const { workload, grid, isInferred } = loadReplayInput(path, flags);
  if (totalSkipped(workload.skipped) > 0) complain(`rows skipped: ${skipReport(workload.skipped)}`);
  const jobs = keptInPartitions(workload.jobs, grid);
  if (flags.grid !== undefined) return { jobs, grid };
  const gridText = isInferred
    ? formatInferredGrid(grid)
    : formatGrid(grid, ['One machine, on which to replay the log.']);
  return { jobs, grid, gridText };
}

function fromModel(model: Model, random: Random, flags: Flags): Source {
  const { from, jobs, seed } = flags;
  if (flags.grid !== undefined || flags.cpus !== undefined)
    throw badInput('a model comes with its own grid; --grid and --cpus go with --from alone');
  const log = from === undefined ? undefined : () => loadWorkload(from, flags);
  const scenario = modelScenario(model, { random, jobs, log });
  const gridText = formatGrid(scenario.grid, [
    `Made by: gridlark generate ${model} --seed ${seed}`,
  ]);
  return { ...scenario, gridText };
}

/** Checks every file before it writes any. */
function writeAll(files: ReadonlyMap<string, string>, { out, force }: Flags): void {
  for (const [path, text] of force ? [] : files) {
    if (holdsOther(path, text)) throw wouldReplace(path);
  }
  makeOutDirectory(out);
  for (const [path, text] of files) writeFileSync(path, text);
}

function percentUpTo(most: number): (text: string) => number {
  return flag((text) => {
    const percent = parseNumber(text.replace(/%$/, ''));
    if (percent < 0) throw badInput('it must not be negative');
    if (percent > most) throw badInput(`it must be at most ${most}`);
    return percent / 100;
  });
}

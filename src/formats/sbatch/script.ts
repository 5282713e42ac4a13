/** What a Slurm batch script asks for. */
import { at, badInput } from '../../model/errors.ts';
import { mayGrow, MEMORY_OPTIONS, read } from '../../sbatch/allocation.ts';
import { checkAllocation, checkMention } from '../../sbatch/check.ts';
import { parseDependencies, type Dependencies } from '../../sbatch/dependencies.ts';
import { parseInstant } from '../../sbatch/instant.ts';
import { isKnown, mentionsInVariables, optionsOf, roleOf, valueOf } from '../../sbatch/options.ts';
import type { Mention, SbatchOptions } from '../../sbatch/options.ts';
import { parseArrayText, parseLimitMs } from '../../sbatch/values.ts';
import { SCRIPT_VARIABLE } from '../../sbatch/variables.ts';
import { requireCleanText } from '../text.ts';
import { directivesOf } from './directives.ts';

interface BatchScript extends Dependencies {
  /** All of them. Those below are the ones that a request has fields for. */
  readonly options: SbatchOptions;
  readonly name?: string;
  readonly limitMs?: number;
  readonly deadlineMs?: number;
  readonly array?: string;
  readonly hold?: boolean;
  readonly requeue?: boolean;
  readonly directory?: string;
  /** One for each line that is not honoured as written, and for each variable that is not set. */
  readonly warnings: readonly string[];
}

/** @param environment is the submitter's, whose `SBATCH_` variables override the script's lines. */
export function parseBatchScript(
  text: string,
  environment: Readonly<Record<string, string | undefined>> = {},
  nowMs = 0,
): BatchScript {
  requireCleanText(text);
  if (text.trim() === '') throw badInput('the script is empty');
  const { directives, late } = directivesOf(text);
  // Of the ways to ask for memory, Slurm keeps to the script's.
  const memory = directives.findLast(({ name }) => MEMORY_OPTIONS.includes(name))?.name;
  const mentions = [
    ...directives.map((each) => ({ ...each, text: `line ${each.line}: ${each.text}` })),
    ...mentionsInVariables(environment).filter(
      ({ name }) => !MEMORY_OPTIONS.includes(name) || name === (memory ?? name),
    ),
  ];
  mentions.forEach(checkMention);
  const options = optionsOf(mentions);
  checkAllocation(options);

  const warnings = mentions.flatMap((mention) => warningOf(mention) ?? []);
  const dependency = mentions.findLast(({ name }) => name === 'dependency');
  const warn = (problem: string) => warnings.push(`${dependency!.text}: ${problem}`);
  const awaited = valueOf(options, 'dependency');
  const requeue = mentions.findLast(({ name }) => name.endsWith('requeue'))?.name;
  return {
    options,
    name: valueOf(options, 'job-name'),
    limitMs: read(options, 'time', parseLimitMs),
    deadlineMs: read(options, 'deadline', (value) => parseInstant(value, nowMs)),
    array: options.array ? read(options, 'array', parseArrayText) : undefined,
    ...(awaited && at(dependency!.text, () => parseDependencies(awaited, warn))),
    hold: 'hold' in options || undefined,
    requeue: requeue === undefined ? undefined : requeue === 'requeue',
    directory: valueOf(options, 'chdir'),
    warnings: [
      ...warnings,
      ...(mayGrow(options)
        ? [
            'it is planned and priced for its least number of nodes; Slurm may give it more, unless it has a budget',
          ]
        : []),
      ...late.map(
        ({ line, text }) =>
          `line ${line}: ${text} is ignored, as Slurm ignores what follows the first command`,
      ),
      ...(/^#(PBS|BSUB)\s/m.test(text) && !options['ignore-pbs']
        ? ['its #PBS and #BSUB lines are ignored, though sbatch would read them']
        : []),
      ...(/^[^#\n]*\bscontrol +requeue/m.test(text)
        ? [
            '"scontrol requeue" will fail, since a job cannot requeue itself; exit with an error, and pass --retries',
          ]
        : []),
      ...unsetVariables(text, environment),
    ],
  };
}

function warningOf({ name, value, text }: Mention): string | undefined {
  if (name === 'wait') return `${text} is ignored; pass --wait to "gridlark submit"`;
  if (!isKnown(name))
    return `${text} is no option of sbatch itself, so the job can go only to a Slurm site with a plugin for it`;
  const isAdvice = roleOf(name) === 'advice' || (name === 'exclusive' && value !== true);
  return isAdvice ? `${text} applies only at a Slurm site` : undefined;
}

/** An empty variable can do harm, as in `rm -r $SLURM_TMPDIR/*`. One that is given a default is safe. */
function unsetVariables(text: string, environment: object): string[] {
  const code = text.replace(/^[ \t]*#.*/gm, '');
  const namesIn = (pattern: RegExp) => Array.from(code.matchAll(pattern), ([, name]) => name!);
  const set = new Set([...Object.keys(environment), ...namesIn(/\b(SLURM_\w+)=/g)]);
  const unset = namesIn(/\$\{?(SLURM_\w+)\b(?!\{|:?[-=+?][^}\n]*\})/g).filter(
    (name) => !set.has(name) && !SCRIPT_VARIABLE.test(name),
  );
  return [...new Set(unset)].map((name) => `$${name} is not set by Gridlark, so it may be empty`);
}

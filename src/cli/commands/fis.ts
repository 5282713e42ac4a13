import { Option, type Command } from 'commander';
import { formatFis, readFis } from '../../formats/fis.ts';
import { parseInputRows } from '../../formats/fis/inputs.ts';
import { readFileAs, readStandardInputAs } from '../../formats/text.ts';
import { inferenceOf } from '../../methods/fuzzy/inference.ts';
import { along, type FuzzySystem } from '../../methods/fuzzy/system.ts';
import { badInput } from '../../model/errors.ts';
import { plural } from '../../model/words.ts';
import { BUILT_IN_MODELS } from '../../policies/fuzzy/models.ts';
import { withExample } from '../flags/readers.ts';
import { complain, print, printJson } from '../output/print.ts';

const SIGNIFICANT_DIGITS = 10;

export function define(command: Command): void {
  command
    .description('evaluate a fuzzy system: a row of inputs in, a row of outputs out')
    .argument('[model]', 'a Mamdani or Sugeno system, as a MATLAB .fis file')
    .argument('[inputs]', 'a file with a row of numbers on each line, or - for standard input')
    .addOption(
      new Option('--export <name>', "print one of the fuzzy policy's models, to edit").choices([
        ...BUILT_IN_MODELS.keys(),
      ]),
    )
    .option('--json', 'print each row as an object, by the names of the outputs')
    .action(run);
  withExample(command, 'fis --export monotone > rules.fis', 'fis rules.fis inputs.txt');
}

async function run(
  model: string | undefined,
  inputs: string | undefined,
  flags: { export?: string; json?: boolean },
): Promise<void> {
  if (flags.export !== undefined && model === undefined) {
    print(formatFis(BUILT_IN_MODELS.get(flags.export)!).trimEnd());
    return;
  }
  if (flags.export !== undefined || model === undefined || inputs === undefined)
    throw badInput('give a model and a file of inputs (- for standard input), or else --export');
  const system = readFis(model);
  evaluate(system, await readRows(inputs, system), flags.json);
}

async function readRows(path: string, { inputs }: FuzzySystem): Promise<number[][]> {
  const names = inputs.map(({ name }) => name);
  const parse = (rows: string) => parseInputRows(rows, names);
  return path === '-' ? readStandardInputAs(parse) : readFileAs(path, parse);
}

function evaluate(system: FuzzySystem, rows: readonly number[][], json = false): void {
  const results = rows.map(inferenceOf(system));
  const answers = results.map((values) =>
    system.outputs.map((output, index) => {
      const value = values[index] ?? along(output, 0.5);
      return [output.name, Number(value.toPrecision(SIGNIFICANT_DIGITS))] as const;
    }),
  );
  if (json) printJson(answers.map((answer) => Object.fromEntries(answer)));
  else for (const answer of answers) print(answer.map(([, value]) => value).join(' '));

  if (rows.length === 0) complain('there are no rows of inputs');
  for (const [index, { name, range }] of system.inputs.entries()) {
    const outside = rows.filter((row) => row[index]! < range[0] || row[index]! > range[1]).length;
    if (outside > 0)
      complain(
        `in ${plural(outside, 'row')}, "${name}" is outside its range, ${range.join(' to ')}`,
      );
  }
  for (const [index, { name }] of system.outputs.entries()) {
    const silent = results.filter((values) => values[index] === undefined).length;
    if (silent > 0)
      complain(
        `in ${plural(silent, 'row')}, no rule sets "${name}", so it is the middle of its range`,
      );
  }
}

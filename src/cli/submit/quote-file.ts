/** `quote` for a job file. It is loaded only for one, since it needs most of `run`. */
import { Command } from 'commander';
import type { WholeTerms } from '../../api/whole-terms.ts';
import { badInput } from '../../model/errors.ts';
import { withWholeTermsFlags } from '../flags/whole-terms.ts';
import { define as defineRun } from '../commands/run.ts';
import { runRequestOf } from '../run/request.ts';
import { answerOnly } from '../run/whole-quote.ts';

type Flags = WholeTerms & { readonly json?: boolean };

/** @param rest the words after the file. They are flags here, where after a command they are its arguments. */
export async function quoteFile(path: string, rest: string[], quote: Command): Promise<void> {
  const later = withWholeTermsFlags(new Command().copyInheritedSettings(quote)).option('--json');
  const { operands, unknown } = later.parseOptions(rest);
  const { deadline, firm, json, ...others } = { ...quote.opts<Flags>(), ...later.opts<Flags>() };
  const earlier = quote.options.filter((option) => option.attributeName() in others);
  const [misplaced] = [...earlier.map(({ long }) => long), ...operands, ...unknown];
  if (misplaced !== undefined) {
    throw badInput(
      `${path} is a job file, which takes only --deadline, --firm and --json, and not "${misplaced}"${adviceFor(misplaced, quote)}`,
    );
  }
  await answerOnly(await runRequestOf(path, { dryRun: true }), { deadline, firm }, json);
}

/** Says where a flag belongs, if anywhere. */
function adviceFor(word: string, quote: Command): string {
  const [flag] = word.split('=');
  const takesIt = ({ options }: Command) => options.some(({ long }) => long === flag);
  const run = new Command();
  defineRun(run);
  if (takesIt(run)) return '; "gridlark run --dry-run" takes that';
  return takesIt(quote) ? '; a YAML job file gives each job its own options' : '';
}

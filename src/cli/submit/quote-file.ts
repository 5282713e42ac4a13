/** `quote` for a job file. It is loaded only for one, since it needs most of `run`. */
import { Command } from 'commander';
import type { WholeTerms } from '../../api/whole-terms.ts';
import { badInput } from '../../model/errors.ts';
import { withWholeTermsFlags } from '../flags/whole-terms.ts';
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
      `${path} is a job file, which takes only --deadline, --firm and --json, and not "${misplaced}"; "gridlark run --dry-run" takes more`,
    );
  }
  await answerOnly(await runRequestOf(path, {}), { deadline, firm }, json);
}

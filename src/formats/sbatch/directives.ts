/** Splits a script's `#SBATCH` lines into options, as `sbatch` does. */
import { at, badInput } from '../../model/errors.ts';
import { takeOptions, type Mention } from '../../sbatch/options.ts';

export interface Directive extends Mention {
  readonly line: number;
}

/** `late` are the lines that come after the first command, where `sbatch` no longer looks. */
export function directivesOf(script: string) {
  const late: Pick<Directive, 'line' | 'text'>[] = [];
  const [words, lines]: [string[], number[]] = [[], []];
  let hasBegun = false;
  for (const [index, text] of script.split('\n').entries()) {
    hasBegun ||= !/^\s*(#|$)/.test(text);
    // `#SLURM` is the older spelling.
    const [, rest] = /^#(?:SBATCH|SLURM(?=\s+-))(.*)/s.exec(text) ?? [];
    const line = index + 1;
    if (rest === undefined) continue;
    if (hasBegun) late.push({ line, text: rest.trim() });
    else
      for (const word of at(`line ${line}`, () => wordsOf(rest)))
        lines[words.push(word) - 1] = line;
  }
  // All the lines are one list of arguments, so a value may stand on the line after its option.
  const directives: Directive[] = [];
  while (words.length > 0) {
    const line = lines[lines.length - words.length]!;
    for (const mention of at(`line ${line}`, () => takeOptions(words)))
      directives.push({ ...mention, line });
  }
  return { directives, late };
}

/** Quotes group, a backslash escapes, and `#` starts a comment. Nothing is expanded. */
function wordsOf(text: string): string[] {
  if (/^\s*(hetjob|packjob|:)(\s|$)/i.test(text))
    throw badInput('a heterogeneous job cannot be run; submit each part as a job of its own');
  const words: string[] = [];
  let word = '';
  let quote = '';
  for (const [piece] of text.matchAll(/\\.|./gsu)) {
    if (piece === quote) quote = '';
    else if (piece.startsWith('\\')) word += piece.slice(1);
    else if (quote) word += piece;
    else if (piece === '"' || piece === "'") quote = piece;
    else if (piece === '#') break;
    else if (/\S/.test(piece)) word += piece;
    else if (word) [words[words.length], word] = [word, ''];
  }
  if (quote) throw badInput('a quote is not closed');
  return word ? [...words, word] : words;
}

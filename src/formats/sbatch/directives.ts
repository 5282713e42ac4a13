/** Splits a script's `#SBATCH` lines into options, as `sbatch` does. */
import { badInput } from '../../model/errors.ts';

const LONG_NAMES: Readonly<Record<string, string>> = {
  a: 'array',
  c: 'cpus-per-task',
  D: 'chdir',
  d: 'dependency',
  e: 'error',
  G: 'gpus',
  J: 'job-name',
  N: 'nodes',
  n: 'ntasks',
  o: 'output',
  t: 'time',
};

export interface Directive {
  readonly line: number;
  /** The long name without its dashes, where it is known. */
  readonly name: string;
  readonly value: string | undefined;
  /** As it was written. */
  readonly text: string;
  /** Whether it comes after the first command, where `sbatch` no longer looks. */
  readonly late: boolean;
}

export function directivesOf(script: string): Directive[] {
  let late = false;
  return script.split('\n').flatMap((text, index) => {
    late ||= !/^\s*(#|$)/.test(text);
    const [, rest] = /^#SBATCH(\s.*)?$/s.exec(text) ?? [];
    if (rest === undefined) return [];
    const line = index + 1;
    if (late) return { line, name: '', value: undefined, text: rest.trim(), late };
    return optionsOf(wordsOf(rest, line)).map((option) => ({ ...option, line, late }));
  });
}

/** Quotes group, a backslash escapes, and `#` starts a comment. Nothing is expanded. */
function wordsOf(text: string, line: number): string[] {
  const words: string[] = [];
  let word: string | undefined;
  let quote = '';
  for (const [piece] of text.matchAll(/\\.|./gsu)) {
    if (piece === quote) quote = '';
    else if (piece.length > 1 && piece.startsWith('\\')) word = (word ?? '') + piece.slice(1);
    else if (quote) word = (word ?? '') + piece;
    else if (piece === '"' || piece === "'") [quote, word] = [piece, word ?? ''];
    else if (piece === '#') break;
    else if (/\S/.test(piece)) word = (word ?? '') + piece;
    else if (word !== undefined) [words[words.length], word] = [word, undefined];
  }
  if (quote) throw badInput(`line ${line}: a quote is not closed`);
  return word === undefined ? words : [...words, word];
}

function optionsOf(words: string[]): Pick<Directive, 'name' | 'value' | 'text'>[] {
  const options = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    const [, name = word, attached] =
      /^--([^=]+)(?:=(.*))?$/s.exec(word) ?? /^-(.)(.+)?$/s.exec(word) ?? [];
    const apart = attached === undefined && !words[0]?.startsWith('-') ? words.shift() : undefined;
    options.push({
      name: word.startsWith('--') ? name : word.startsWith('-') ? (LONG_NAMES[name] ?? word) : '',
      value: attached ?? apart,
      text: apart === undefined ? word : `${word} ${apart}`,
    });
  }
  return options;
}

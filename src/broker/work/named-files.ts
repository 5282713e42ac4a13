/** The files that a command may read, as far as its words tell. */
import { resolve } from 'node:path';
import { isNumber, LONGEST_WORD } from './arguments.ts';

/** The parts of a word that is a shell's line or an assignment. */
const PART = />|[^\s=;|&<>()'"]+=?/g;
/** What follows one of these is written, so it changes with every run. */
const BEFORE_OUTPUT =
  /^(>|-o|tee)$|^(?=-|.*=$)(.*[-_.])?(out(put)?|log|results?|save|dest|report|metrics)(file|dir|path)?([-_](file|dir|path|to|json))?=?$/i;
const OUTPUT_NAME = /(^|\/)(out(put)?|log|result|report|metric)s?(?![a-z])[^/]*$|\.(log|out|err)$/i;
const CONFIGURATION = /\.(ya?ml|json|toml|ini|cfg|conf|config|gin|properties|env|nml|params)$/i;
const MOST_FILES = 100;

export interface NamedFile {
  /** In full. It need not exist. */
  readonly path: string;
  /** The index of the word that names it. */
  readonly place: number;
}

export function filesNamedIn(words: readonly string[], directory: string): NamedFile[] {
  const files: NamedFile[] = [];
  let before = '';
  for (const [place, word] of words.entries()) {
    if (place === 0 || word.length > LONGEST_WORD) continue;
    // The whole word comes first, since a file's name may have spaces.
    const parts: string[] = word.match(PART) ?? [];
    const isOutput = BEFORE_OUTPUT.test(before);
    for (const part of parts[0] === word ? parts : [word, ...parts]) {
      const isInput = !isOutput && !BEFORE_OUTPUT.test(before) && !OUTPUT_NAME.test(part);
      before = part;
      if (!isInput || /^-|[>=]$/.test(part) || isNumber(part)) continue;
      if (files.push({ path: resolve(directory, part), place }) === MOST_FILES) return files;
    }
  }
  return files;
}

export function isConfiguration(path: string): boolean {
  return CONFIGURATION.test(path);
}

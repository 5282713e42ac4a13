import { badInput } from '../model/errors.ts';
import { requireCleanText } from './text.ts';

/** One shell command a line. Each job is named after its line. */
export function parseJobLines(text: string): { name: string; run: string; after: [] }[] {
  requireCleanText(text);
  return text.split('\n').flatMap((line, index) => {
    const run = line.trim();
    if (run === '' || run.startsWith('#')) return [];
    if (/(?<!\\)(\\\\)*\\$/.test(run)) {
      throw badInput(
        `line ${index + 1}: each line is a job of its own, so it cannot end in "\\"; join the lines`,
      );
    }
    return { name: `line ${index + 1}`, run, after: [] };
  });
}

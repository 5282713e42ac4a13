import { taskCounter } from '../model/array.ts';
import { badInput } from '../model/errors.ts';
import { forEachLine } from './lines.ts';
import { requireCleanText } from './text.ts';

/**
 * One shell command a line. Each job is named after its line.
 * @param checkCount throws if there are too many, before any memory is spent on them.
 */
export function parseJobLines(
  text: string,
  checkCount = (count: number) => taskCounter()(() => count),
): { name: string; run: string; after: [] }[] {
  requireCleanText(text);
  let count = 0;
  forEachCommand(text, () => count++);
  checkCount(count);
  const jobs: ReturnType<typeof parseJobLines> = [];
  forEachCommand(text, (run, number) => {
    if (/(?<!\\)(\\\\)*\\$/.test(run)) {
      throw badInput(
        `line ${number}: each line is a job of its own, so it cannot end in "\\"; join the lines`,
      );
    }
    jobs.push({ name: `line ${number}`, run, after: [] });
  });
  return jobs;
}

function forEachCommand(text: string, visit: (command: string, line: number) => void): void {
  forEachLine(text, (line, number) => {
    const command = line.trim();
    if (command !== '' && !command.startsWith('#')) visit(command, number);
  });
}

import { basename } from 'node:path';
import type { QuoteRequest } from '../../api/schemas.ts';
import { readFileAs, requireCleanText } from '../../formats/text.ts';
import { parseJobLines } from '../../formats/job-lines.ts';
import { forEachLine } from '../../formats/lines.ts';
import { MAX_ARRAY_TASKS } from '../../model/array.ts';
import { badInput } from '../../model/errors.ts';
import { plural } from '../../model/words.ts';
import { complain, printable } from '../output/print.ts';

/** A task for each line: the command's argument or, with no command, a shell command. */
export function eachLineRequest(path: string, command: readonly string[]): QuoteRequest {
  const parse = (text: string) =>
    command.length === 0
      ? parseJobLines(text, checkCount).map(({ run }) => run)
      : argumentsIn(text);
  const lines = readFileAs(path, parse, { exact: true });
  const within = command.find((word) => word !== '{}' && word.includes('{}'));
  if (within !== undefined)
    complain(
      `"${printable(within)}" is passed as it is, since a line replaces {} only as a whole argument; to build on it, write like: sh -c 'convert "$1" "$1.png"' sh {}`,
    );
  const shell = command.length === 0 ? { command: ['/bin/sh', '-c'], name: basename(path) } : {};
  return { ...shell, array: `1-${lines.length}`, arguments: lines };
}

function argumentsIn(text: string): string[] {
  requireCleanText(text);
  const found: string[] = [];
  forEachLine(text, (line) => {
    if (line.trim() !== '') checkCount(found.push(line.trim()));
  });
  checkCount(found.length);
  return found;
}

function checkCount(lines: number): void {
  if (lines === 0) throw badInput('the file has no lines to run');
  if (lines > MAX_ARRAY_TASKS)
    throw badInput(`an array may have at most ${plural(MAX_ARRAY_TASKS, 'task')}; split the file`);
}

import { basename } from 'node:path';
import type { QuoteRequest } from '../api/schemas.ts';
import { readFileAs, requireCleanText } from '../formats/text.ts';
import { parseJobLines } from '../formats/job-lines.ts';
import { MAX_ARRAY_TASKS } from '../model/array.ts';
import { badInput } from '../model/errors.ts';
import { plural } from '../model/words.ts';
import { complain, printable } from './output.ts';

/** A task for each line: the command's argument or, with no command, a shell command. */
export function eachLineRequest(path: string, command: readonly string[]): QuoteRequest {
  const lines = readFileAs(path, (text) => {
    requireCleanText(text);
    const found =
      command.length === 0
        ? parseJobLines(text).map(({ run }) => run)
        : text
            .split('\n')
            .map((line) => line.trim())
            .filter(Boolean);
    if (found.length === 0) throw badInput('the file has no lines to run');
    if (found.length > MAX_ARRAY_TASKS)
      throw badInput(
        `an array may have at most ${plural(MAX_ARRAY_TASKS, 'task')}; split the file`,
      );
    return found;
  });
  const within = command.find((word) => word !== '{}' && word.includes('{}'));
  if (within !== undefined)
    complain(
      `"${printable(within)}" is passed as it is, since a line replaces {} only as a whole argument; to build on it, write like: sh -c 'convert "$1" "$1.png"' sh {}`,
    );
  const shell = command.length === 0 ? { command: ['/bin/sh', '-c'], name: basename(path) } : {};
  return { ...shell, array: `1-${lines.length}`, arguments: lines };
}

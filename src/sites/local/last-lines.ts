import { closeSync, fstatSync, openSync, readSync } from 'node:fs';

const TAIL_BYTES = 2048;

/** The lines near the end of a log that are not blank, from `offset` at the earliest. None, if it cannot be read. */
export function lastLines(path: string, offset = 0): string[] {
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    const tail = Buffer.alloc(TAIL_BYTES);
    const start = Math.max(offset, fstatSync(file).size - TAIL_BYTES);
    const text = tail.toString('utf8', 0, readSync(file, tail, 0, TAIL_BYTES, start));
    return text.match(/\S.*\S|\S/g) ?? [];
  } catch {
    return [];
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { at, badInput, messageOf, systemCode } from '../model/errors.ts';

const FILE_PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: 'no such file',
  EISDIR: 'this is a directory, not a file',
  EACCES: 'permission denied',
  Z_BUF_ERROR: 'the gzip data ends early; was the download cut short?',
  Z_DATA_ERROR: 'the gzip data is damaged',
};

/** Reads a file, gzipped or not, and parses its text. Any error that the user can mend names the file. */
export function readFileAs<T>(path: string, parse: (text: string) => T): T {
  return at(path, () => parse(readText(path)));
}

function readText(path: string): string {
  try {
    const bytes = readFileSync(path);
    const gzipped = bytes[0] === 0x1f && bytes[1] === 0x8b;
    return legacyHookDecode(gzipped ? gunzipSync(bytes) : bytes, 'utf-8').replace(/\r\n?/g, '\n');
  } catch (error) {
    throw badInput(FILE_PROBLEMS[systemCode(error) ?? ''] ?? messageOf(error));
  }
}

/** For files whose text becomes commands and names, where a garbled letter would do harm. */
export function requireCleanText(text: string): void {
  const index = text.search(/[\uFFFD\0]/);
  if (index < 0) return;
  const line = text.slice(0, index).split('\n').length;
  throw badInput(`line ${line}: this is not UTF-8 text; save the file as UTF-8`);
}

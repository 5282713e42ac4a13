import { closeSync, openSync, readSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { at, badInput, messageOf, systemCode } from '../model/errors.ts';
import { formatSize } from '../model/units.ts';
import { plural } from '../model/words.ts';
import { MAX_ROWS } from '../model/workload.ts';

/** Just under the longest string that Node can hold. */
export const MAX_FILE_BYTES = 500 * 2 ** 20;

const CHUNK_BYTES = 2 ** 20;

const TOO_LARGE = `a file may be at most ${formatSize(MAX_FILE_BYTES)}; split it`;

const FILE_PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: 'no such file',
  EISDIR: 'this is a directory, not a file',
  EACCES: 'permission denied',
  Z_BUF_ERROR: 'the gzip data ends early; was the download cut short?',
  Z_DATA_ERROR: 'the gzip data is damaged',
  ERR_BUFFER_TOO_LARGE: `even unzipped, ${TOO_LARGE}`,
};

/** Reads a file, gzipped or not, and parses its text. Any error that the user can mend names the file. */
export function readFileAs<T>(path: string, parse: (text: string) => T): T {
  return at(path, () => parse(withPlainLineEnds(readText(path))));
}

function readText(path: string): string {
  try {
    const bytes = readBytes(path);
    const gzipped = bytes[0] === 0x1f && bytes[1] === 0x8b;
    return legacyHookDecode(
      gzipped ? gunzipSync(bytes, { maxOutputLength: MAX_FILE_BYTES }) : bytes,
      'utf-8',
    );
  } catch (error) {
    throw badInput(FILE_PROBLEMS[systemCode(error) ?? ''] ?? messageOf(error));
  }
}

/** In pieces, because a pipe does not say how long it is. */
function readBytes(path: string): Buffer {
  const file = openSync(path, 'r');
  try {
    const chunks: Buffer[] = [];
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let total = 0; total <= MAX_FILE_BYTES;) {
      const size = readSync(file, chunk);
      if (size === 0) return Buffer.concat(chunks);
      chunks.push(Buffer.from(chunk.subarray(0, size)));
      total += size;
    }
    throw badInput(TOO_LARGE);
  } finally {
    closeSync(file);
  }
}

function withPlainLineEnds(text: string): string {
  // Counted first, since to replace or split at very many would exhaust memory.
  for (const end of '\n\r') {
    let lines = 0;
    for (let index = text.indexOf(end); index >= 0; index = text.indexOf(end, index + 1)) {
      if (lines++ > MAX_ROWS)
        throw badInput(`a file may have at most ${plural(MAX_ROWS, 'row')} and a header; split it`);
    }
  }
  return text.replace(/\r\n?/g, '\n');
}

/** For files whose text becomes commands and names, where a garbled letter would do harm. */
export function requireCleanText(text: string): void {
  const index = text.search(/[\uFFFD\0]/);
  if (index < 0) return;
  const line = text.slice(0, index).split('\n').length;
  throw badInput(`line ${line}: this is not UTF-8 text; save the file as UTF-8`);
}

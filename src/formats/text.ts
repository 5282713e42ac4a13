import { isUtf8 } from 'node:buffer';
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { getBOMEncoding, legacyHookDecode, TextDecoder } from '@exodus/bytes/encoding-lite.js';
import { at, badInput, messageOf, systemCode } from '../model/errors.ts';
import { formatSize } from '../model/units.ts';
import { plural } from '../model/words.ts';
import { MAX_ROWS } from '../model/workload.ts';

/** For any file but a log. */
const MAX_FILE_BYTES = 64 * 2 ** 20;

const CHUNK_BYTES = 2 ** 20;

const NOT_TEXT = 'this is not UTF-8 text; save the file as UTF-8';

const FILE_PROBLEMS: Readonly<Record<string, string>> = {
  ENOENT: 'no such file',
  EISDIR: 'this is a directory, not a file',
  EACCES: 'permission denied',
  Z_BUF_ERROR: 'the gzip data ends early; was the download cut short?',
  Z_DATA_ERROR: 'the gzip data is damaged',
};

interface Reading {
  readonly maxBytes?: number;
  /** For a file whose text becomes commands and names. Bytes that are not text are refused, and not replaced. */
  readonly exact?: boolean;
}

/** Reads a file, gzipped or not, and parses its text. Any error that the user can mend names the file. */
export function readFileAs<T>(
  path: string,
  parse: (text: string) => T,
  { maxBytes = MAX_FILE_BYTES, exact = false }: Reading = {},
): T {
  return at(path, () => parse(textOf(() => readBytes(path, maxBytes), maxBytes, exact)));
}

/** As `readFileAs`, for a file that has been read already. */
export function readBytesAs<T>(
  path: string,
  bytes: Buffer,
  parse: (text: string) => T,
  { exact = false }: Reading = {},
): T {
  return at(path, () => parse(textOf(() => bytes, MAX_FILE_BYTES, exact)));
}

/** As `readFileAs`. Standard input may be a socket or a terminal, which cannot be read as a file. */
export async function readStandardInputAs<T>(parse: (text: string) => T): Promise<T> {
  const chunks: Buffer[] = [];
  let total = 0;
  for await (const chunk of process.stdin as AsyncIterable<Buffer>) {
    if ((total += chunk.length) > MAX_FILE_BYTES)
      throw badInput(`standard input: ${tooLarge(MAX_FILE_BYTES)}`);
    chunks.push(chunk);
  }
  return readBytesAs('standard input', Buffer.concat(chunks), parse);
}

function textOf(read: () => Buffer, maxBytes: number, exact: boolean): string {
  try {
    const bytes = read();
    const gzipped = bytes[0] === 0x1f && bytes[1] === 0x8b;
    // Output that fits one chunk is not copied again, and a chunk's unused pages cost nothing.
    const options = { maxOutputLength: maxBytes, chunkSize: MAX_FILE_BYTES };
    const plain = gzipped ? gunzipSync(bytes, options) : bytes;
    return withPlainLineEnds(exact ? exactText(plain) : legacyHookDecode(plain, 'utf-8'));
  } catch (error) {
    const code = systemCode(error) ?? '';
    if (code === 'ERR_BUFFER_TOO_LARGE') throw badInput(`even unzipped, ${tooLarge(maxBytes)}`);
    throw badInput(FILE_PROBLEMS[code] ?? messageOf(error));
  }
}

function exactText(bytes: Buffer): string {
  const encoding = getBOMEncoding(bytes) ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    if (encoding !== 'utf-8') throw badInput(NOT_TEXT);
    const lines = withPlainLineEnds(bytes.toString('latin1')).split('\n');
    const index = lines.findIndex((line) => !isUtf8(Buffer.from(line, 'latin1')));
    throw badInput(`line ${index + 1}: ${NOT_TEXT}`);
  }
}

/** In pieces, because a pipe does not say how long it is. */
function readBytes(path: string, maxBytes: number): Buffer {
  const file = openSync(path, 'r');
  try {
    if (fstatSync(file).size > maxBytes) throw badInput(tooLarge(maxBytes));
    const chunks: Buffer[] = [];
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let total = 0; total <= maxBytes;) {
      const size = readSync(file, chunk);
      if (size === 0) return Buffer.concat(chunks);
      chunks.push(Buffer.from(chunk.subarray(0, size)));
      total += size;
    }
    throw badInput(tooLarge(maxBytes));
  } finally {
    closeSync(file);
  }
}

function tooLarge(maxBytes: number): string {
  return `a file of this kind may be at most ${formatSize(maxBytes)}; split it`;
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
  return text.includes('\r') ? text.replace(/\r\n?/g, '\n') : text;
}

/** For files whose text becomes commands and names, which cannot hold NUL. UTF-16 with no byte order mark is full of it. */
export function requireCleanText(text: string): void {
  const index = text.indexOf('\0');
  if (index < 0) return;
  const line = text.slice(0, index).split('\n').length;
  throw badInput(`line ${line}: ${NOT_TEXT}`);
}

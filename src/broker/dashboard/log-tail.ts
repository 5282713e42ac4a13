import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import type { LogTail } from '../../api/dashboard.ts';

const MOST_BYTES = 128 * 1024;

/** What follows the offset, or only its end if that is long, so a page keeps up with any job. */
export async function logTail(path: string | undefined, offset = 0): Promise<LogTail> {
  if (path === undefined) return { start: 0, base64: '' };
  const { size } = await stat(path);
  // A job may cut its own output short, and then the offset means nothing.
  const start = Math.max(offset > size ? 0 : offset, size - MOST_BYTES);
  if (start === size) return { start, base64: '' };
  const bytes = await buffer(createReadStream(path, { start, end: size - 1 }));
  return { start, base64: bytes.toString('base64') };
}

/**
 * Node turns bytes that are not UTF-8 into U+FFFD, so a job would be given other text than was typed.
 * Only the process's raw bytes can tell that from a real U+FFFD.
 */
import { isUtf8 } from 'node:buffer';
import { readFileSync, realpathSync } from 'node:fs';
import { badInput } from '../../model/errors.ts';

const REPLACEMENT = '\uFFFD';

export function requireUtf8Arguments(): void {
  const words = process.argv.slice(2);
  if (!words.some((word) => word.includes(REPLACEMENT))) return;
  const [word] = garbled(rawList('cmdline')?.slice(-words.length), words);
  if (word === undefined) return;
  throw badInput(
    `the argument "${word}" is not UTF-8 text, and would be altered; convert it with iconv, or let a shell in the job make those bytes, as in printf '\\351'`,
  );
}

/** @param unused is the name of a variable that no job is given. */
export function requireUtf8Variables(unused: string): void {
  const decoded = Object.entries(process.env).map((pair) => pair.join('='));
  const names = garbled(rawList('environ'), decoded).map((entry) => entry.split('=')[0]!);
  const name = names.find((each) => each !== unused);
  if (name === undefined) return;
  throw badInput(
    `the variable ${name} is not UTF-8 text, and would reach jobs altered; convert it with iconv, or leave it out with "env -u ${name} gridlark ..."`,
  );
}

export function requireUtf8Directory(): void {
  if (!process.cwd().includes(REPLACEMENT)) return;
  const path = realpathSync.native('.', 'buffer');
  if (isUtf8(path)) return;
  throw badInput(
    `the name of the working directory, ${spelt(path)}, is not UTF-8 text, so no job could find it; rename it, or work from another`,
  );
}

/** The process's raw arguments or variables, or nothing on a system without `/proc`. */
function rawList(name: 'cmdline' | 'environ'): Buffer[] | undefined {
  try {
    const entries = readFileSync(`/proc/self/${name}`, 'latin1').split('\0').slice(0, -1);
    return entries.map((entry) => Buffer.from(entry, 'latin1'));
  } catch {
    return undefined;
  }
}

/** The text that was altered. Without the raw bytes, any U+FFFD is taken for an alteration. */
function garbled(raw: readonly Buffer[] | undefined, decoded: readonly string[]): string[] {
  return (
    raw?.filter((bytes) => !isUtf8(bytes)).map(spelt) ??
    decoded.filter((text) => text.includes(REPLACEMENT))
  );
}

function spelt(bytes: Buffer): string {
  return bytes
    .toString('latin1')
    .replace(/[\x80-\xff]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`);
}

/** Lets `submit` take a script that was written for `sbatch`. */
import { accessSync, constants, readFileSync, statSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import type { QuoteRequest } from '../../api/schemas.ts';
import { MAX_SCRIPT_BYTES } from '../../model/job.ts';
import { isScriptName } from '../../model/script-name.ts';

/** The largest file that may be a script. Larger ones are taken for programs, and are not opened. */
const LARGEST_READ_BYTES = 8 * MAX_SCRIPT_BYTES;

const SBATCH_LINE = /^[\x80-\xff]{0,3}#SBATCH/m;

/** What the command's script asks for; nothing, if the command is an ordinary program. */
export async function scriptRequest(
  command: readonly string[],
  isArray: boolean,
): Promise<QuoteRequest> {
  const [path = ''] = command;
  const here = readIfSmall(path);
  const bytes = here ? isBatchScript(path, here) && here : scriptOnPath(path);
  if (!bytes) return {};
  return (await import('./script-request.ts')).requestOf(command, bytes, isArray);
}

/**
 * Whether a command's first word names a file for `run`. Such a file cannot be meant as a program or a
 * batch script: it is named as YAML, or else nothing shows that it holds code.
 */
export function isJobFile(path: string): boolean {
  if (!can(path, constants.R_OK) || !statSync(path).isFile()) return false;
  const bytes = readIfSmall(path) ?? Buffer.of();
  const marks = marksIn(bytes);
  if (/^[\x80-\xff]{0,3}#!/.test(marks) || SBATCH_LINE.test(marks)) return false;
  if (/\.(ya?ml|json)$/i.test(path)) return true;
  return !isScriptName(path) && !marks.includes('SLURM_') && !isRunnable(path);
}

function readIfSmall(path: string): Buffer | undefined {
  if (!can(path, constants.R_OK)) return undefined;
  const stats = statSync(path);
  return stats.isFile() && stats.size <= LARGEST_READ_BYTES ? readFileSync(path) : undefined;
}

/** Whether the file is a script that mentions Slurm, or one that could not be run as a program. */
function isBatchScript(path: string, bytes: Buffer): boolean {
  const marks = marksIn(bytes);
  if (!/^[\x80-\xff]{0,3}#/.test(marks) && !/\.(sh|bash|sbatch|slurm)$/.test(path)) return false;
  if (SBATCH_LINE.test(marks)) return true;
  return (path.includes('/') && marks.includes('SLURM_')) || !isRunnable(path);
}

/** Without its NULs, UTF-16 shows the same marks as UTF-8. */
function marksIn(bytes: Buffer): string {
  return bytes.toString('latin1').replaceAll('\0', '');
}

/** `sbatch` looks there too. */
function scriptOnPath(name: string): Buffer | undefined {
  const path = name.includes('/') ? undefined : onPath(name);
  const bytes = path === undefined ? undefined : readIfSmall(path);
  return bytes?.toString('latin1', 0, 2) === '#!' && SBATCH_LINE.test(marksIn(bytes))
    ? bytes
    : undefined;
}

function isRunnable(path: string): boolean {
  return path.includes('/') ? can(path, constants.X_OK) : onPath(path) !== undefined;
}

function onPath(name: string): string | undefined {
  const directories = process.env.PATH?.split(delimiter) ?? [];
  return directories
    .map((directory) => join(directory, name))
    .find((path) => can(path, constants.X_OK));
}

function can(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

import { existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { GridlarkError, badInput, messageOf } from '../../model/errors.ts';

/** Whether writing this text there would lose something. */
export function holdsOther(path: string, text: string): boolean {
  if (!existsSync(path)) return false;
  return statSync(path).size !== Buffer.byteLength(text) || readFileSync(path, 'utf8') !== text;
}

export function makeOutDirectory(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
  } catch (error) {
    throw badInput(
      `cannot make the directory ${path} (${messageOf(error)}); choose another with --out`,
    );
  }
}

export function wouldReplace(path: string): GridlarkError {
  return new GridlarkError(
    'conflict',
    `${path} exists already; choose another --out, or pass --force`,
  );
}

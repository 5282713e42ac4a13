import { mkdirSync } from 'node:fs';
import { badInput, messageOf } from '../model/errors.ts';

export function makeOutDirectory(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
  } catch (error) {
    throw badInput(
      `cannot make the directory ${path} (${messageOf(error)}); choose another with --out`,
    );
  }
}

import { GridlarkError, type ErrorCode } from '../model/errors.ts';

export const EXIT = { done: 0, failed: 1, badInput: 2, unmeetable: 3 } as const;

const BY_CODE: Readonly<Record<ErrorCode, number>> = {
  'bad-input': EXIT.badInput,
  'not-found': EXIT.badInput,
  unreachable: EXIT.badInput,
  unauthorized: EXIT.failed,
  forbidden: EXIT.failed,
  conflict: EXIT.failed,
  failed: EXIT.failed,
  unmeetable: EXIT.unmeetable,
};

export function exitStatusOf(error: unknown): number {
  return error instanceof GridlarkError ? BY_CODE[error.code] : EXIT.failed;
}

export const ERROR_CODES = [
  'bad-input',
  'not-found',
  'conflict',
  'unauthorized',
  'forbidden',
  'unreachable',
  'unmeetable',
  'failed',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

/** A failure the user can act on. Its message is complete, and is shown with no stack trace. */
export class GridlarkError extends Error {
  override readonly name = 'GridlarkError';

  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

export function badInput(message: string): GridlarkError {
  return new GridlarkError('bad-input', message);
}

/** Puts the place (a file, a line, a flag) in front of a user's error. Defects pass unchanged. */
export function located(place: string, error: unknown): unknown {
  return error instanceof GridlarkError
    ? new GridlarkError(error.code, `${place}: ${error.message}`)
    : error;
}

export function at<T>(place: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw located(place, error);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of an error from the operating system or SQLite, such as `ENOENT`. */
export function systemCode(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error ? String(error.code) : undefined;
}

import type { Command } from './protocol.ts';

/** How a process ended: with a code, or by the signal of this number. */
export type Exit = { readonly code: number } | { readonly signal: number };

/** The job's output files could not be created. */
export class LogError extends Error {}

/**
 * How an execution ended. An error other than `LogError` is from `spawn`, for a program that cannot be run.
 * `unstarted` proves that the command never ran. After `lost` it may be running still.
 */
export type Result = Exit | Error | 'unstarted' | 'lost';

/** One command given to the spawner, with its process group and its result. Neither promise rejects. */
export class Execution {
  /** The command's process group, once it begins; or nothing, once it never will. */
  readonly group: Promise<number | undefined>;
  readonly result: Promise<Result>;
  begun = false;
  /** Its group is known to have ended with it. */
  groupIsEmpty = false;
  /** It ended in the site's setup, so the job's own command never ran. */
  endedInSetup = false;
  private resolveGroup!: (id: number | undefined) => void;
  private resolveResult!: (result: Result) => void;

  constructor(readonly command: Command) {
    this.group = new Promise((resolve) => (this.resolveGroup = resolve));
    this.result = new Promise((resolve) => (this.resolveResult = resolve));
  }

  begin(processGroup: number): void {
    this.begun = true;
    this.resolveGroup(processGroup);
  }

  end(result: Result): void {
    this.resolveGroup(undefined);
    this.resolveResult(result);
  }
}

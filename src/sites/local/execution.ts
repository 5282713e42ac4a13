import type { Usage } from '../site.ts';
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

/** What a command's supervisor says of it, once all its processes are gone. */
export interface Ending {
  /** Why it was ended: at its limit, by `stop`, or by a signal from outside. */
  readonly cause?: 'limit' | 'stopped' | 'signal';
  /** It ended in the site's setup, so the job's own command never ran. */
  readonly inSetup?: boolean;
  readonly usage?: Usage;
}

/** One command given to the spawner, with its process group and its result. Neither promise rejects. */
export class Execution {
  /** The command's process group, once it begins; or nothing, once it never will. */
  readonly group: Promise<number | undefined>;
  readonly result: Promise<Result>;
  begun = false;
  ending: Ending = {};
  /** Sends TERM to all its processes, and KILL after the grace. It has no effect until the command has begun. */
  stop: () => void = () => undefined;
  private resolveGroup!: (id: number | undefined) => void;
  private resolveResult!: (result: Result) => void;

  constructor(readonly command: Command) {
    this.group = new Promise((resolve) => (this.resolveGroup = resolve));
    this.result = new Promise((resolve) => (this.resolveResult = resolve));
  }

  begin(processGroup: number, stop: () => void): void {
    this.stop = stop;
    this.begun = true;
    this.resolveGroup(processGroup);
  }

  end(result: Result): void {
    this.resolveGroup(undefined);
    this.resolveResult(result);
  }
}

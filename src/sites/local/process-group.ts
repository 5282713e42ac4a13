import { spawnSync } from 'node:child_process';
import { appendFileSync, existsSync } from 'node:fs';
import { constants } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { systemCode } from '../../model/errors.ts';
import { SLOW_SETUP, type EndReport } from '../site.ts';
import { lastLines } from './last-lines.ts';
import type { Command } from './protocol.ts';
import { LogError, type Exit, type Execution } from './execution.ts';

/** The longest delay of `setTimeout`. A longer one fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const POLL_MS = 20;
/** `ps` gives whole seconds, counted from a boot time that is itself rounded. */
const START_TOLERANCE_MS = 3000;

/** The errors of a machine that has run out of processes, memory or descriptors. */
const SHORTAGES = ['EAGAIN', 'ENOMEM', 'EMFILE', 'ENFILE'];

/** Why a job was ended, as its report will say. */
export type StopCause = Pick<EndReport, 'how' | 'detail'>;

const PARENT_KILLED: StopCause = {
  how: 'lost',
  detail: 'the process that watched the job was killed',
};

/** Returns whether the group has any process left. Signal 0 only asks. */
function signalGroup(processGroup: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-processGroup, signal);
  } catch {
    return false;
  }
}

/** Kills a group that has lost its keeper. Process ids are reused, so its leader's start time must match. */
export function killOrphans({ id, startedMs }: { id: number; startedMs: number }): void {
  const env = { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' };
  const ps = spawnSync('ps', ['-o', 'lstart=', '-p', String(id)], { env, encoding: 'utf8' });
  if (ps.status !== 0) return;
  const leaderStartedMs = Date.parse(`${ps.stdout.trim()} UTC`);
  if (Math.abs(leaderStartedMs - startedMs) < START_TOLERANCE_MS) signalGroup(id, 'SIGKILL');
}

/** An exit as a shell reports it, with signals counted from 128. */
function describe(exit: Exit): Pick<EndReport, 'exitCode' | 'detail'> {
  if ('code' in exit) return { exitCode: exit.code };
  const [name = `signal ${exit.signal}`] =
    Object.entries(constants.signals).find(([, number]) => number === exit.signal) ?? [];
  return { exitCode: 128 + exit.signal, detail: `killed by ${name}` };
}

/** One command and everything it forks, from launch until none of it is left. */
export class ProcessGroup {
  /** Never rejects. */
  readonly ended: Promise<EndReport>;
  private readonly command: Command;
  private id: number | undefined;
  private cause: StopCause | undefined;
  private emptied: Promise<void> | undefined;
  private limitTimer: NodeJS.Timeout | undefined;

  constructor(execution: Execution) {
    const startedMs = Date.now();
    this.command = execution.command;
    this.ended = this.run(execution).then((report) => ({
      startedMs,
      endedMs: Date.now(),
      ...report,
    }));
  }

  stop(cause: StopCause): void {
    if (this.emptied) return;
    this.cause ??= cause;
    if (this.id !== undefined) this.emptied = this.empty();
  }

  private async run(execution: Execution): Promise<EndReport> {
    const id = await execution.group;
    if (id !== undefined) this.begin(id);
    const exit = await execution.result;
    clearTimeout(this.limitTimer);
    if (exit === 'unstarted') return { how: exit };
    if (exit instanceof Error) return this.failedToLaunch(exit);
    if (exit === 'lost') {
      this.stop(PARENT_KILLED);
      await this.emptied;
      return this.cause ?? PARENT_KILLED;
    }
    const endedMs = Date.now();
    // Whatever the command left in the background would otherwise use CPUs that count as free.
    await (this.emptied ??= execution.groupIsEmpty ? Promise.resolve() : this.empty());
    if (execution.endedInSetup && !this.cause) return { ...this.failedSetup(exit), endedMs };
    if (execution.endedInSetup && this.cause?.how === 'limit') return { ...SLOW_SETUP, endedMs };
    return { how: 'exited', ...describe(exit), ...this.cause, endedMs };
  }

  private begin(id: number): void {
    this.id = id;
    if (this.cause) this.stop(this.cause);
    else if (this.command.limitMs !== undefined) this.stopAfter(this.command.limitMs);
  }

  private stopAfter(delayMs: number): void {
    this.limitTimer =
      delayMs > LONGEST_TIMER_MS
        ? setTimeout(() => this.stopAfter(delayMs - LONGEST_TIMER_MS), LONGEST_TIMER_MS)
        : setTimeout(() => this.stop({ how: 'limit' }), delayMs);
  }

  private async empty(): Promise<void> {
    const { id } = this;
    if (id === undefined) return;
    if (!signalGroup(id, 'SIGTERM')) {
      // It has ended by itself, and its result is about to arrive.
      this.cause = undefined;
      return;
    }
    // A suspended process acts on TERM only once it runs again.
    signalGroup(id, 'SIGCONT');
    const killAt = performance.now() + this.command.graceMs;
    while (performance.now() < killAt) {
      await delay(Math.max(0, Math.min(POLL_MS, killAt - performance.now())));
      if (!signalGroup(id, 0)) return;
    }
    signalGroup(id, 'SIGKILL');
  }

  private failedSetup(exit: Exit): EndReport {
    const { exitCode, detail: status = `exit code ${String(exitCode)}` } = describe(exit);
    const said = lastLines(this.command.stderrPath)
      .at(-1)
      ?.replace(/^the site's setup: /, '');
    const detail = `the site's setup failed (${status})${said ? `: ${said}` : ''}`;
    return { how: 'site-fault', detail };
  }

  /** Unless the machine is at fault, reports as a shell would: 127 for a command that is not found, 126 for one that cannot run. */
  private failedToLaunch(error: Error): EndReport {
    const { command, directory, stderrPath, hasSetup } = this.command;
    const program = command[0] ?? '';
    const code = systemCode(error) ?? '';
    if (error instanceof LogError) return { how: 'site-fault', detail: error.message };
    if (SHORTAGES.includes(code))
      return { how: 'site-fault', detail: `cannot start a process: ${error.message}` };
    if (hasSetup && code === 'ENOENT' && existsSync(directory))
      return { how: 'site-fault', detail: "the site's setup needs bash, which was not found" };
    const hasDirectory = existsSync(directory);
    const [exitCode, detail] = !hasDirectory
      ? [126, `the directory ${directory} does not exist`]
      : code === 'ENOENT'
        ? [127, `command not found: ${program}`]
        : code === 'EACCES'
          ? [126, `permission denied: ${program}; is it executable?`]
          : [126, `cannot run ${program}: ${error.message}`];
    try {
      appendFileSync(stderrPath, `gridlark: ${detail}\n`);
    } catch {
      // The report has the same message.
    }
    return { how: hasDirectory ? 'exited' : 'refused', exitCode, detail };
  }
}

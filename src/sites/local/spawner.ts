import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { setImmediate, setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { Launcher } from './launcher.ts';
import type { Command } from './protocol.ts';
import { Execution, LogError, type Exit } from './execution.ts';

/** Limited, because each costs the keeper a descriptor. */
const MAX_LAUNCHERS = 256;
/** A launcher is replaced after this many jobs, because the C library never frees a variable that was set. */
const MAX_RUNS = 10_000;
const IDLE_MS = SECOND_MS;
/** See `Command.hasSetup`. */
const SETUP_FD = 3;

export interface Executions {
  readonly executions: readonly Execution[];
  /** Asks that no more of them begin. */
  readonly halt: () => void;
}

/** Starts each command as the leader of a new process group: through a launcher if it can, else directly. */
export class Spawner {
  private readonly idle: Launcher[] = [];
  private idleTimer: NodeJS.Timeout | undefined;
  private busy = 0;

  constructor(private readonly perl = '/usr/bin/perl') {}

  /** Runs a series. Only a launcher runs followers; without one, they are `unstarted`. */
  run(commands: readonly Command[]): Executions {
    const launcher = this.take();
    const executions = launcher?.run(commands) ?? commands.map(unstarted);
    if (launcher)
      void Promise.all(executions.map(({ result }) => result)).then(() => this.putBack(launcher));
    return {
      executions: executions.with(0, withFallback(executions[0]!)),
      halt: () => launcher?.halt(),
    };
  }

  private take(): Launcher | undefined {
    if (this.busy >= MAX_LAUNCHERS) return undefined;
    const launcher =
      this.idle.pop() ?? (existsSync(this.perl) ? new Launcher(this.perl) : undefined);
    if (launcher) this.busy++;
    return launcher;
  }

  private putBack(launcher: Launcher): void {
    this.busy--;
    if (!launcher.alive || launcher.runs >= MAX_RUNS) return launcher.close();
    this.idle.push(launcher);
    this.idleTimer ??= setTimeout(() => {
      this.idleTimer = undefined;
      for (const unused of this.idle.splice(0)) unused.close();
    }, IDLE_MS);
  }
}

function unstarted(command: Command): Execution {
  const execution = new Execution(command);
  execution.end('unstarted');
  return execution;
}

/** Wraps an execution, so that its command is spawned directly if no launcher starts it. */
function withFallback(launched: Execution): Execution {
  const execution = new Execution(launched.command);
  void launched.group.then((id) => id !== undefined && execution.begin(id));
  void launched.result
    .then((first) => {
      execution.endedInSetup = launched.endedInSetup;
      return first === 'unstarted' ? runDirectly(execution) : first;
    })
    .catch((error: unknown) => error as Error)
    .then((last) => execution.end(last));
  return execution;
}

async function runDirectly(execution: Execution): Promise<Exit> {
  const child = spawnWithLogs(execution.command);
  if (child.pid) execution.begin(child.pid);
  const fromSetup = child.pid ? (child.stdio[SETUP_FD] as Readable | undefined) : undefined;
  const received: Buffer[] = [];
  fromSetup?.on('error', () => undefined).on('data', (bytes: Buffer) => received.push(bytes));
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals | null];
  // What it wrote may be read after its exit is. The end of the stream may never come, if it left a daemon.
  if (fromSetup && received.length === 0) await delay(SECOND_MS / 10).then(() => setImmediate());
  execution.endedInSetup = fromSetup !== undefined && received.length === 0;
  fromSetup?.destroy();
  return signal ? { signal: constants.signals[signal] } : { code: code ?? 0 };
}

function spawnWithLogs(job: Command) {
  const { command, directory, environment, umask, hasSetup, stdoutPath, stderrPath } = job;
  const files: number[] = [];
  let ownUmask: number | undefined;
  try {
    for (const path of [stdoutPath, stderrPath]) files.push(createLog(path));
    if (umask !== undefined) ownUmask = process.umask(umask);
    return spawn(command[0]!, [...command.slice(1), ...(hasSetup ? [`${SETUP_FD}`] : [])], {
      cwd: directory,
      env: environment,
      stdio: ['ignore', ...files, ...(hasSetup ? ['pipe' as const] : [])],
      detached: true,
    });
  } finally {
    if (ownUmask !== undefined) process.umask(ownUmask);
    files.forEach((file) => closeSync(file));
  }
}

function createLog(path: string): number {
  try {
    return openSync(path, 'w', 0o600);
  } catch (error) {
    throw new LogError(`cannot create the job's output files: ${messageOf(error)}`);
  }
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, openSync } from 'node:fs';
import { constants } from 'node:os';
import { SECOND_MS } from '../../model/units.ts';
import { Launcher, type Exit, type OnStart } from './launcher.ts';
import type { Command } from './protocol.ts';

/** Each costs the keeper a descriptor. */
const MOST_LAUNCHERS = 256;
/** The C library never frees a variable that was set, so a launcher grows with each job. */
const MOST_RUNS = 10_000;
const IDLE_MS = SECOND_MS;

/** Starts each command as the leader of a new process group: through a launcher if it can, else directly. */
export class Spawner {
  private readonly idle: Launcher[] = [];
  private idleTimer: NodeJS.Timeout | undefined;
  private busy = 0;

  constructor(private readonly perl = '/usr/bin/perl') {}

  /** Rejects if the command cannot be run. One that is `lost` may be running still. */
  async run(command: Command, onStart: OnStart): Promise<Exit | 'lost'> {
    const launcher = this.take();
    if (!launcher) return runDirectly(command, onStart);
    const result = await launcher.run(command, onStart).finally(() => this.putBack(launcher));
    return result === 'unstarted' ? runDirectly(command, onStart) : result;
  }

  private take(): Launcher | undefined {
    if (this.busy >= MOST_LAUNCHERS) return undefined;
    const launcher =
      this.idle.pop() ?? (existsSync(this.perl) ? new Launcher(this.perl) : undefined);
    if (launcher) this.busy++;
    return launcher;
  }

  private putBack(launcher: Launcher): void {
    this.busy--;
    if (!launcher.alive || launcher.runs >= MOST_RUNS) return launcher.close();
    this.idle.push(launcher);
    this.idleTimer ??= setTimeout(() => {
      this.idleTimer = undefined;
      for (const unused of this.idle.splice(0)) unused.close();
    }, IDLE_MS);
  }
}

async function runDirectly(command: Command, onStart: OnStart): Promise<Exit> {
  const child = spawnWithLogs(command);
  if (child.pid) onStart(child.pid);
  const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals | null];
  return signal ? { signal: constants.signals[signal] } : { code: code ?? 0 };
}

function spawnWithLogs({ command, directory, environment, stdoutPath, stderrPath }: Command) {
  const files: number[] = [];
  try {
    for (const path of [stdoutPath, stderrPath]) files.push(openSync(path, 'w', 0o600));
    return spawn(command[0]!, command.slice(1), {
      cwd: directory,
      env: environment,
      stdio: ['ignore', ...files],
      detached: true,
    });
  } finally {
    files.forEach((file) => closeSync(file));
  }
}

import { existsSync, readFileSync } from 'node:fs';
import { SECOND_MS } from '../../model/units.ts';
import { runDirectly } from './direct-run.ts';
import { Launcher } from './launcher.ts';
import type { Command } from './protocol.ts';
import { Execution } from './execution.ts';

/** Limited, because each costs the keeper a descriptor. */
const MAX_LAUNCHERS = Math.max(256, descriptorLimit() - 256);
/** A launcher is replaced after this many jobs, because the C library never frees a variable that was set. */
const MAX_RUNS = 10_000;
const IDLE_MS = SECOND_MS;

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
  void launched.group.then((id) => id !== undefined && execution.begin(id, launched.stop));
  void launched.result
    .then((first) => {
      execution.ending = launched.ending;
      return first === 'unstarted' ? runDirectly(execution) : first;
    })
    .catch((error: unknown) => error as Error)
    .then((last) => execution.end(last));
  return execution;
}

/** 0 where the system does not tell. */
function descriptorLimit(): number {
  const limits = existsSync('/proc/self/limits') ? readFileSync('/proc/self/limits', 'utf8') : '';
  return Number(/^Max open files +(\d+)/m.exec(limits)?.[1] ?? 0);
}

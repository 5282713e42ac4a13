import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { getSystemErrorName } from 'node:util';
import { CAUSES, perlProgram, readUsage, settingsOf } from '../supervisor/program.ts';
import type { Command } from './protocol.ts';
import { Execution, type Exit } from './execution.ts';

type Variables = ReadonlyMap<string, string>;

const NO_VARIABLES: Variables = new Map();

/** Read once, because a keeper may outlive an upgrade that replaces the files. */
const SCRIPT = perlProgram('launcher');

/**
 * A tiny process, in a session of its own, that supervises one command after another. Forking Node costs
 * more than a short job does. It is Perl because a shell alters the environment, and cannot tell
 * `exit 137` from a signal.
 */
export class Launcher {
  runs = 0;
  private readonly connection: Duplex;
  private readonly environment = new Map<string, string>();
  /** Those that have not ended. The first is running, or about to. */
  private executions: Execution[] = [];
  private series: readonly Execution[] = [];
  private isLeaving = false;
  private failure: Error | undefined;

  constructor(perl: string) {
    const child = spawn(perl, ['-e', SCRIPT], {
      // Binds library functions once, so that no child has to look them up.
      env: { LD_BIND_NOW: '1' },
      stdio: ['ignore', 'inherit', 'inherit', 'pipe'],
      detached: true,
    });
    // Every failure ends in 'close'.
    const ignore = () => undefined;
    child.on('error', ignore).on('close', () => {
      for (const execution of this.executions.splice(0))
        execution.end(execution.begun ? 'lost' : 'unstarted');
    });
    this.connection = (child.stdio[3] as Duplex).on('error', ignore);
    createInterface(this.connection)
      .on('error', ignore)
      .on('line', (reply) => this.onReply(reply));
  }

  get alive(): boolean {
    return this.connection.writable && !this.isLeaving;
  }

  /** Runs a series. A command that a request cannot encode is `unstarted`, and so is all that follows it. */
  run(commands: readonly Command[]): Execution[] {
    const executions = commands.map((command) => new Execution(command));
    const encoded: string[] = [];
    for (const command of this.alive ? commands : []) {
      const text = encode(command, encoded.length === 0 ? this.environment : NO_VARIABLES);
      if (text === undefined) break;
      encoded.push(text);
    }
    this.series = executions;
    this.executions = executions.slice(0, encoded.length);
    for (const execution of executions.slice(encoded.length)) execution.end('unstarted');
    const request = `${encoded.length}\0${encoded.join('')}`;
    if (this.alive) this.connection.write(`run ${Buffer.byteLength(request)}\n${request}`);
    return executions;
  }

  /** Asks it to begin no more commands. */
  halt(): void {
    if (this.executions.length > 1) this.connection.write('halt\n');
  }

  close(): void {
    this.connection.destroy();
  }

  private onReply(reply: string): void {
    const [execution] = this.executions;
    if (!execution) return;
    const [event, text, cause, inSetup, ...usage] = reply.split(' ');
    const number = Number(text);
    if (event === 'started') {
      if (execution === this.series[0]) this.environment.clear();
      for (const [name, value] of Object.entries(execution.command.environment))
        this.environment.set(name, value);
      this.runs++;
      execution.begin(number, () => {
        if (execution === this.executions[0])
          this.connection.write(`stop ${this.series.indexOf(execution)}\n`);
      });
    } else if (event === 'leaving') {
      this.isLeaving = true;
    } else if (event === 'dropped') {
      for (const dropped of this.executions.splice(-number)) dropped.end('unstarted');
    } else if (event === 'failed') {
      const code = getSystemErrorName(-number);
      this.failure = Object.assign(new Error(`spawn ${code}`), { code });
    } else {
      this.executions.shift();
      execution.ending = {
        cause: CAUSES.find((known) => known === cause),
        inSetup: inSetup === '1',
        usage: readUsage(usage),
      };
      execution.end(this.failure ?? exitOf(number));
      this.failure = undefined;
    }
  }
}

/** A command's part of a request: its count of words, and then the words. */
function encode(job: Command, before: Variables): string | undefined {
  const { command, directory, environment, stdoutPath, stderrPath, umask, hasSetup } = job;
  const changes = changesBetween(before, environment);
  if (!changes) return undefined;
  const settings = settingsOf(job);
  const fixed = [directory, stdoutPath, stderrPath, `${umask ?? ''}`, hasSetup ? '1' : '0'];
  const words = [
    ...fixed,
    `${settings.length}`,
    ...settings,
    `${changes.length}`,
    ...changes,
    ...command,
  ];
  return words.some((word) => word.includes('\0'))
    ? undefined
    : `${words.length}\0${words.join('\0')}\0`;
}

/** The changes to an environment: `NAME` removes, and `NAME=value` sets. Nothing, if a name cannot be written so. */
function changesBetween(before: Variables, after: Command['environment']): string[] | undefined {
  const changes = [...before.keys()].filter((name) => !Object.hasOwn(after, name));
  for (const name in after) {
    if (after[name] === before.get(name)) continue;
    if (name === '' || name.includes('=')) return undefined;
    changes.push(`${name}=${after[name]}`);
  }
  return changes;
}

/** Reads the status that `waitpid` gives. */
function exitOf(status: number): Exit {
  const signal = status & 0x7f;
  return signal === 0 ? { code: status >> 8 } : { signal };
}

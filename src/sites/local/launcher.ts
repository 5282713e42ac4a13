import { spawn, type ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Duplex } from 'node:stream';
import { getSystemErrorName } from 'node:util';
import type { Command } from './protocol.ts';
import { Turn, type Exit } from './turn.ts';

type Variables = ReadonlyMap<string, string>;

const NOTHING: Variables = new Map();

/** Read once, because a keeper may outlive an upgrade that replaces the file. The build copies it to dist/. */
const SCRIPT = readFileSync(new URL('launcher.pl', import.meta.url), 'utf8');

/**
 * A tiny process, in a session of its own, that runs one command after another. To fork Node costs
 * more than a short job does. It is Perl because a shell alters the environment, and cannot tell
 * `exit 137` from a signal.
 */
export class Launcher {
  runs = 0;
  private readonly child: ChildProcess;
  private readonly line: Duplex;
  private readonly environment = new Map<string, string>();
  /** The first is the one that runs, or is about to. */
  private turns: Turn[] = [];
  private leader: Turn | undefined;
  private failure: Error | undefined;

  constructor(perl: string) {
    this.child = spawn(perl, ['-e', SCRIPT], {
      // Or every child would look up the functions that only a child calls.
      env: { LD_BIND_NOW: '1' },
      stdio: ['ignore', 'inherit', 'inherit', 'pipe'],
      detached: true,
    });
    // Every failure ends in 'close'.
    const ignore = () => undefined;
    this.child.on('error', ignore).on('close', () => {
      for (const turn of this.turns.splice(0)) turn.end(turn.begun ? 'lost' : 'unstarted');
    });
    this.line = (this.child.stdio[3] as Duplex).on('error', ignore);
    createInterface(this.line)
      .on('error', ignore)
      .on('line', (reply) => this.onReply(reply));
  }

  get alive(): boolean {
    return this.line.writable;
  }

  /** Runs a series. A command that a request cannot spell is `unstarted`, and so is all that follows it. */
  run(commands: readonly Command[]): Turn[] {
    const turns = commands.map((command) => new Turn(command));
    const spelt: string[] = [];
    for (const command of this.alive ? commands : []) {
      const text = spell(command, spelt.length === 0 ? this.environment : NOTHING);
      if (text === undefined) break;
      spelt.push(text);
    }
    this.leader = turns[0];
    this.turns = turns.slice(0, spelt.length);
    for (const turn of turns.slice(spelt.length)) turn.end('unstarted');
    const request = `${spelt.length}\0${spelt.join('')}`;
    if (this.alive) this.line.write(`${Buffer.byteLength(request)}\n${request}`);
    return turns;
  }

  /** Asks it to begin no more commands. It does not hear this until it has read them. */
  halt(): void {
    if (this.turns.length > 1) this.child.kill('SIGURG');
  }

  close(): void {
    this.line.destroy();
  }

  private onReply(reply: string): void {
    const [turn] = this.turns;
    if (!turn) return;
    const [event, text, left, inSetup] = reply.split(' ');
    const number = Number(text);
    if (event === 'started') {
      if (turn === this.leader) this.environment.clear();
      for (const [name, value] of Object.entries(turn.command.environment))
        this.environment.set(name, value);
      this.runs++;
      turn.begin(number);
    } else if (event === 'dropped') {
      for (const dropped of this.turns.splice(-number)) dropped.end('unstarted');
    } else if (event === 'failed') {
      const code = getSystemErrorName(-number);
      this.failure = Object.assign(new Error(`spawn ${code}`), { code });
    } else {
      this.turns.shift();
      turn.cleared = left === '0';
      turn.endedInSetup = inSetup === '1';
      turn.end(this.failure ?? exitOf(number));
      this.failure = undefined;
    }
  }
}

/** A command's part of a request: its count of words, and then the words. */
function spell(job: Command, before: Variables): string | undefined {
  const { command, directory, environment, stdoutPath, stderrPath, umask, hasSetup } = job;
  const changes = changesBetween(before, environment);
  if (!changes) return undefined;
  const settings = [directory, stdoutPath, stderrPath, `${umask ?? ''}`, hasSetup ? '1' : '0'];
  const words = [...settings, `${changes.length}`, ...changes, ...command];
  return words.some((word) => word.includes('\0'))
    ? undefined
    : `${words.length}\0${words.join('\0')}\0`;
}

/** `NAME` removes a variable, and `NAME=value` sets one. Nothing, if a name cannot be written so. */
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

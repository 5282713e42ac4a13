import { spawn } from 'node:child_process';
import type { Duplex } from 'node:stream';
import { getSystemErrorName } from 'node:util';
import split from 'split2';
import type { Command } from './protocol.ts';

/** How a process ended: with a code, or by the signal of this number. */
export type Exit = { readonly code: number } | { readonly signal: number };

export type OnStart = (processGroup: number) => void;

/** `unstarted` proves that the command never ran. After `lost` it may be running still. */
type Result = Exit | 'unstarted' | 'lost';

/**
 * A request is its size on a line, and then words that each end in NUL. No shell reads them.
 * The child announces itself before `exec`, so a line that closes in silence has run nothing, and a
 * child whose keeper is dead dies of SIGPIPE. All else is done before the fork, where it costs least.
 */
const SCRIPT = String.raw`
$0 = 'gridlark-launcher';
open my $keeper, '+<&=', 3 or exit;
while (my $size = <$keeper>) {
  read($keeper, my $request, $size) == $size or exit;
  my ($directory, $out, $err, $count, @command) = $request =~ /([^\0]*)\0/g;
  for (splice @command, 0, $count) {
    my ($name, $value) = split /=/, $_, 2;
    if (defined $value) { $ENV{$name} = $value } else { delete $ENV{$name} }
  }
  my $umask = umask 077;
  open STDOUT, '>', $out and open STDERR, '>', $err and chdir $directory or exit;
  umask $umask;
  defined(my $child = fork) or exit;
  if ($child == 0) {
    setpgrp;
    syswrite $keeper, "started $$\n" and exec { $command[0] } @command;
    syswrite $keeper, 'failed ' . ($! + 0) . "\n";
    exit;
  }
  waitpid $child, 0;
  syswrite $keeper, "ended $?\n";
}`;

interface Task {
  readonly onStart: OnStart;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: Error) => void;
  started?: boolean;
  failure?: Error;
}

/**
 * A tiny process, in a session of its own, that runs one command after another. To fork Node costs
 * more than a short job does. It is Perl because a shell alters the environment, and cannot tell
 * `exit 137` from a signal.
 */
export class Launcher {
  runs = 0;
  private readonly line: Duplex;
  private environment: Command['environment'] = {};
  private task: Task | undefined;

  constructor(perl: string) {
    const child = spawn(perl, ['-e', SCRIPT], {
      env: {},
      stdio: ['ignore', 'inherit', 'inherit', 'pipe'],
      detached: true,
    });
    // Every failure ends in 'close'.
    const ignore = () => undefined;
    child
      .on('error', ignore)
      .on('close', () => this.finish(this.task?.started ? 'lost' : 'unstarted'));
    this.line = (child.stdio[3] as Duplex).on('error', ignore);
    this.line.pipe(split()).on('data', (reply: string) => this.onReply(reply));
  }

  get alive(): boolean {
    return this.line.writable;
  }

  /** Rejects as `spawn` does if the program cannot be run. What a request cannot spell is `unstarted`. */
  run(job: Command, onStart: OnStart): Promise<Result> {
    const { command, directory, environment, stdoutPath, stderrPath } = job;
    const changes = changesBetween(this.environment, environment);
    const words = [directory, stdoutPath, stderrPath, `${changes.length}`, ...changes, ...command];
    const oddName = Object.keys(environment).some((name) => name === '' || name.includes('='));
    if (!this.alive || oddName || words.some((word) => word.includes('\0')))
      return Promise.resolve('unstarted');
    const request = `${words.join('\0')}\0`;
    this.line.write(`${Buffer.byteLength(request)}\n${request}`);
    this.environment = environment;
    this.runs++;
    return new Promise((resolve, reject) => (this.task = { onStart, resolve, reject }));
  }

  close(): void {
    this.line.destroy();
  }

  private onReply(reply: string): void {
    const { task } = this;
    if (!task) return;
    const [event, text] = reply.split(' ');
    const number = Number(text);
    if (event === 'started') {
      task.started = true;
      task.onStart(number);
    } else if (event === 'failed') {
      const code = getSystemErrorName(-number);
      task.failure = Object.assign(new Error(`spawn ${code}`), { code });
    } else {
      this.finish(exitOf(number));
    }
  }

  private finish(result: Result): void {
    const { task } = this;
    this.task = undefined;
    if (task?.failure) task.reject(task.failure);
    else task?.resolve(result);
  }
}

/** `NAME` removes a variable, and `NAME=value` sets one. */
function changesBetween(before: Command['environment'], after: Command['environment']): string[] {
  const changes: string[] = [];
  for (const name in before) if (!Object.hasOwn(after, name)) changes.push(name);
  for (const name in after)
    if (after[name] !== before[name]) changes.push(`${name}=${after[name]}`);
  return changes;
}

/** Reads the status that `waitpid` gives. */
function exitOf(status: number): Exit {
  const signal = status & 0x7f;
  return signal === 0 ? { code: status >> 8 } : { signal };
}

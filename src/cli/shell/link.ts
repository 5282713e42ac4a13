/**
 * The connection to a shell's job, whose other end is broker/terminal/terminal-server.pl. A message is a line: a
 * letter, a space, and data in hex. Lines pass through `srun` at once and unchanged, and stand out from a login's banner.
 */
import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { setTimeout as delay } from 'node:timers/promises';
import type { TerminalAccess } from '../../api/terminal.ts';
import { messageOf } from '../../model/errors.ts';
import { SECOND_MS } from '../../model/units.ts';
import { oneLine } from '../../sites/shell/shell-text.ts';
import type { Transport } from '../../sites/shell/shell.ts';
import { transportTo } from '../../sites/shell/transports.ts';
import { remoteStateDirectory } from '../../wiring/open-sites.ts';

const SENT = {
  key: 'k',
  /** For a terminal, with its rows, columns and type. */
  start: 's',
  input: 'i',
  endOfInput: 'z',
  /** Rows and columns. */
  resize: 'w',
  heartbeat: 'h',
} as const;

const RECEIVED = {
  r: 'started',
  o: 'stdout',
  e: 'stderr',
  /** So many bytes of input have been given to the command. */
  a: 'taken',
  /** With the command's status. */
  x: 'exited',
  /** The same, after the site told the job to end. */
  t: 'stopped',
} as const;

export interface Message {
  readonly kind: (typeof RECEIVED)[keyof typeof RECEIVED];
  readonly data: Buffer;
}

const MESSAGE = /^([roeaxt]) ((?:[\da-f]{2})*)$/;
/** The job ends after five minutes with no message, as when this machine has left the network. */
const HEARTBEAT_MS = 20 * SECOND_MS;
const CLOSE_WAIT_MS = 2 * SECOND_MS;
const STDERR_TAIL_LENGTH = 2000;

export class Link {
  /** Ends when the connection does. */
  readonly messages: AsyncGenerator<Message, void>;
  private readonly transport: Transport;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly closed: Promise<unknown>;
  private readonly heartbeat = setInterval(() => this.send('heartbeat'), HEARTBEAT_MS);
  private stderr = '';

  constructor({ site, ssh, sshConfig, script }: TerminalAccess) {
    this.transport = transportTo(
      { name: site, pools: [], reach: { ssh, sshConfig, directory: '/' } },
      { stateDirectory: remoteStateDirectory(), reportEveryMs: HEARTBEAT_MS },
    );
    const child = (this.child = this.transport.spawn());
    this.closed = new Promise((resolve) => child.on('close', resolve));
    child.on('error', (error) => (this.stderr += messageOf(error)));
    child.stderr.setEncoding('utf8').on('data', (words: string) => {
      this.stderr = (this.stderr + words).slice(-STDERR_TAIL_LENGTH);
    });
    // If the other end has stopped reading, its output ends too.
    child.stdin.on('error', () => undefined).write(`${oneLine(script)}\n`);
    this.messages = this.read();
  }

  send(kind: keyof typeof SENT, data: Buffer | string = ''): void {
    if (this.child.stdin.writable)
      this.child.stdin.write(`${SENT[kind]} ${Buffer.from(data).toString('hex')}\n`);
  }

  /** Why the connection ended. Call it after `close`. */
  problem(): string {
    const words = this.stderr.replaceAll('gridlark: ', '').trim();
    return words ? this.transport.explain(words.replace(/\s*\n\s*/g, '; ')) : 'it was closed';
  }

  /** The job takes this to mean that its user has left. */
  async close(): Promise<void> {
    clearInterval(this.heartbeat);
    this.child.stdin.end();
    await Promise.race([this.closed, delay(CLOSE_WAIT_MS)]);
    this.transport.kill(this.child);
  }

  private async *read(): AsyncGenerator<Message, void> {
    let partial = '';
    for await (const text of this.child.stdout.setEncoding('latin1')) {
      const lines = (partial + (text as string)).split('\n');
      partial = lines.pop()!;
      for (const line of lines) {
        const [, letter, hex = ''] = MESSAGE.exec(line) ?? [];
        if (letter)
          yield { kind: RECEIVED[letter as keyof typeof RECEIVED], data: Buffer.from(hex, 'hex') };
      }
    }
  }
}

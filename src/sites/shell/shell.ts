import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { GridlarkError, messageOf } from '../../model/errors.ts';
import { formatDuration, MINUTE_MS } from '../../model/units.ts';
import { AwakeTimer } from '../polling/awake-timer.ts';
import { exportAll, oneLine } from './shell-text.ts';

const IDLE_TIMEOUT_MS = MINUTE_MS;
/** How long to wait for the end of standard error, which a proxy that ssh started may hold open for ever. */
const STDERR_WAIT_MS = 500;
const STDERR_TAIL_LENGTH = 2000;

/** Runs the first line of its input. `read` takes no more than that, which leaves the rest to that line's command. */
export const BOOTSTRAP = 'read -r line && eval "$line"';

/** A way to a site's `sh`. */
export interface Transport {
  /** Starts `sh -c BOOTSTRAP`. */
  spawn(): ChildProcessWithoutNullStreams;
  /** Called when a script has run to its end. */
  onReached?(): void;
  kill(child: ChildProcessWithoutNullStreams): void;
  /** The cause and remedy of a failure, from what was printed. */
  explain(stderr: string): string;
}

/** The site was reached and the script failed. With any other error, it may or may not have run. */
export class ScriptError extends Error {}

export interface RunOptions {
  readonly input?: AsyncIterable<Uint8Array>;
  readonly signal?: AbortSignal;
}

/** Runs scripts at a site. Replies are framed, because a login may print anything around them. */
export class Shell {
  private readonly closing = new AbortController();

  constructor(
    private readonly transport: Transport,
    private readonly environment: Readonly<Record<string, string>> | undefined,
  ) {
    setMaxListeners(0, this.closing.signal);
  }

  run(script: string, options?: RunOptions): Promise<string> {
    return text(this.stream(script, options));
  }

  /** Yields what the script prints, and throws unless it then succeeds. */
  async *stream(script: string, { input, signal }: RunOptions = {}): AsyncGenerator<Buffer> {
    const signals = [this.closing.signal, ...(signal ? [signal] : [])];
    for (const each of signals) each.throwIfAborted();
    const mark = randomBytes(12).toString('hex');
    // One compound command, so that a script which arrives in part does not run at all.
    const framed = `{ printf ${mark}; (\n${exportAll(this.environment)}\n${script}\n) ${input ? '' : '</dev/null'}; printf '${mark}%03d' $?; }`;

    const child = this.transport.spawn();
    let stderr = '';
    let failure: Error | undefined;
    const fail = (error: Error) => {
      failure ??= error;
      this.transport.kill(child);
      child.stdout.destroy();
    };
    const abort = () => fail(new Error('it was called off'));
    const silence = new AwakeTimer(IDLE_TIMEOUT_MS, () =>
      fail(new Error(`no answer for ${formatDuration(IDLE_TIMEOUT_MS)}`)),
    );
    for (const each of signals) each.addEventListener('abort', abort);
    child.on('error', (error) => fail(new Error(this.transport.explain(messageOf(error)))));
    child.stderr.setEncoding('utf8').on('data', (words: string) => {
      stderr = (stderr + words).slice(-STDERR_TAIL_LENGTH);
    });
    const stderrEnded = once(child.stderr, 'close').catch(() => undefined);

    async function* request() {
      yield input ? `${oneLine(framed)}\n` : `exec sh\n${framed}\n`;
      for await (const chunk of input ?? []) {
        silence.restart();
        yield chunk;
      }
    }
    // If the other end stops reading, its reply says why.
    pipeline(request, child.stdin).catch((error: unknown) => {
      if (error instanceof GridlarkError) fail(error);
    });

    try {
      const status = yield* unframe(child.stdout, mark, () => silence.restart());
      if (status !== undefined) this.transport.onReached?.();
      if (status === 0) return;
      await Promise.race([stderrEnded, delay(STDERR_WAIT_MS)]);
      const words = stderr.trim().replace(/\s*\n\s*/g, '; ');
      throw status === undefined
        ? new Error(this.transport.explain(words || 'the connection closed'))
        : new ScriptError(words || `a command failed with status ${status}`);
    } catch (error) {
      throw failure ?? error;
    } finally {
      silence.clear();
      for (const each of signals) each.removeEventListener('abort', abort);
      this.transport.kill(child);
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    }
  }

  close(): void {
    this.closing.abort();
  }
}

/** Yields what lies between two marks, and returns the status after the second, if that came. */
async function* unframe(
  chunks: AsyncIterable<Buffer>,
  mark: string,
  onProgress: () => void,
): AsyncGenerator<Buffer, number | undefined> {
  const trailerLength = mark.length + 3;
  let held = Buffer.alloc(0);
  let inside = false;
  for await (const chunk of chunks) {
    onProgress();
    held = Buffer.concat([held, chunk]);
    if (!inside && held.includes(mark)) {
      inside = true;
      held = held.subarray(held.indexOf(mark) + mark.length);
    }
    const end = held.indexOf(mark);
    const certain = end >= 0 ? end : Math.max(0, held.length - mark.length);
    if (inside && certain > 0) yield held.subarray(0, certain);
    held = held.subarray(certain);
    if (end >= 0 && held.length >= trailerLength) {
      const status = held.toString('latin1', mark.length, trailerLength);
      return /^\d+$/.test(status) ? Number(status) : undefined;
    }
  }
  return undefined;
}

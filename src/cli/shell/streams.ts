import { constants } from 'node:os';
import type { Link } from './link.ts';
import type { UserTerminal } from './user-terminal.ts';

/** The job holds this much input at most, so it can always read on and see the connection end. */
const MOST_UNTAKEN_BYTES = 1024 * 1024;

export type Ending =
  | { readonly how: 'exited' | 'stopped' | 'left'; readonly status: number }
  | { readonly how: 'disconnected' };

/** Joins this process's standard streams to the job's command, until that ends or the connection does. */
export async function joinStreams(link: Link, terminal?: UserTerminal): Promise<Ending> {
  const { stdin } = process;
  let untakenBytes = 0;
  const onInput = (data: Buffer) => {
    link.send('input', data);
    untakenBytes += data.length;
    if (untakenBytes >= MOST_UNTAKEN_BYTES) stdin.pause();
  };
  const onEnd = () => link.send('endOfInput');
  stdin.on('data', onInput).on('end', onEnd).on('error', onEnd);
  try {
    // To leave a `for await` would close the connection before the job has been told.
    for (let next; !(next = await link.messages.next()).done;) {
      const { kind, data } = next.value;
      if (kind === 'exited' || kind === 'stopped')
        return { how: kind, status: Number(data.toString()) };
      if (kind === 'taken') {
        untakenBytes -= Number(data.toString());
        if (untakenBytes < MOST_UNTAKEN_BYTES) stdin.resume();
      } else if (kind !== 'started') {
        terminal?.observe(data);
        const error = await new Promise((resolve) => process[kind].write(data, resolve));
        // The reader has seen enough, as `head` does.
        if (error && kind === 'stdout') return { how: 'left', status: statusAfter('SIGPIPE') };
      }
    }
    return { how: 'disconnected' };
  } finally {
    stdin.off('data', onInput).pause();
  }
}

export const statusAfter = (signal: NodeJS.Signals) => 128 + constants.signals[signal];
